"""The script that a step starts from, and the one that its pass leaves."""

from monitor.checks import effect
from monitor.domain.script import StepScript
from monitor.domain.steps import Do, Login, Step
from monitor.domain.verdict import PilotName
from monitor.graph.context import Attempt, StepRun
from monitor.graph.expansion import for_any_run, for_this_run
from monitor.graph.holding import requests_learned
from monitor.pilots.ladder import Ladder

_ROUTES_KEPT = 12


def ladder_for(step: Step, key: str, attempt: Attempt, of_this_run: dict[str, str]) -> Ladder:
    scripts = attempt.scripts
    approved = scripts.approved.get(key)
    script = scripts.pending.get(key, approved) if attempt.may_heal else approved
    if approved and script and script is not approved and not isinstance(step, Do):
        script = script.model_copy(update={"actions": (*approved.actions, *script.actions)})  # the site may go back
    furthest: PilotName = "model" if attempt.pilot == "auto" else attempt.pilot
    return Ladder(
        for_this_run(script, of_this_run),
        furthest="replay" if script and not attempt.may_heal else furthest,
        rejected=scripts.rejected.get(key, ()),
    )


def script_learned(step_run: StepRun, key: str, name: str, approved: StepScript | None) -> StepScript | None:
    if not step_run.ladder.used and (step_run.learned or isinstance(step_run.step, Login)):
        # A chat's API has no controls, and a `login` that needed no form this time has not forgotten it.
        script = approved or (StepScript(step=name, key=key) if step_run.learned else None)
        return script and for_any_run(script.model_copy(update=step_run.learned), step_run.of_this_run)
    if not (actions := step_run.ladder.actions()):
        return None
    # A step that sends nothing this time, such as a tick that was on already, has not forgotten how.
    known = step_run.ladder.script and step_run.ladder.script.sends
    sends = tuple(effect.routes_written(step_run.caused_by(step_run.interactions)))[:_ROUTES_KEPT] or known or ()
    requests = requests_learned(step_run)
    script = StepScript(step=name, key=key, actions=actions, sends=sends, requests=requests, **step_run.learned)
    return for_any_run(script, step_run.of_this_run)
