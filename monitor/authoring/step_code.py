"""A flow's step on one line, such as `click: Billing`, which is how a plan keeps its structure."""

import tempfile
from pathlib import Path
from typing import Any

from monitor.authoring.flow_text import in_words, one_line
from monitor.authoring.plan import Statement, Unusable
from monitor.authoring.step_data import KEYED_BY_LABEL, StepData
from monitor.config.document import Null, plain_key, read_document
from monitor.config.errors import ConfigError
from monitor.config.step_parser import VERBS, parse_step

REPLY = "reply"  # a plan's own verb: the `expect` of the chat message before it
RESULT_VERBS = ("expect", "judge", REPLY)
SELF_PROVING_VERBS = ("login", "chat", "download")
_BARE_VERBS = ("login", "chat", "reload", "back")
_NEVER_GENERATED = ("request", "certificate", "capture", "use")


def as_text(statement: Statement) -> str:
    return statement if isinstance(statement, str) else one_line(statement)


def verb_in(code: str) -> str | None:
    """None if the code is only some text, such as a label."""
    head, colon, _ = code.partition(":")
    if not colon:
        return code if code in _BARE_VERBS else None
    return head.strip() if head.strip() in (*VERBS, REPLY) else None


def read_step(code: str) -> StepData:
    """Checked as a step of a flow's file is. Raises Unusable."""
    if not (verb := verb_in(code)):
        raise Unusable("it does not start with a step's verb")
    if verb in _NEVER_GENERATED:
        raise Unusable(f"a `{verb}` step is written by hand and never generated; add it to the flow afterwards")
    written = code.partition(":")[2].strip()
    try:
        value = _checked_value("expect" if verb == REPLY else verb, written)
    except ConfigError as error:
        raise Unusable(in_words(error, with_keys=False)) from None
    if verb == "chat" and isinstance(value, dict) and "api" in value:
        raise Unusable("a `chat` with an `api` is written by hand and never generated; add it to the flow afterwards")
    return {verb: value}


def _checked_value(verb: str, written: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "step.yaml")
        path.write_text(f"steps:\n  - {verb}: {written}\n", encoding="utf-8")
        document = read_document(path, path.parent)
    if document.problems:
        raise ConfigError(document.problems)
    [step] = document.data["steps"]
    parse_step(step, document.source, ("steps", 0))
    return None if verb in _BARE_VERBS and isinstance(step[verb], Null) else _ordinary(step[verb], verb)


def _ordinary(value: Any, verb: str = "") -> Any:
    """With plain strings, and each option under its usual name."""
    if isinstance(value, dict):
        return {key if verb in KEYED_BY_LABEL else plain_key(key): _ordinary(part) for key, part in value.items()}
    return [_ordinary(part, verb) for part in value] if isinstance(value, list) else str(value)
