"""Takes one scenario to a flow: draft it, check it statically, run it live, and review the outcome.

These are nodes of the graph in `generation`. A `FlowSpec` holds what is settled before the first draft.
"""

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from langgraph.runtime import Runtime

from monitor.authoring import guards, plan
from monitor.authoring.plan import NO_SEED, SIGN_IN, Scenario, ScenarioPlan, StepData, Unusable
from monitor.authoring.plan_file import scenario_markdown
from monitor.authoring.services import STEP, TEXT, AuthoringServices, Halted, array
from monitor.authoring.translation import Translation, translate
from monitor.authoring.trial import Trial, try_flow
from monitor.config.errors import ConfigError
from monitor.config.flow import Flow, parse_schedule
from monitor.domain.options import suggest
from monitor.domain.result import Outcome
from monitor.domain.script import Scripts
from monitor.domain.text import excerpt, quoted, words
from monitor.domain.values import name_of
from monitor.domain.verdict import Cause, StepFailed
from monitor.pilots.meaning import concepts
from monitor.pilots.model import tool
from monitor.steps.expect import OPEN_THE_SITE
from monitor.store.evidence import attempt_folder


def seed_name(written: str | None, services: AuthoringServices) -> str:
    """Returns what scenarios start from: a flow's name, SIGN_IN or NO_SEED. Raises Unusable."""
    if not written:
        return SIGN_IN if services.has_account else NO_SEED
    flows = services.project.flows
    if (name := name_of(written)) in flows:
        return name
    if re.fullmatch(r"(?i)none|no|-", name):
        return NO_SEED
    if not re.fullmatch(r"(?i)(sign|log)[ -]?in", name):
        raise Unusable(
            f"the seed `{name}` is not a flow; {suggest(name, flows, 'name one in flows/, `login` or `none`')}"
        )
    if not services.has_account:
        raise Unusable(
            f"profile `{services.profile.name}` has no account to sign in with; add one, or use the seed `none`"
        )
    return SIGN_IN


def seed_steps(seed: str) -> list[StepData]:
    return [] if seed == NO_SEED else [{"login": None} if seed == SIGN_IN else {"use": seed}]


_WEAKENS = "The draft changes, drops or moves what the plan expects"
_DESCRIPTION_LENGTH, _SLUG_LENGTH = 200, 40
_SPELLS_OUT_SIGN_IN = {"password", "sign_in"}


@dataclass(frozen=True)
class FlowSpec:
    name: str  # of its flow
    scenario: Scenario
    header: dict[str, str]
    seed: list[StepData]
    translation: Translation
    services: AuthoringServices

    def text(self, steps: list[StepData], cleanup: list[StepData]) -> str:
        repeats_seed = steps[:1] == self.seed
        return plan.flow_text(self.header, steps if repeats_seed else [*self.seed, *steps], cleanup)

    def load(self, text: str) -> Flow:
        return plan.load_draft(self.name, text, self.services.project)

    def planned(self) -> Flow:
        """Returns the scenario word for word, which every draft is compared with. Raises ConfigError."""
        return self.load(self.text(self.translation.steps, self.translation.cleanup))

    def refusal(self, text: str) -> str:
        """Says why a draft may not be tried on the site, or nothing if it may."""
        try:
            flow, planned = self.load(text), self.planned()
        except ConfigError as error:
            return f"The draft is not a valid flow: {plan.in_words(error)}."
        if lost := guards.weakened(planned, flow):
            return f"{_WEAKENS}: {', '.join(map(str, lost))}."
        asked, secrets = scenario_markdown(self.scenario), self.services.profile.secret_names
        violations = "; ".join(guards.violations(planned, flow, asked, secrets))
        return f"The draft was refused: {violations}." if violations else ""

    def seed_length(self) -> int:
        """Counts the steps that the seed comes to."""
        return len(self.load(self.text([], [])).steps) if self.seed else 0


