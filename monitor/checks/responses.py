"""An HTTP answer, and the values that a flow reads from it."""

import contextlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathTypeError

from monitor.domain.steps import Variable
from monitor.domain.text import excerpt, values_matching
from monitor.domain.url_secrets import BLANK, is_random, without_tokens

NOT_JSON = object()
_READ_FOR_A_GLIMPSE = 20_000  # characters
_DEEPEST = 8
_CREDENTIAL = re.compile(r'(?i)("[\w-]*(?:token|secret|password|key|jwt|session|authorization)[\w-]*"\s*:\s*")[^"{]+')
_MARKUP = re.compile(r"<(script|style)\b.*?(</\1\s*>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Response:
    """None of it has been scrubbed."""

    status: int
    headers: Mapping[str, str]  # by their names in lower case
    text: str

    @cached_property
    def json(self) -> Any:
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(self.text.removeprefix("\ufeff"))
        return NOT_JSON

    @property
    def is_page(self) -> bool:
        return self.text.lstrip("\ufeff \t\r\n").startswith("<") and "html" in self.headers.get("content-type", "")

    @cached_property
    def readable(self) -> str:
        """As a person would read it: JSON has its escapes undone."""
        return self.text if self.json is NOT_JSON else json.dumps(self.json, ensure_ascii=False)

    def value_at(self, query: str) -> Any:
        """None if there is none. A function that meets the wrong type has met a wrong answer."""
        with contextlib.suppress(JMESPathTypeError, TypeError):
            return None if self.json is NOT_JSON else jmespath.search(query, self.json)
        return None

    def value_of(self, variable: Variable) -> str | None:
        if variable.query:
            value = self.value_at(variable.query)
            return None if isinstance(value, dict | list) else usable(as_text(value))
        if variable.header:
            return usable(self.headers.get(variable.header.lower(), ""))
        return usable(next(iter(values_matching(str(variable.matches), self.text)), ""))

    def glimpse(self, scrub: Callable[[str], str]) -> str:
        start = self.readable[:_READ_FOR_A_GLIMPSE]
        return shown(_MARKUP.sub(" ", start) if self.is_page else start, scrub) or "an empty body"

    def outline(self, scrub: Callable[[str], str]) -> str:
        """Stands in for a glimpse of a body that may hold a secret. JSON's names tell where that has moved."""
        if isinstance(self.json, dict | list) and self.json:
            return shown(json.dumps(_names_only(self.json), ensure_ascii=False), scrub)
        return f"{len(self.text):,} characters" if self.text.strip() else "an empty body"


def _names_only(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth < _DEEPEST:
        return {BLANK if is_random(name) else name: _names_only(item, depth + 1) for name, item in value.items()}
    return [_names_only(value[0], depth + 1)] if isinstance(value, list) and value and depth < _DEEPEST else BLANK


def shown(text: str, scrub: Callable[[str], str], limit: int = 200) -> str:
    """Without our secrets, or what looks like the site's own."""
    line = " ".join(text.split())[:_READ_FOR_A_GLIMPSE]
    return excerpt(_CREDENTIAL.sub(r"\1…", without_tokens(scrub(line))), limit)


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def usable(value: str) -> str | None:
    """In an address, nothing or only dots would name the folder: a cleanup could delete all that is in it."""
    return value if value.strip(". \t\r\n") else None


def is_same(wanted: Any, got: Any, *, by_text: bool = False) -> bool:
    """In Python 1 is True, and in JSON it is not."""
    if isinstance(wanted, dict):
        keys_match = isinstance(got, dict) and wanted.keys() == got.keys()
        return keys_match and all(is_same(wanted[key], got[key], by_text=by_text) for key in wanted)
    if isinstance(wanted, list):
        lengths_match = isinstance(got, list) and len(wanted) == len(got)
        return lengths_match and all(is_same(*pair, by_text=by_text) for pair in zip(wanted, got, strict=True))
    if by_text and isinstance(wanted, str) and got is not None:
        return wanted == as_text(got)
    return bool(wanted == got) and isinstance(wanted, bool) == isinstance(got, bool)
