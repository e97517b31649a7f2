"""A project's `.env`, under the real environment."""

import io
import os
import re
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.config.errors import CURLY_QUOTES, IN_CURLY_QUOTES, Problem, SecretUnavailable

if TYPE_CHECKING:
    from dotenv.parser import Binding


def environment(root: Path) -> dict[str, str]:
    """Read afresh on each call, so that a rotated secret needs no restart. Values are never interpolated."""
    return {line.key: line.value for line in _lines(root) if line.key and line.value is not None} | dict(os.environ)


def doubtful_lines(root: Path) -> list[Problem]:
    """The lines of `.env` that are skipped, cut short or overridden, or that keep their quotes."""
    problems, earlier = [], dict[str | None, str | None]()
    for line in _lines(root):
        text = line.original.string.lstrip()
        number = line.original.line + line.original.string.removesuffix(text).count("\n")
        if line.error or (line.key and line.value is None):
            problems.append(Problem("this line is skipped; write it as NAME=value", ".env", number))
        elif line.key and re.match(r"[^=]*=\s*[^\s'\"].*?\s#\S", text):
            message = "everything from # on is dropped; quote this value, or put a space after the #"
            problems.append(Problem(message, ".env", number, line.key))
        elif line.key and IN_CURLY_QUOTES.fullmatch(text.partition("=")[2].strip()):
            problems.append(Problem(CURLY_QUOTES, ".env", number, line.key))
        elif line.key and earlier.get(line.key) and earlier[line.key] != line.value:
            problems.append(
                Problem("this replaces the value of an earlier line; keep only one", ".env", number, line.key)
            )
        earlier[line.key] = line.value
    return problems


def _lines(root: Path) -> tuple["Binding", ...]:
    try:
        text = (root / ".env").read_text(encoding="utf-8-sig")
    except (FileNotFoundError, IsADirectoryError):  # a folder of that name is usually a virtualenv
        return ()
    except OSError as error:
        raise SecretUnavailable(f".env: cannot be read ({error.strerror}); check its permissions") from None
    except UnicodeDecodeError:
        raise SecretUnavailable(".env: not UTF-8 text; save it as UTF-8") from None
    return _parse(text)


@lru_cache(maxsize=1)
def _parse(text: str) -> tuple["Binding", ...]:
    from dotenv.parser import parse_stream

    return tuple(parse_stream(io.StringIO(text)))
