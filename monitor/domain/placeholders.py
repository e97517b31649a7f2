"""Finds, fills in and escapes each `{{ name }}` in a step's text."""

import json
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_][\w-]*)\s*\}\}")
_INERT = "{\u2060"  # before another brace, where both came from a value and so name nothing
# Marks for a field whose text has a syntax. A variable is escaped there, so that its value stays text.
REGEX, ADDRESS, JSON, JMESPATH = ({"syntax": name} for name in ("regex", "address", "json", "jmespath"))
FRESH_NAMES = frozenset({"today", "code"})  # built in, unless a profile or a flow has a value of that name


def fresh_code() -> str:
    """Makes a word that no page, cache or model has seen. It has syllables, so that a model can repeat it."""
    return "".join(secrets.choice("bdfgklmnprstvz") + secrets.choice("aeiou") for _ in range(5))


class JsonNumber(str):
    """A captured number that JSON gave as one, so that its point is known to be the decimal mark."""


def placeholder(name: str) -> str:
    return f"{{{{ {name} }}}}"


def names_in(text: str) -> set[str]:
    return set(PLACEHOLDER.findall(text))


def expand(text: str, values: Mapping[str, str]) -> str:
    """Fills in the names that `values` has, once. The others stay as they are."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def inert(value: str) -> str:
    """Marks a value that looks like a placeholder, so that it stays text when secrets are filled in later."""
    return re.sub(r"\{(?=\{)", _INERT, value)


def literal(text: str) -> str:
    return re.sub(_INERT + r"(?=\{)", "{", text)


def is_only_a_name(text: str) -> bool:
    return PLACEHOLDER.fullmatch(text.strip()) is not None


def in_address(value: str) -> str:
    return quote(literal(value), safe="", errors="replace")


def in_json(value: str) -> str:
    """Escapes a value for use between the quotes of a JSON string."""
    return json.dumps(value, ensure_ascii=False)[1:-1]


@dataclass(frozen=True, kw_only=True)
class Variable:
    """A variable that a step sets, from just one of `query`, `header` and `matches`."""

    name: str
    query: str | None = field(default=None, metadata=JMESPATH)
    header: str | None = None
    matches: str | None = field(default=None, metadata=REGEX)
    nth: int | None = None
    secret: bool = False
    in_url: bool = False  # `matches` searches the page's address


def unless_only_dots(captured: str) -> str | None:
    """Refuses nothing or only dots, which in an address name the folder, all of which a cleanup could delete."""
    return captured if captured.strip(". \t\r\n") else None
