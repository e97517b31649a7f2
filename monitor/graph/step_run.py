"""Running one step on its subgraph, and turning however it ends into a result."""

import contextlib
import time
import traceback
from dataclasses import dataclass
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from monitor.browser import capture
from monitor.browser.errors import BrowserFailed, Unresponsive
from monitor.checks import triage
from monitor.domain.page import Page
from monitor.domain.pilots import PilotName
from monitor.domain.result import Outline, StepResult
from monitor.domain.script import StepScript, swaps_between
from monitor.domain.steps import Chat, Do, Step
from monitor.domain.text import excerpt, seconds
from monitor.domain.verdict import Cause, Finding, StepFailed, Verdict
from monitor.graph.context import Attempt, Work
from monitor.graph.expansion import expanded, for_any_run, for_this_run
from monitor.graph.goals.chat import in_round
from monitor.graph.loop import LoopContext
from monitor.graph.steps import goals_of
from monitor.pilots.ladder import Ladder

_ENDLESS = 10**9  # the loop is bounded by time, not by LangGraph's count of turns
_LEAST_PATIENCE = 5  # seconds that a page gets to answer, however short the step's timeout


@dataclass(frozen=True)
class Planned:
    step: Step
    key: str
    number: int
    following: Step | None
    cleanup: bool


@dataclass(frozen=True)
class Ran:
    result: StepResult
    finding: Finding | None
    learned: StepScript | None
    portrait: str | None  # its path from the run's folder
    page: Page


def run_step(
    subgraph: CompiledStateGraph[Any, LoopContext, Any, Any], planned: Planned, attempt: Attempt, page: Page
) -> Ran:
    variables = attempt.variables | {"run_id": attempt.run_id}
    name = expanded(planned.step, attempt.variables).name
    work = Work(
        attempt=attempt,
        step=expanded(planned.step, variables),
        following=planned.following and expanded(planned.following, variables),
        ladder=_ladder(planned, attempt),
        first_deed=len(attempt.deeds),
        previous_look=page.at,
        page=page,
    )
    attempt.on_step(name, None)
    attempt.evidence.trace("step", name=name)
    attempt.tab.patience = lambda: max(min(work.timeout, attempt.deadline - time.monotonic()), _LEAST_PATIENCE)
    failure = _failure_of(subgraph, work)
    finding, learned = failure or work.degraded, None if failure else _learned(work, planned.key, name)
    approved = attempt.scripts.approved.get(planned.key)
    result = StepResult(
        name=name,
        verdict=finding.cause.verdict if finding else Verdict.HEALTHY,
        pilot=work.ladder.pilot,
        duration_ms=round((time.monotonic() - work.started) * 1000),
        rounds=work.rounds,
        heals=[swap.in_words() for swap in swaps_between(approved, learned)] if approved and learned else [],
        cleanup=planned.cleanup,
        **(vars(finding) if finding else {}),
    )
    result.screenshot = _photograph(attempt, planned.number, name, failed=failure is not None)
    result.box = _last_used(work) if result.screenshot else None
    if work.portrait:
        result.found_screenshot = attempt.evidence.screenshot(planned.number, f"found {name}", work.portrait)
        result.found_box = work.portrait_box
    attempt.evidence.trace("result", name=name, verdict=result.verdict, description=result.description)
    attempt.on_step(name, result)
    return Ran(result, finding, learned, result.found_screenshot, work.page)


def _ladder(planned: Planned, attempt: Attempt) -> Ladder:
    scripts, key = attempt.scripts, planned.key
    approved = scripts.approved.get(key)
    script = scripts.pending.get(key, approved) if attempt.may_heal else approved
    if approved and script and script is not approved and not isinstance(planned.step, Do):
        script = script.model_copy(update={"actions": (*approved.actions, *script.actions)})  # the site may go back
    furthest: PilotName = "model" if attempt.pilot == "auto" else attempt.pilot
    return Ladder(
        for_this_run(script, attempt.run_id),
        furthest="replay" if script and not attempt.may_heal else furthest,
        rejected=scripts.rejected.get(key, ()),
    )


def _learned(work: Work, key: str, name: str) -> StepScript | None:
    actions = work.ladder.actions()
    script = StepScript(step=name, key=key, actions=actions, reply=work.reply, effect=work.effect)
    return for_any_run(script, work.attempt.run_id) if actions else None


def _failure_of(subgraph: CompiledStateGraph[Any, LoopContext, Any, Any], work: Work) -> Finding | None:
    attempt = work.attempt
    try:
        subgraph.invoke({}, {"recursion_limit": _ENDLESS}, context=LoopContext(work, goals_of(work)))
    except StepFailed as failed:
        return _in_context(failed.finding, work)
    except Unresponsive:
        return _stalled(work)
    except BrowserFailed as error:
        return browser_failure(error)
    except Exception as error:  # a bug of ours must still end in a result
        attempt.evidence.text("traceback.txt", attempt.vault.scrub(traceback.format_exc()))
        return internal_failure(attempt.vault.scrub(f"{type(error).__name__}: {error}"))
    return None


def _in_context(finding: Finding, work: Work) -> Finding:
    deeds = work.deeds or work.attempt.deeds[-1:]
    acted = [deed for deed in deeds if deed.control and not deed.incidental] or deeds
    new = work.page.blocks_new_since(acted[-1].before) if acted else ()
    finding = triage.turned_away(finding, work.page, new, work.requests())
    is_open_round = isinstance(work.step, Chat) and work.rounds and work.rounds[-1].complete_ms is None
    return in_round(finding, len(work.rounds)) if is_open_round else finding


def _stalled(work: Work) -> Finding:
    attempt = work.attempt
    attempt.frozen = True
    if not attempt.tab.browser_answers():
        return browser_failure(BrowserFailed("the browser stopped answering"))
    if waiting := [request for request in attempt.tab.requests if request.top and not request.answered]:
        return triage.no_answer(waiting[-1], time.monotonic() - waiting[-1].started)
    description = f"The page froze: it did not respond for {seconds(attempt.tab.patience())}."
    return Finding(Cause.TIMEOUT, description, "a page that responds", "a frozen page")


def browser_failure(error: BrowserFailed) -> Finding:
    return Finding(Cause.BROWSER_FAILED, f"The monitor could not check the site: {excerpt(str(error), 300)}.")


def internal_failure(error: str) -> Finding:
    return Finding(Cause.INTERNAL, f"The monitor hit a bug of its own ({excerpt(error)}). The site may be fine.")


def _photograph(attempt: Attempt, number: int, name: str, *, failed: bool) -> str | None:
    if attempt.frozen:
        return None
    attempt.tab.patience = lambda: _LEAST_PATIENCE
    with contextlib.suppress(BrowserFailed, Unresponsive):
        png = capture.screenshot(attempt.tab)
        path = attempt.evidence.screenshot(number, name, png) if png else None
        if failed:
            attempt.evidence.text("page.html.txt", capture.html(attempt.tab))
        return path
    return None


def _last_used(work: Work) -> Outline | None:
    used = [deed.control for deed in work.deeds if deed.control]
    with contextlib.suppress(BrowserFailed, Unresponsive):
        return work.attempt.outline(work.page.control(used[-1].ref)) if used else None
    return None
