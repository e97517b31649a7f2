"""Gives the script that a step starts from, and the one that its pass leaves."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from monitor.domain.placeholders import expand, placeholder
from monitor.domain.script import StepScript, step_key, swaps_between
from monitor.domain.text import whole
from monitor.domain.verdict import PilotName
from monitor.engine import attribution
from monitor.engine.attempt import Attempt
from monitor.engine.holding import requests_learned
from monitor.engine.step import Step
from monitor.engine.step_run import StepRun
from monitor.pilots.ladder import Ladder
from monitor.pilots.shared import SharedRoute, swaps_from_shared

_NOT_THE_SITES_WORDS = ("key", "job", "tool", "role", "tag", "type", "slot")
_ROUTES_KEPT = 12
_LONG_ENOUGH = 10  # characters, from which a value is not part of a word by chance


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
    shared = [control.filled(of_this_run) for control in scripts.shared_for(key)]
    return Ladder(
        for_this_run(script, of_this_run),
        furthest="replay" if script and not attempt.may_heal else furthest,
        rejected=scripts.rejected.get(key, ()),
        optional=step.optional and step.can_be_skipped,
        one_of_several=key != step_key(key),
        shared=SharedRoute(shared, may_heal=scripts.heals_from_shared),
    )


def scripts_of(key: str, attempt: Attempt) -> list[StepScript]:
    """Returns all that a step has learned. It keeps what it did not need this time, such as when it was skipped."""
    return [script for script in attempt.scripts.approved.values() if step_key(script.key) == key]


def heals_of(learned: StepScript, attempt: Attempt) -> list[str]:
    """Says how a pass differed from its script or, at its first pass here, from the project's shared controls."""
    approved = attempt.scripts.approved.get(learned.key)
    swaps = swaps_between(approved, learned) if approved else swaps_from_shared(attempt.scripts, learned)
    return [swap.in_words() for swap in swaps]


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
