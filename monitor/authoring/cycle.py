"""Takes one scenario round its cycle: draft a flow, check it statically, run it live, and review the outcome."""

import json
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict

from langgraph.runtime import Runtime

from monitor.authoring import guards
from monitor.authoring.drafts import FlowSpec
from monitor.authoring.flow_text import in_words
from monitor.authoring.plan import StepData, with_texts
from monitor.authoring.plan_file import scenario_markdown
from monitor.authoring.services import STEP, TEXT, AuthoringServices, Halted, array, conversation, record, tool
from monitor.authoring.trial import OPEN_THE_SITE, Trial, try_flow
from monitor.config.errors import ConfigError
from monitor.domain.result import Outcome
from monitor.domain.script import Scripts
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, StepFailed
from monitor.store.evidence import attempt_folder

ScenarioStatus = Literal["open", "passed", "written", "declined", "exists", "needs_model", "suspected_bug", "gave_up"]


class Draft(TypedDict):
    author: str  # `rules`, or a model's name
    steps: list[StepData]
    cleanup: list[StepData]
    text: str  # the flow's file; empty if the model gave none
    failure: str
    cause: str  # of a failure on the live site
    evidence: str


class ScenarioProgress(TypedDict):
    """One scenario."""

    name: str
    title: str
    status: ScenarioStatus
    reason: str
    drafts: list[Draft]


class GenerationState(TypedDict):
    finished: list[ScenarioProgress]
    current: ScenarioProgress | None


def last_text(progress: ScenarioProgress) -> str:
    return next((draft["text"] for draft in reversed(progress["drafts"]) if draft["text"]), "")


_MAX_ANSWER, MAX_REASON = 12_000, 300  # characters
_TOOLS = [
    tool(
        "write_flow",
        "Give the whole flow, to be run on the live site.",
        record(
            "cleanup",
            steps=array(STEP, "Every step after the set-up, with the checks."),
            cleanup=array(STEP, "Only if the scenario has a cleanup."),
        ),
    ),
    tool("report_bug", "Stop, because the site does not do what the scenario expects.", record(reason=TEXT)),
]


@dataclass
class ProposedSteps:
    steps: list[StepData] = field(default_factory=list)
    cleanup: list[StepData] = field(default_factory=list)
    bug: str = ""
    fault: str = ""  # why it is no use


def ask_for_draft(services: AuthoringServices, sections: dict[str, str], *, stronger: bool) -> ProposedSteps:
    """Raises StepFailed when the model cannot be asked."""
    name, arguments = services.ask(conversation("draft", sections), _TOOLS, stronger=stronger)
    if name == "report_bug":
        return ProposedSteps(bug=excerpt(services.scrub(str(arguments.get("reason") or "no reason given")), MAX_REASON))
    lists = [arguments.get("steps"), arguments.get("cleanup") or []]
    if name != "write_flow" or not all(isinstance(one, list) for one in lists) or len(str(lists)) > _MAX_ANSWER:
        return ProposedSteps(fault="The model did not call write_flow with a short list of steps.")
    steps, cleanup = ([one if isinstance(one, dict) else {str(one): None} for one in entries] for entries in lists)
    if any(str(verb).strip().lower() == "use" for entry in (*steps, *cleanup) for verb in entry):
        return ProposedSteps(fault="The model's draft has a `use` step, and only the set-up may.")
    return ProposedSteps(_scrubbed(steps, services), _scrubbed(cleanup, services))


def as_json(entries: list[StepData]) -> str:
    return "\n".join(json.dumps(entry, ensure_ascii=False) for entry in entries)


def _scrubbed(steps: list[StepData], services: AuthoringServices) -> list[StepData]:
    return [with_texts(step, services.without_secrets) for step in steps]


