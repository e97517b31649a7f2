"""A project's `.env`, under the real environment."""

import io
import os
import re
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from monitor.config.errors import Problem, SecretUnavailable


def environment(root: Path) -> dict[str, str]:
    """Read afresh on each call, so that a rotated secret needs no restart. Values are never interpolated."""
    return {line.key: line.value for line in _lines(root) if line.key and line.value is not None} | dict(os.environ)


def doubtful_lines(root: Path) -> list[Problem]:
    """The lines of `.env` that are skipped or cut short."""
    problems = []
    for line in _lines(root):
        text = line.original.string.lstrip()
        number = line.original.line + line.original.string.removesuffix(text).count("\n")
        if line.error or (line.key and line.value is None):
            problems.append(Problem("this line is skipped; write it as NAME=value", ".env", number))
        elif line.key and re.match(r"[^=]*=\s*[^\s'\"].*?\s#\S", text):
            message = "everything from # on is dropped; quote this value, or put a space after the #"
            problems.append(Problem(message, ".env", number, line.key))
    return problems


def _lines(root: Path) -> list[Binding]:
    try:
        text = (root / ".env").read_text(encoding="utf-8-sig")
    except (FileNotFoundError, IsADirectoryError):  # a folder of that name is usually a virtualenv
        return []
    except OSError as error:
        raise SecretUnavailable(f".env: cannot be read ({error.strerror}); check its permissions") from None
    except UnicodeDecodeError:
        raise SecretUnavailable(".env: not UTF-8 text; save it as UTF-8") from None
    return list(parse_stream(io.StringIO(text)))
