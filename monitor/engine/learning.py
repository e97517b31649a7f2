"""Gives the key of a step's script, the script that the step starts from, and the one that its pass leaves."""

import dataclasses
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from monitor.domain.placeholders import expand, placeholder
from monitor.domain.script import StepScript
from monitor.domain.text import whole
from monitor.domain.verdict import PilotName
from monitor.engine import attribution
from monitor.engine.attempt import Attempt
from monitor.engine.holding import requests_learned
from monitor.engine.step import Step, expanded
from monitor.engine.step_run import StepRun
from monitor.pilots.ladder import Ladder

_NOT_THE_SITES_WORDS = ("key", "job", "tool", "role", "tag", "type", "slot")
_ROUTES_KEPT = 12
_OF_A_CHOICE = "/"  # in a key, before the number of one of a step's `any`
_LONG_ENOUGH = 10  # characters, from which a value is not part of a word by chance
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


def for_this_run(script: StepScript | None, values: Mapping[str, str]) -> StepScript | None:
    """Fills a script with the values that differ from run to run: its id, and what the step uses of captures."""
    return script and _reworded(script, lambda text: expand(text, values))


def for_any_run(script: StepScript, values: Mapping[str, str]) -> StepScript:
    def general(text: str) -> str:
        for name, value in values.items():
            is_unique = name in ("run_id", "code") and len(value) >= _LONG_ENOUGH
            pattern = re.escape(value) if is_unique else whole(re.escape(value))
            text = re.sub(pattern, placeholder(name), text)
        return text

    return _reworded(script, general)


def _reworded(script: StepScript, reword: Callable[[str], str]) -> StepScript:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: part if name in _NOT_THE_SITES_WORDS else walk(part) for name, part in value.items()}
        if isinstance(value, tuple):
            return tuple(map(walk, value))
        return reword(value) if isinstance(value, str) else value

    return StepScript.model_validate(walk(script.model_dump()))


def ladder_for(step: Step, key: str, attempt: Attempt, of_this_run: dict[str, str]) -> Ladder:
    scripts = attempt.scripts
    approved = scripts.approved.get(key)
    script = scripts.pending.get(key, approved) if attempt.may_heal else approved
    if approved and script and script is not approved and not step.is_free_form:
        script = script.model_copy(update={"actions": (*approved.actions, *script.actions)})  # the site may go back
    furthest: PilotName = "model" if attempt.pilot == "auto" else attempt.pilot
    return Ladder(
        for_this_run(script, of_this_run),
        furthest="replay" if script and not attempt.may_heal else furthest,
        rejected=scripts.rejected.get(key, ()),
        optional=step.optional and step.can_be_skipped,
        one_of_several=_OF_A_CHOICE in key,
    )


def choice_key(key: str, number: int) -> str:
    """Returns the key of one of a step's `any`. Each has its own script, so that a change of choice is no heal."""
    return f"{key}{_OF_A_CHOICE}{number}"


def scripts_of(key: str, attempt: Attempt) -> list[StepScript]:
    """Returns all that a step has learned. It keeps what it did not need this time, such as when it was skipped."""
    return [script for script in attempt.scripts.approved.values() if script.key.partition(_OF_A_CHOICE)[0] == key]


def script_learned(step_run: StepRun, key: str, name: str, approved: StepScript | None) -> StepScript | None:
    if not step_run.ladder.used and (step_run.learned or step_run.step.signs_in):
        # A chat's API has no controls, and a `login` that needed no form this time has not forgotten it.
        script = approved or (StepScript(step=name, key=key) if step_run.learned else None)
        return script and for_any_run(script.model_copy(update=step_run.learned), step_run.of_this_run)
    if not (actions := step_run.ladder.actions()):
        return None
    # A step that sends nothing this time, such as one whose box was on already, has not forgotten how.
    known = step_run.ladder.script and step_run.ladder.script.sends
    sends = tuple(attribution.routes_written(step_run.caused_by(step_run.interactions)))[:_ROUTES_KEPT] or known or ()
    requests = requests_learned(step_run)
    script = StepScript(step=name, key=key, actions=actions, sends=sends, requests=requests, **step_run.learned)
    return for_any_run(script, step_run.of_this_run)
