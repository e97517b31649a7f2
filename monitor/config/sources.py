"""The syntax of `${...}`, and the places a reference can take its value from."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import ValidationInfo, WrapValidator

from monitor.config.aws import parameter, secret
from monitor.config.document import MAX_BYTES
from monitor.config.envfile import environment
from monitor.config.errors import SecretUnavailable
from monitor.domain.options import Stage
from monitor.domain.values import T

# An escape, a reference, or a `${` that is neither.
REFERENCE = re.compile(
    r"\$\$\{|\$\{\s*(?:(?!file:)(?P<name>[A-Za-z_]\w*)\s*(?::-(?P<default>[^{}]*))?|(?P<source>\w+):(?P<where>[^{}]+))\}"
    r"|\$\{"
)


def _variable(name: str, root: Path) -> str:
    variables = environment(root)
    if name in variables:
        return variables[name]
    if other := next((other for other in variables if other.lower() == name.lower()), None):
        raise SecretUnavailable(f"it is not set, but {other} is; use the same letter case in both places")
    raise SecretUnavailable(f"it is not set; export {name}, or add it to .env")


def file_variable(where: str) -> str:
    """Names the variable that stands in for `${file:WHERE}` on a machine that the file is not copied to."""
    return f"SYNTHMON_FILE_{hashlib.sha256(where.encode()).hexdigest()[:12].upper()}"


def _file(where: str, root: Path) -> str:
    if text := environment(root).get(file_variable(where)):
        return text
    try:
        path = root / Path(where).expanduser()
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise SecretUnavailable("no such file of up to 1 MB; give its path from the project's folder")
        return path.read_text(encoding="utf-8-sig").rstrip("\n")
    except UnicodeDecodeError:
        raise SecretUnavailable("it is not UTF-8 text; save it as UTF-8") from None
    except (OSError, RuntimeError):
        raise SecretUnavailable("it cannot be read; check its path and permissions") from None


# `${SOURCE:WHERE}`. Each takes WHERE and the project's folder, and raises SecretUnavailable with a reason and a fix.
SOURCES: dict[str, Callable[[str, Path], str]] = {"file": _file, "ssm": parameter, "secretsmanager": secret}


def check_references(text: str) -> None:
    """Raises ValueError for a `${` that starts no known kind of reference."""
    for found in REFERENCE.finditer(text):
        if found[0] != "$${" and not found["name"] and (found["source"] or "").lower() not in SOURCES:
            kinds = ", ".join(["${NAME}", "${NAME:-default}", *(f"${{{source}:...}}" for source in SOURCES)])
            raise ValueError(f"not a known kind of reference; write {kinds}, or $${{ for a literal ${{")


def substitute(text: str, root: Path, fetched: list[str]) -> str:
    """Fills in the references in `text`, once, and adds what each gave to `fetched`."""

    def fetch(found: re.Match[str]) -> str:
        if not (found["name"] or found["source"]):
            return "${"
        if found["default"] is not None and not environment(root).get(found["name"]):
            return found["default"]
        source = _variable if found["name"] else SOURCES[found["source"].lower()]
        try:
            if not (value := source(found["name"] or found["where"].strip(), root)):
                raise SecretUnavailable("it is empty; give it a value")
        except SecretUnavailable as error:
            raise SecretUnavailable(f"cannot resolve {found[0]}: {error}") from None
        fetched.append(value)
        return value

    return REFERENCE.sub(fetch, text)


def _keep_references(value: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
    if info.context is not Stage.RESOLVED and isinstance(value, str) and "${" in value:
        check_references(value)
        return value
    return validate(value)


class _OrReference:
    def __get_pydantic_json_schema__(self, schema: Any, describe: Callable[[Any], Any]) -> dict[str, Any]:
        return {"anyOf": [describe(schema), {"type": "string", "pattern": r"\$\{"}]}


# A value with a reference stays text, whatever its type, and is checked once `references` has resolved it.
OrRef = Annotated[T, WrapValidator(_keep_references), _OrReference()]