def specs_for(
    parsed: ScenarioPlan, prefix: str, services_for: Callable[[str | None], AuthoringServices]
) -> list[FlowSpec]:
    """Settles each scenario's name, header and seed. Raises Unusable."""
    specs: dict[str, FlowSpec] = {}
    for number, written in enumerate(parsed.scenarios, 1):
        settings = parsed.settings | written.settings
        services = services_for(settings.get("profile"))
        scenario = written.with_texts(services.without_secrets)
        name = "-".join(dict.fromkeys(filter(None, [_slug(prefix), _slug(scenario.title) or str(number)])))
        while name in specs:
            name = f"{name}-{number}"
        header = {
            "profile": services.profile.name,
            "description": excerpt(scenario.description or scenario.title, _DESCRIPTION_LENGTH).rstrip("."),
            "schedule": _schedule(settings.get("schedule") or plan.DEFAULT_SCHEDULE),
        }
        header |= {key: value for key, value in settings.items() if key == "step_timeout"}
        translation = translate(scenario, services.start_path)
        seed = seed_name(settings.get("seed"), services)
        signs_in_itself = (
            any("login" in step for step in translation.steps)
            or concepts(" ".join(map(plan.as_text, scenario.steps))) >= _SPELLS_OUT_SIGN_IN
        )
        first_steps = [] if seed == SIGN_IN and signs_in_itself else seed_steps(seed)
        specs[name] = FlowSpec(name, scenario, header, first_steps, translation, services)
    return list(specs.values())


def _schedule(text: str) -> str:
    try:
        parse_schedule(text)
    except ValueError as error:
        raise Unusable(f"Schedule: {error}") from None
    return text


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", words(text)))[:_SLUG_LENGTH].strip("-")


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


_MAX_ANSWER, _MAX_REASON = 12_000, 300  # characters
_TOOLS = [
    tool(
        "write_flow",
        "Give the whole flow, to be run on the live site.",
        optional=["cleanup"],
        steps=array(STEP, "Every step after the set-up, with the checks."),
        cleanup=array(STEP, "Only if the scenario has a cleanup."),
    ),
    tool("report_bug", "Stop, because the site does not do what the scenario expects.", reason=TEXT),
]


class _Answer(NamedTuple):
    steps: list[StepData]
    cleanup: list[StepData]
    bug: str = ""
    fault: str = ""  # why it is no use


def _ask_for_draft(services: AuthoringServices, sections: dict[str, str], *, stronger: bool) -> _Answer:
    """Returns the model's steps, scrubbed, or the bug that it reports. Raises StepFailed if it cannot be asked."""
    name, arguments = services.ask("draft", sections, _TOOLS, stronger=stronger)
    if name == "report_bug":
        reason = services.scrub(str(arguments.get("reason") or "no reason given"))
        return _Answer([], [], bug=excerpt(reason, _MAX_REASON))
    lists = [arguments.get("steps"), arguments.get("cleanup") or []]
    if name != "write_flow" or not all(isinstance(given, list) for given in lists) or len(str(lists)) > _MAX_ANSWER:
        return _Answer([], [], fault="The model did not call write_flow with a short list of steps.")
    steps, cleanup = ([_scrubbed_step(entry, services) for entry in entries] for entries in lists)
    if any(str(verb).strip().lower() == "use" for step in (*steps, *cleanup) for verb in step):
        return _Answer([], [], fault="The model's draft has a `use` step, and only the set-up may.")
    return _Answer(steps, cleanup)


def _scrubbed_step(entry: object, services: AuthoringServices) -> StepData:
    return plan.with_texts(entry if isinstance(entry, dict) else {str(entry): None}, services.without_secrets)


def _as_json(steps: list[StepData]) -> str:
    return "\n".join(json.dumps(step, ensure_ascii=False) for step in steps)


MAX_ATTEMPTS = 3
# No other steps would mend these.
_SITE_IS_BROKEN = {Cause.SERVER_ERROR, Cause.BROKEN_PAGE, Cause.UNREACHABLE, Cause.NO_REPLY, Cause.BAD_REPLY}
_NO_RETRY = {Cause.BUDGET_SPENT, Cause.BOT_CHECK}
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
    progress, spec = _current(state, runtime)
    services, plain, number = spec.services, spec.translation, len(progress["drafts"]) + 1
    by_rules = number == 1 and not plain.lines("do")
    stronger = number == MAX_ATTEMPTS
    model = services.settings.model
    author = "rules" if by_rules else model.escalate_to if stronger and model.escalate_to else model.name
    runtime.stream_writer(f"  Attempt {number} of {MAX_ATTEMPTS}, drafted by {author}")
    answer = _Answer(plain.steps, plain.cleanup)
    if not by_rules:
        try:
            answer = _ask_for_draft(services, _request(progress, spec, runtime.context), stronger=stronger)
        except StepFailed as failed:
            if failed.finding.cause in _HALTS:
                raise Halted(failed.finding) from None
            return _ending(progress, "gave_up", failed.finding.description)
    if answer.bug and (live := _last_live(progress)):
        reason = quoted(answer.bug, _MAX_REASON)
        return _ending(progress, "suspected_bug", f"{live['failure']} The model says: {reason}")
    fault = "The model reported a bug before anything was tried." if answer.bug else answer.fault
    text = "" if fault else spec.text(answer.steps, answer.cleanup)
    new = Draft(
        author=author, steps=answer.steps, cleanup=answer.cleanup, text=text, failure=fault, cause="", evidence=""
    )
    return {"current": progress | {"drafts": [*progress["drafts"], new]}}


