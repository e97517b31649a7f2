"""One scenario's cycle: draft, check statically, run live, and review what came of it."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from langgraph.runtime import Runtime

from monitor.authoring import guards
from monitor.authoring.briefs import Brief
from monitor.authoring.drafter import Answer, as_json, ask_for_draft
from monitor.authoring.plan_writer import scenario_markdown
from monitor.authoring.progress import Draft, Item, Progress, Status
from monitor.authoring.trial import Trial, try_flow
from monitor.authoring.walk import OPEN_THE_SITE
from monitor.authoring.workshop import Halted
from monitor.config.errors import ConfigError
from monitor.domain.attempt import Outcome
from monitor.domain.script import Scripts
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, StepFailed

MAX_ATTEMPTS = 3
# No other steps would mend these.
_SITE_IS_BROKEN = {Cause.SERVER_ERROR, Cause.UNREACHABLE, Cause.NO_REPLY, Cause.BAD_REPLY}
_NO_WAY_ON = {Cause.BUDGET_SPENT, Cause.BOT_CHECK}
_RESULT_IS_WRONG = {Cause.EXPECTATION_FAILED, Cause.REPORTED}
# Nor would another scenario fare better, and trying a refused password again could lock the account.
_HALTS = {Cause.LOGIN_REJECTED, Cause.RATE_LIMITED, Cause.BROWSER_FAILED, Cause.MODEL_FAILED}


@dataclass
class Context:
    briefs: list[Brief]
    folder: Path  # for evidence
    overwrite: bool = False
    views: dict[str, str] = field(default_factory=dict)  # where each scenario last failed; lost in a crash


Update = dict[str, Item]


def draft(state: Progress, runtime: Runtime[Context]) -> Update:
    item, brief = _at_hand(state, runtime)
    shop, plain, number = brief.shop, brief.translation, len(item["drafts"]) + 1
    by_rules = number == 1 and not plain.lines("do")
    stronger = number == MAX_ATTEMPTS
    model = shop.settings.model
    author = "rules" if by_rules else model.escalate_to if stronger and model.escalate_to else model.name
    runtime.stream_writer(f"  Attempt {number} of {MAX_ATTEMPTS}, drafted by {author}")
    answer = Answer(plain.steps, plain.cleanup)
    if not by_rules:
        try:
            answer = ask_for_draft(shop, _request(item, brief, runtime.context), stronger=stronger)
        except StepFailed as failed:
            if failed.finding.cause in _HALTS:
                raise Halted(failed.finding) from None
            return _ending(item, "gave_up", failed.finding.description)
    if answer.bug and (live := _last_live(item)):
        return _ending(item, "suspected_bug", f"{live['failure']} The model says: {quoted(answer.bug, 300)}")
    fault = "The model reported a bug before anything was tried." if answer.bug else answer.fault
    text = "" if fault else brief.text(answer.steps, answer.cleanup)
    new = Draft(
        author=author, steps=answer.steps, cleanup=answer.cleanup, text=text, failure=fault, cause="", evidence=""
    )
    return {"current": item | {"drafts": [*item["drafts"], new]}}


def check(state: Progress, runtime: Runtime[Context]) -> Update:
    item, brief = _at_hand(state, runtime)
    try:
        flow, planned = brief.load(item["drafts"][-1]["text"]), brief.planned()
    except ConfigError as error:
        return _failing(item, f"The draft is not a valid flow: {in_words(error)}.")
    if lost := guards.weakened(planned, flow):
        failure = f"The draft changes, drops or moves what the plan expects: {', '.join(map(str, lost))}."
        item = _failing(item, failure)["current"]
        if (live := _last_live(item)) and live["cause"] in _RESULT_IS_WRONG:
            return _ending(item, "suspected_bug", f"{live['failure']} A repair tried to expect something else.")
        return {"current": item}
    asked = scenario_markdown(brief.scenario)
    if liberties := list(guards.liberties(planned, flow, asked, brief.shop.profile.secret_names)):
        return _failing(item, f"The draft was refused: {'; '.join(liberties)}.")
    return {"current": item}


def run(state: Progress, runtime: Runtime[Context]) -> Update:
    item, brief = _at_hand(state, runtime)
    flow, number, shop = brief.load(item["drafts"][-1]["text"]), len(item["drafts"]), brief.shop
    errand, folder = partial(try_flow, flow, brief.set_up()), runtime.context.folder / brief.name
    outcome, when = shop.send(errand, flow, folder, number), ""
    # What it has stored may trip up its next run, or let that pass whatever happens.
    if isinstance(outcome, Trial) and outcome.passed and outcome.changes_data and not outcome.needless:
        runtime.stream_writer("  Once more, since it changes something")
        scripts = Scripts(approved={script.key: script for script in outcome.learned})
        folder, when = folder / "again", "It passed once, but not when run again. "
        outcome = shop.send(errand, flow, folder, number, scripts)
    finding = None if outcome.passed else outcome.finding
    never_began = not all(step.verdict.ok for step in outcome.steps[: brief.set_up()]) or (
        outcome.failed_step == OPEN_THE_SITE.name
    )
    if finding and (finding.cause in _HALTS or never_began):
        raise Halted(finding)
    runtime.context.views[brief.name] = outcome.view if isinstance(outcome, Trial) else ""
    if not (failure := _failure_of(outcome)):
        return _ending(item, "passed", "")
    item = _failing(item, when + failure)["current"]
    item["drafts"][-1] |= {
        "cause": str(finding.cause) if finding else "",
        "evidence": str(folder / f"attempt-{number}"),
    }
    return {"current": item}


def review(state: Progress, runtime: Runtime[Context]) -> Update:
    """After a failed attempt: whether there is any point in another."""
    item, brief = _at_hand(state, runtime)
    last, live = item["drafts"][-1], _last_live(item)
    runtime.stream_writer(f"  {last['failure']}")
    if last["cause"] in _SITE_IS_BROKEN:
        return _ending(item, "suspected_bug", last["failure"])
    if brief.shop.has_model and len(item["drafts"]) < MAX_ATTEMPTS and last["cause"] not in _NO_WAY_ON:
        return {"current": item}
    if live and live["cause"] in _RESULT_IS_WRONG:
        return _ending(item, "suspected_bug", live["failure"])
    advice = "" if brief.shop.has_model else " Edit the plan, or set up a model to repair the steps."
    return _ending(item, "gave_up", last["failure"] + advice)


def in_words(error: ConfigError) -> str:
    return excerpt("; ".join(": ".join(filter(None, [one.key, one.message])) for one in error.problems), 600)


def _failure_of(outcome: Outcome) -> str:
    if outcome.finding and not outcome.passed:
        return f"`{outcome.failed_step}` failed: " * bool(outcome.failed_step) + outcome.finding.description
    if isinstance(outcome, Trial) and outcome.needless:
        return f"The flow asserts nothing: it would pass without {outcome.needless}. Expect something new."
    return ""


def _request(item: Item, brief: Brief, context: Context) -> dict[str, str]:
    drafts, plain = item["drafts"], brief.translation
    sections = {
        "The scenario": scenario_markdown(brief.scenario),
        "The set-up, which has already run": as_json(brief.seed) or "It only opens the site's start page.",
        "The draft, made from the scenario by rule": as_json(plain.steps),
        "Its cleanup": as_json(plain.cleanup),
    }
    for number, one in enumerate(drafts, 1):
        tried = "The draft above." if one["author"] == "rules" else as_json([*one["steps"], *one["cleanup"]])
        sections[f"Attempt {number}"] = f"{tried}\nOutcome: {one['failure']}".strip()
    return sections | {
        "The page where the last live run failed (data from the site)": context.views.get(brief.name, "")
    }


def _at_hand(state: Progress, runtime: Runtime[Context]) -> tuple[Item, Brief]:
    assert state["current"]
    return state["current"], runtime.context.briefs[len(state["finished"])]


def _last_live(item: Item) -> Draft | None:
    return next((one for one in reversed(item["drafts"]) if one["evidence"]), None)


def _failing(item: Item, failure: str) -> Update:
    *earlier, last = item["drafts"]
    return {"current": item | {"drafts": [*earlier, last | {"failure": failure}]}}


def _ending(item: Item, status: Status, reason: str) -> Update:
    return {"current": item | {"status": status, "reason": reason}}
