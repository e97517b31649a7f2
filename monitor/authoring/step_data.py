"""A step as it is in a flow's YAML, before it has been checked."""

from collections.abc import Callable, Iterator
from typing import Any

StepData = dict[str, Any]  # a bare verb has the value None
ExpectData = dict[str, list[str]]  # the long form of `expect`

KEYED_BY_LABEL = ("fill", "select", "upload")
_SIMPLE_EXPECT_KEYS = {"text", "no_text", "url", "title"}


def with_texts(step: StepData, change: Callable[[str], str]) -> StepData:
    """Its labels and values are changed, and its verb and the names of its options are not."""

    def changed(value: Any, has_labels: bool = False) -> Any:
        if isinstance(value, dict):
            return {change(key) if has_labels else key: changed(part) for key, part in value.items()}
        if isinstance(value, list):
            return [changed(part) for part in value]
        return change(value) if isinstance(value, str) else value

    return {verb: changed(value, verb in KEYED_BY_LABEL) for verb, value in step.items()}


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from texts_in(part)


def long_form(expect: Any) -> ExpectData:
    parts = expect if isinstance(expect, dict) else {"text": expect} if expect else {}
    return {key: list(texts_in(value)) for key, value in parts.items()}


def short_form(expect: ExpectData) -> Any:
    """As a person would write it."""
    parts = {key: texts[0] if len(texts) == 1 else texts for key, texts in expect.items()}
    return parts["text"] if list(parts) == ["text"] else parts


def is_simple(expect: ExpectData) -> bool:
    """Whether it only names texts that must be there or absent, so that two can be joined into one."""
    return expect.keys() <= _SIMPLE_EXPECT_KEYS