MAX_ATTEMPTS = 3
# No other steps would mend these.
_SITE_IS_BROKEN = {Cause.SERVER_ERROR, Cause.BROKEN_PAGE, Cause.UNREACHABLE, Cause.NO_REPLY, Cause.BAD_REPLY}
_NO_WAY_ON = {Cause.BUDGET_SPENT, Cause.BOT_CHECK}
_RESULT_IS_WRONG = {Cause.EXPECTATION_FAILED, Cause.REPORTED}
# Nor would another scenario fare better, and trying a refused password again could lock the account.
_HALTS = {Cause.LOGIN_REJECTED, Cause.RATE_LIMITED, Cause.BROWSER_FAILED, Cause.MODEL_FAILED}


@dataclass
class GenerationContext:
    specs: list[FlowSpec]
    folder: Path  # for evidence
    overwrite: bool = False
    views: dict[str, str] = field(default_factory=dict)  # where each scenario last failed; lost in a crash


_StateUpdate = dict[str, ScenarioProgress]


def draft(state: GenerationState, runtime: Runtime[GenerationContext]) -> _StateUpdate:
    progress, spec = _at_hand(state, runtime)
    services, plain, number = spec.services, spec.translation, len(progress["drafts"]) + 1
    by_rules = number == 1 and not plain.lines("do")
    stronger = number == MAX_ATTEMPTS
    model = services.settings.model
    author = "rules" if by_rules else model.escalate_to if stronger and model.escalate_to else model.name
    runtime.stream_writer(f"  Attempt {number} of {MAX_ATTEMPTS}, drafted by {author}")
    answer = ProposedSteps(plain.steps, plain.cleanup)
    if not by_rules:
        try:
            answer = ask_for_draft(services, _request(progress, spec, runtime.context), stronger=stronger)
        except StepFailed as failed:
            if failed.finding.cause in _HALTS:
                raise Halted(failed.finding) from None
            return _ending(progress, "gave_up", failed.finding.description)
    if answer.bug and (live := _last_live(progress)):
        return _ending(progress, "suspected_bug", f"{live['failure']} The model says: {quoted(answer.bug, MAX_REASON)}")
    fault = "The model reported a bug before anything was tried." if answer.bug else answer.fault
    text = "" if fault else spec.text(answer.steps, answer.cleanup)
    new = Draft(
        author=author, steps=answer.steps, cleanup=answer.cleanup, text=text, failure=fault, cause="", evidence=""
    )
    return {"current": progress | {"drafts": [*progress["drafts"], new]}}


def check(state: GenerationState, runtime: Runtime[GenerationContext]) -> _StateUpdate:
    progress, spec = _at_hand(state, runtime)
    try:
        flow, planned = spec.load(progress["drafts"][-1]["text"]), spec.planned()
    except ConfigError as error:
        return _failing(progress, f"The draft is not a valid flow: {in_words(error)}.")
    if lost := guards.weakened(planned, flow):
        failure = f"The draft changes, drops or moves what the plan expects: {', '.join(map(str, lost))}."
        progress = _failing(progress, failure)["current"]
        if (live := _last_live(progress)) and live["cause"] in _RESULT_IS_WRONG:
            return _ending(progress, "suspected_bug", f"{live['failure']} A repair tried to expect something else.")
        return {"current": progress}
    asked = scenario_markdown(spec.scenario)
    if liberties := list(guards.liberties(planned, flow, asked, spec.services.profile.secret_names)):
        return _failing(progress, f"The draft was refused: {'; '.join(liberties)}.")
    return {"current": progress}