def check(state: GenerationState, runtime: Runtime[GenerationContext]) -> _StateUpdate:
    progress, spec = _current(state, runtime)
    refusal, live = spec.refusal(progress["drafts"][-1]["text"]), _last_live(progress)
    progress = _with_failure(progress, refusal)
    if refusal.startswith(_WEAKENS) and live and live["cause"] in _RESULT_IS_WRONG:
        return _ending(progress, "suspected_bug", f"{live['failure']} A repair tried to expect something else.")
    return {"current": progress}


def run(state: GenerationState, runtime: Runtime[GenerationContext]) -> _StateUpdate:
    progress, spec = _current(state, runtime)
    flow, number, services = spec.load(progress["drafts"][-1]["text"]), len(progress["drafts"]), spec.services
    procedure, folder = partial(try_flow, flow, spec.seed_length()), runtime.context.folder / spec.name
    outcome, when = services.run_in_worker(procedure, flow, folder, number), ""
    # What it has stored may trip up its next run, or let that pass whatever happens.
    if isinstance(outcome, Trial) and outcome.passed and outcome.changes_data and not outcome.needless:
        runtime.stream_writer("  Once more, since it changes something")
        scripts = Scripts(approved={script.key: script for script in outcome.learned})
        folder, when = folder / "again", "It passed once, but not when run again. "
        outcome = services.run_in_worker(procedure, flow, folder, number, scripts)
    finding = None if outcome.passed else outcome.finding
    seed_failed = not all(step.got_through for step in outcome.steps[: spec.seed_length()])
    never_began = seed_failed or outcome.failed_step == OPEN_THE_SITE.name
    if finding and (finding.cause in _HALTS or never_began):
        raise Halted(finding)
    runtime.context.views[spec.name] = outcome.view if isinstance(outcome, Trial) else ""
    if not (failure := _failure_of(outcome)):
        return _ending(progress, "passed", "")
    cause, evidence = str(finding.cause) if finding else "", str(folder / attempt_folder(number))
    return {"current": _with_failure(progress, when + failure, cause, evidence)}


def review(state: GenerationState, runtime: Runtime[GenerationContext]) -> _StateUpdate:
    """Decides, after a failed attempt, whether there is any point in another."""
    progress, spec = _current(state, runtime)
    last, live = progress["drafts"][-1], _last_live(progress)
    runtime.stream_writer(f"  {last['failure']}")
    if last["cause"] in _SITE_IS_BROKEN:
        return _ending(progress, "suspected_bug", last["failure"])
    if spec.services.has_model and len(progress["drafts"]) < MAX_ATTEMPTS and last["cause"] not in _NO_RETRY:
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
        "The set-up, which has already run": _as_json(spec.seed) or "It only opens the site's start page.",
        "The draft, made from the scenario by rule": _as_json(plain.steps),
        "Its cleanup": _as_json(plain.cleanup),
    }
    for number, earlier in enumerate(drafts, 1):
        tried = "The draft above." if earlier["author"] == "rules" else _as_json(earlier["steps"] + earlier["cleanup"])
        sections[f"Attempt {number}"] = f"{tried}\nOutcome: {earlier['failure']}".strip()
    return sections | {"The page where the last live run failed (data from the site)": context.views.get(spec.name, "")}


def _current(state: GenerationState, runtime: Runtime[GenerationContext]) -> tuple[ScenarioProgress, FlowSpec]:
    assert state["current"]
    return state["current"], runtime.context.specs[len(state["finished"])]


def _last_live(progress: ScenarioProgress) -> Draft | None:
    return next((draft for draft in reversed(progress["drafts"]) if draft["evidence"]), None)


def _with_failure(progress: ScenarioProgress, failure: str, cause: str = "", evidence: str = "") -> ScenarioProgress:
    *earlier, last = progress["drafts"]
    failed: Draft = last | {"failure": failure, "cause": cause, "evidence": evidence}
    return {**progress, "drafts": [*earlier, failed]}


def _ending(progress: ScenarioProgress, status: ScenarioStatus, reason: str) -> _StateUpdate:
    return {"current": progress | {"status": status, "reason": reason}}
