"""Resolving every reference in a model, with each failure reported at its key."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from monitor.config.errors import KeyPath, Mistake, SecretUnavailable, dotted
from monitor.config.schema import ConfigModel, M, Stage, mistakes_in
from monitor.config.sources import REFERENCE, substitute


def written_keys(model: ConfigModel) -> dict[str, Any]:
    return {key: value for key, value in model if key in model.model_fields_set and value is not None}


class Resolver:
    """Fills in a model's references, and validates it again with their values."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.fetched: dict[KeyPath, list[str]] = {}
        self.references: dict[KeyPath, str] = {}
        self.mistakes: dict[KeyPath, str] = {}

    def model(self, model: M, at: KeyPath, leave: Iterable[str] = ()) -> M:
        written = written_keys(model)
        left = {key: written.pop(key) for key in leave if key in written}
        if not written:
            return model
        try:
            done = type(model).model_validate(self._fill(written, at), context=Stage.RESOLVED)
        except ValidationError as error:
            for inner, message in mistakes_in(error):
                path = (*at, *inner)
                self.mistakes.setdefault(
                    path, f"the value from {self.references.get(path, 'its reference')}: {message}"
                )
        if self.mistakes:
            raise _unavailable(list(self.mistakes.items()))
        return done.model_copy(update=left)

    def _fill(self, value: Any, path: KeyPath) -> Any:
        if isinstance(value, ConfigModel):
            value = written_keys(value)
        if isinstance(value, dict):
            return {key: self._fill(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, tuple):
            return [self._fill(item, (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, str) or "${" not in value:
            return value
        if references := [_named(found) for found in REFERENCE.finditer(value) if found.lastgroup]:
            self.references[path] = " and ".join(references)
        try:
            return substitute(value, self.root, self.fetched.setdefault(path, []))
        except SecretUnavailable as error:
            self.mistakes[path] = str(error)
            return value


def _named(reference: re.Match[str]) -> str:
    """Without its default, which is a value."""
    return f"${{{reference['name']}}}" if reference["default"] is not None else reference[0]


def _unavailable(mistakes: list[Mistake]) -> SecretUnavailable:
    return SecretUnavailable(". ".join(f"{dotted(path)}: {message}" for path, message in mistakes), mistakes)
