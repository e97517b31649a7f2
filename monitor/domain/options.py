"""Defines the base of every model of what a user writes, and puts pydantic's errors in the user's words."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from functools import lru_cache
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from monitor.domain.text import listed

_Mistake = tuple[tuple[str | int, ...], str]  # the keys that lead to it, and what to do about it
_MESSAGES = {
    "string_type": "expected text, not a list or mapping; quote this value if it starts with [ or {",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
    "int_parsing": "expected a whole number; write digits only",
    "int_type": "expected a whole number; write digits only",
    "float_parsing": "expected a number; write one such as 0.40",
    "float_type": "expected a number; write one such as 0.40",
    "finite_number": "expected a number; write one such as 0.40",
    "dict_type": "expected `key: value` pairs; indent them below this key, or write {key: value}",
    "model_type": "expected `key: value` pairs; indent them below this key, or write {key: value}",
    "tuple_type": "expected a list; start each item with `- `",
}


def closest(word: str, known: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in known}
    plain = unicodedata.normalize("NFKC", word[:80]).lower()
    return next((by_lower[match] for match in get_close_matches(plain, by_lower, n=1)), None)


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """Returns the fix for an unknown name: the nearest known one, else all of them."""
    names = list(known)
    if match := closest(word, names):
        return f"did you mean `{match}`?"
    return otherwise or f"use one of {', '.join(names)}"


class Null(str):
    """An unquoted `null`, `~` or nothing at all. It is text too, unless its key may be left out."""


class Quoted(str):
    """A text that was written in quotes. In a JSON body it stays text, whatever it looks like."""


@lru_cache(maxsize=1024)
def plain_key(key: str) -> str:
    """Normalises a key, so that `Step-Timeout` and `step timeout` are `step_timeout`."""
    return re.sub(r"[\s-]+", "_", key.strip().lower())


class Stage(Enum):
    """Pydantic's validation context."""

    FILE = auto()
    RESOLVED = auto()


@dataclass(frozen=True)
class _BadKey:
    """Stands in for a bad key's value, so that pydantic reports it together with every other mistake."""

    message: str
    meant: str | None = None


class ConfigModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    also_spelled: ClassVar[dict[str, str]] = {}
    not_in_files: ClassVar[tuple[str, ...]] = ()
    shorthand: ClassVar[str | None] = None  # the key that a bare value stands for
    just_one_of: ClassVar[tuple[str, ...]] = ()  # keys of which one is required, and no more are allowed

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, data: Any, info: ValidationInfo) -> Any:
        if info.context is not Stage.FILE:
            return data
        if not isinstance(data, dict):
            if isinstance(data, Null) and cls.may_be_bare():
                return {}
            return {cls.shorthand: data} if cls.shorthand else data
        known = [name for name in cls.model_fields if name not in cls.not_in_files]
        tidy: dict[str, Any] = {}
        seen = set()
        for written, value in data.items():
            key = cls.also_spelled.get(plain_key(written), plain_key(written))
            # The trailing space keeps a bad key from ever matching a field.
            if key not in known:
                tidy[f"{written} "] = _BadKey(f"unknown key; {suggest(key, known)}", closest(key, known))
            elif key in seen:
                tidy[f"{written} "] = _BadKey(f"repeats `{key}`; keep only one")
            elif not (isinstance(value, Null) and cls.null_means_absent(key)):
                tidy[key] = value
            seen.add(key)
        return tidy

    @model_validator(mode="after")
    def _has_just_one(self) -> Self:
        if self.just_one_of and sum(bool(getattr(self, key)) for key in self.just_one_of) != 1:
            raise ValueError(f"needs just one of {listed(self.just_one_of)}")
        return self

    @classmethod
    def defaults(cls) -> Self:
        """Returns the model with nothing written. Unlike calling the class, it builds no validator, which is slow."""
        return cls.model_construct()

    @classmethod
    def may_be_bare(cls) -> bool:
        """Whether nothing at all stands for no keys, and not for an empty value of the `shorthand`."""
        return not cls.shorthand or cls.null_means_absent(cls.shorthand)

    @classmethod
    def null_means_absent(cls, key: str) -> bool:
        return not cls.model_fields[key].is_required()


def mistakes_in(error: ValidationError) -> list[_Mistake]:
    details = error.errors()
    bad_keys = [detail for detail in details if isinstance(detail["input"], _BadKey)]
    misspelt = {(*detail["loc"][:-1], detail["input"].meant) for detail in bad_keys}
    return [_mistake(detail) for detail in details if not (detail["type"] == "missing" and detail["loc"] in misspelt)]


def _mistake(error: ErrorDetails) -> _Mistake:
    path = tuple(part.strip() if isinstance(part, str) else part for part in error["loc"] if part != "[key]")
    context = error.get("ctx", {})
    if isinstance(error["input"], _BadKey):
        return path, error["input"].message
    match error["type"]:
        case "value_error":
            return path, str(context["error"])
        case "missing":
            return path, f"`{path[-1]}` is missing; add it"
        case "greater_than_equal":
            return path, f"too small; write {context['ge']:g} or more"
        case "less_than_equal":
            return path, f"too large; write {context['le']:g} or less"
    return path, _MESSAGES.get(error["type"], error["msg"])
