"""Gives each step the key under which what it has learned is kept."""

import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from monitor.engine.step import Step, expanded

# These are part of the format of stored keys, so the list never changes.
_ALWAYS_IN_A_KEY = {
    "Target": "within nth",
    "Expectation": "text no_text matches url title",
    "Variable": "query header matches nth secret",
    "Message": "expect",
    "ChatApi": "model stream headers",
    "HttpRequest": "expect",
    "ResponseExpectation": "status values body headers",
    "JsonValue": "as_text",
}


def keys_for(steps: Sequence[Step], variables: dict[str, str], after: Sequence[str] = ()) -> list[str]:
    """Returns a digest of what each step says, so that an edited step is learned again and the others are not.

    Steps that say the same are numbered, on from those whose keys are `after`.
    """
    keys, counts = [], Counter(key.partition("-")[0] for key in after)
    for step in steps:
        said = _options_given(expanded(step, variables))
        digest = hashlib.sha256(json.dumps([type(step).__name__, said], sort_keys=True).encode()).hexdigest()[:10]
        counts[digest] += 1
        keys.append(f"{digest}-{counts[digest]}")
    return keys


def _options_given(value: Any) -> Any:
    """Returns a step as plain data. An option at its default is left out, so that adding one changes no stored key."""
    if isinstance(value, tuple):
        return list(map(_options_given, value))
    if not dataclasses.is_dataclass(value):
        return value
    always = _ALWAYS_IN_A_KEY.get(type(value).__name__, "").split()
    own_fields = dataclasses.fields(value)[len(dataclasses.fields(Step)) if isinstance(value, Step) else 0 :]
    given = [field for field in own_fields if field.name in always or getattr(value, field.name) != field.default]
    return {field.name: _options_given(getattr(value, field.name)) for field in given}
