"""Reads and adds to a project's `.env`, which the real environment overrides."""

import io
import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.config.errors import CURLY_QUOTES, IN_CURLY_QUOTES, Problem, SecretUnavailable

DASHBOARD_PASSWORD = "SYNTHMON_DASHBOARD_PASSWORD"
if TYPE_CHECKING:
    from dotenv.parser import Binding

_MAX_BYTES = 1_000_000
_CONTROL_ESCAPES = set("abfnrtv")  # in double quotes
_UP_TO_A_COMMENT = r"[^=]*=\s*[^\s'\"].*?\s#"  # after a value with no quotes
_CUT = "everything from # on is dropped; quote this value, or move the comment to a line of its own"
_GAINS_A_CONTROL = (
    "in double quotes a backslash starts an escape, so this value gains a tab, a line break or the like; "
    "use single quotes to keep the backslash, or write the character itself if it is meant"
)
_REPEATED = "this replaces the value of an earlier line; keep only one"
_LOSES_A_BACKSLASH = "in quotes two backslashes become one; drop the quotes, or double every backslash"
_KEEPS_ITS_QUOTES = (
    "the environment overrides this with a value that still has its quotes; do not pass .env to docker's --env-file"
)


def environment(root: Path) -> dict[str, str]:
    """Reads the variables afresh, so that a rotated secret needs no restart. Values are never interpolated."""
    return own_variables(root) | dict(os.environ)


def variable(root: Path, name: str) -> str:
    """Reads one variable as `environment` does, without copying all the others. One that is not set is empty."""
    return os.environ.get(name, own_variables(root).get(name, ""))


def own_variables(root: Path) -> dict[str, str]:
    """Returns only what `.env` holds, which the project chose. The shell's variables may be there for anything."""
    return {line.key: line.value for line in _lines(root) if line.key and line.value is not None}


def ca_bundle(root: Path) -> Path | None:
    """Returns the certificate authorities that `.env` names for webhooks and the heartbeat, if it names any."""
    with suppress(SecretUnavailable):  # an alert that needs nothing from `.env` must still go out
        if path := own_variables(root).get("REQUESTS_CA_BUNDLE"):
            return root / path
    return None


def add_variables(root: Path, values: dict[str, str]) -> None:
    """Appends to `.env`, which only its owner may then read. A later line wins. Raises OSError."""
    with open(root / ".env", "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        os.fchmod(stream.fileno(), 0o600)
        stream.seek(0)
        if stream.read()[-1:] not in (b"", b"\n"):
            stream.write(b"\n")
        for name, value in values.items():
            escaped = value.replace("\\", "\\\\").replace("'", "\\'")
            stream.write(f"{name}='{escaped}'\n".encode())


def doubtful_lines(root: Path) -> list[Problem]:
    """Finds the lines of `.env` that are skipped, overridden, or not read as they are written."""
    problems, earlier = [], dict[str | None, str | None]()
    for line in _lines(root):
        text, number = line.original.string.lstrip(), _number_of(line)
        if line.error or (line.key and line.value is None):
            problems.append(Problem("this line is skipped; write it as NAME=value", ".env", number))
        elif line.key and (message := _misreading(line.key, text)):
            problems.append(Problem(message, ".env", number, line.key))
        elif line.key and earlier.get(line.key) and earlier[line.key] != line.value:
            problems.append(Problem(_REPEATED, ".env", number, line.key))
        earlier[line.key] = line.value
    return problems


def cut_values(root: Path, names: set[str]) -> list[Problem]:
    """Finds the lines that set one of these names and end in a comment, which may be the rest of the value."""
    return [
        Problem(_CUT, ".env", _number_of(line), line.key)
        for line in _lines(root)
        if line.key in names - os.environ.keys() and re.match(_UP_TO_A_COMMENT, line.original.string.lstrip())
    ]


def _number_of(line: "Binding") -> int:
    text = line.original.string
    return line.original.line + text.removesuffix(text.lstrip()).count("\n")


def _misreading(name: str, text: str) -> str | None:
    if re.match(_UP_TO_A_COMMENT + r"\S", text):
        return _CUT
    written = text.partition("=")[2].strip()
    if IN_CURLY_QUOTES.fullmatch(written):
        return CURLY_QUOTES
    if not (quoted := re.match(r"""(?s)(["'])((?:\\.|[^\\])*?)\1""", written)):
        return None
    quote, inside = quoted.groups()
    if os.environ.get(name) == written:
        return _KEEPS_ITS_QUOTES
    # A backslash at the end has to be doubled, or it would escape the closing quote.
    escaped = set(re.findall(r"(?s)\\(.)", inside.removesuffix("\\\\")))
    if quote == '"' and escaped & _CONTROL_ESCAPES:
        return _GAINS_A_CONTROL
    # Whoever leaves one backslash single does not mean two as an escape.
    if "\\" in escaped and escaped - {"\\", quote}:
        return _LOSES_A_BACKSLASH
    return None


def _lines(root: Path) -> tuple["Binding", ...]:
    try:
        with (root / ".env").open("rb") as stream:
            content = stream.read(_MAX_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError):  # a folder of that name is usually a virtualenv
        return ()
    except OSError as error:
        raise SecretUnavailable(f".env: cannot be read ({error.strerror}); check its permissions") from None
    if len(content) > _MAX_BYTES:
        raise SecretUnavailable(".env: larger than 1 MB; keep only NAME=value lines, and long values in ${file:PATH}")
    try:
        return _parse(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise SecretUnavailable(".env: not UTF-8 text; save it as UTF-8") from None


@lru_cache(maxsize=1)
def _parse(text: str) -> tuple["Binding", ...]:
    from dotenv.parser import parse_stream

    return tuple(parse_stream(io.StringIO(text, newline=None)))  # any line ending reads as \n