def run(state: GenerationState, runtime: Runtime[GenerationContext]) -> _StateUpdate:
    progress, spec = _at_hand(state, runtime)
    flow, number, services = spec.load(progress["drafts"][-1]["text"]), len(progress["drafts"]), spec.services
    procedure, folder = partial(try_flow, flow, spec.set_up()), runtime.context.folder / spec.name
    outcome, when = services.send(procedure, flow, folder, number), ""
    # What it has stored may trip up its next run, or let that pass whatever happens.
    if isinstance(outcome, Trial) and outcome.passed and outcome.changes_data and not outcome.needless:
        runtime.stream_writer("  Once more, since it changes something")
        scripts = Scripts(approved={script.key: script for script in outcome.learned})
        folder, when = folder / "again", "It passed once, but not when run again. "
        outcome = services.send(procedure, flow, folder, number, scripts)
    finding = None if outcome.passed else outcome.finding
    seed_failed = not all(step.verdict.ok for step in outcome.steps[: spec.set_up()])
    never_began = seed_failed or outcome.failed_step == OPEN_THE_SITE.name
    if finding and (finding.cause in _HALTS or never_began):
        raise Halted(finding)
    runtime.context.views[spec.name] = outcome.view if isinstance(outcome, Trial) else ""
    if not (failure := _failure_of(outcome)):
        return _ending(progress, "passed", "")
    progress = _failing(progress, when + failure)["current"]
    progress["drafts"][-1] |= {
        "cause": str(finding.cause) if finding else "",
        "evidence": str(folder / attempt_folder(number)),
    }
    return {"current": progress}


def review(state: GenerationState, runtime: Runtime[GenerationContext]) -> _StateUpdate:
    """After a failed attempt: whether there is any point in another."""
    progress, spec = _at_hand(state, runtime)
    last, live = progress["drafts"][-1], _last_live(progress)
    runtime.stream_writer(f"  {last['failure']}")
    if last["cause"] in _SITE_IS_BROKEN:
        return _ending(progress, "suspected_bug", last["failure"])
    if spec.services.has_model and len(progress["drafts"]) < MAX_ATTEMPTS and last["cause"] not in _NO_WAY_ON:
        return {"current": progress}
    if live and live["cause"] in _RESULT_IS_WRONG:
        return _ending(progress, "suspected_bug", live["failure"])
    advice = "" if spec.services.has_model else " Edit the plan, or set up a model to repair the steps."
    return _ending(progress, "gave_up", last["failure"] + advice)


def _failure_of(outcome: Outcome) -> str:
    if outcome.finding and not outcome.passed:
        description = outcome.finding.description
        return f"`{outcome.failed_step}` failed: {description}" if outcome.failed_step else description
    if isinstance(outcome, Trial) and outcome.needless:
        return f"The flow asserts nothing: it would pass without {outcome.needless}. Expect something new."
    return ""


def _request(progress: ScenarioProgress, spec: FlowSpec, context: GenerationContext) -> dict[str, str]:
    drafts, plain = progress["drafts"], spec.translation
    sections = {
        "The scenario": scenario_markdown(spec.scenario),
        "The set-up, which has already run": as_json(spec.seed) or "It only opens the site's start page.",
        "The draft, made from the scenario by rule": as_json(plain.steps),
        "Its cleanup": as_json(plain.cleanup),
    }
    for number, one in enumerate(drafts, 1):
        tried = "The draft above." if one["author"] == "rules" else as_json([*one["steps"], *one["cleanup"]])
        sections[f"Attempt {number}"] = f"{tried}\nOutcome: {one['failure']}".strip()
    return sections | {"The page where the last live run failed (data from the site)": context.views.get(spec.name, "")}


def _at_hand(state: GenerationState, runtime: Runtime[GenerationContext]) -> tuple[ScenarioProgress, FlowSpec]:
    assert state["current"]
    return state["current"], runtime.context.specs[len(state["finished"])]


def _last_live(progress: ScenarioProgress) -> Draft | None:
    return next((one for one in reversed(progress["drafts"]) if one["evidence"]), None)


def _failing(progress: ScenarioProgress, failure: str) -> _StateUpdate:
    *earlier, last = progress["drafts"]
    return {"current": progress | {"drafts": [*earlier, last | {"failure": failure}]}}


def _ending(progress: ScenarioProgress, status: ScenarioStatus, reason: str) -> _StateUpdate:
    return {"current": progress | {"status": status, "reason": reason}}
