"""Running one step on its subgraph, and turning however it ends into a result."""

import contextlib
import traceback
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from monitor.browser import capture
from monitor.browser.errors import BrowserFailed, Unresponsive
from monitor.browser.masks import NotMasked
from monitor.checks import effect, triage
from monitor.domain import awake
from monitor.domain.attempt import Portrait
from monitor.domain.page import Page
from monitor.domain.pilots import PilotName
from monitor.domain.result import Outline, StepResult
from monitor.domain.script import Fingerprint, StepScript, swaps_between
from monitor.domain.steps import Do, Login, Step, names_used
from monitor.domain.text import excerpt, seconds
from monitor.domain.tracing import traceparent
from monitor.domain.verdict import Cause, Finding, StepFailed, Verdict
from monitor.graph.context import Attempt, Work
from monitor.graph.expansion import expanded, for_any_run, for_this_run
from monitor.graph.interruption import Interrupted
from monitor.graph.proofs import add_evidence
from monitor.graph.self_doubt import doubted
from monitor.graph.steps import KINDS
from monitor.net.client import connection_class
from monitor.pilots import view
from monitor.pilots.ladder import Ladder

_ROUTES_KEPT = 12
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
    portraits: dict[Fingerprint, Portrait]
    page: Page
    variables: dict[str, str]  # all that steps have set by now


def run_step(planned: Planned, attempt: Attempt, page: Page, set_earlier: dict[str, str] | None = None) -> Ran:
    given, captured = attempt.variables | {"run_id": attempt.run_id}, set_earlier or {}
    of_this_run = {"run_id": attempt.run_id} | {
        name: captured[name] for name in names_used(planned.step) & captured.keys()
    }
    name, started_at = expanded(planned.step, attempt.variables).name, datetime.now(UTC)
    work = Work(
        attempt=attempt,
        step=expanded(planned.step, given, captured),
        following=planned.following and expanded(planned.following, given, captured),
        ladder=_ladder(planned, attempt, of_this_run),
        first_deed=len(attempt.deeds),
        first_request=len(attempt.client.requests),
        previous_look=page.at,
        variables=dict(captured),
        of_this_run=of_this_run,
        page=page,
    )
    attempt.traceparent = attempt.trace_id and traceparent(
        attempt.trace_id, attempt.location, attempt.number, planned.number
    )
    attempt.on_step(name, None)
    attempt.evidence.trace("step", name=name)
    first_failure, took = _carry_out(work, interruptible=not planned.cleanup)
    failure = first_failure and doubted(_in_context(first_failure, work), work)
    finding, approved = _with_timings(failure or work.degraded, work), attempt.scripts.approved.get(planned.key)
    learned = None if failure else _learned(work, planned.key, name, approved)
    attempt.wrote |= _has_written(work)
    result = StepResult(
        name=name,
        verdict=finding.cause.verdict if finding else Verdict.HEALTHY,
        pilot=work.ladder.pilot,
        duration_ms=round(took * 1000),
        rounds=work.rounds,
        cross_checks=work.cross_checks,
        heals=[swap.in_words() for swap in swaps_between(approved, learned)] if approved and learned else [],
        cleanup=planned.cleanup,
        login=isinstance(planned.step, Login),
        started_at=started_at,
        timings=work.timings,
        **(vars(finding) if finding else {}),
    )
    add_evidence(result, work, first_failure)
    if planned.step.needs_browser:
        result.screenshot = _photograph(attempt, planned.number, name, failed=failure is not None)
    result.box = _last_used(work) if result.screenshot else None
    if first := next(iter(work.portraits.values()), None):
        result.found_screenshot = attempt.evidence.screenshot(planned.number, f"found {name}", first.png)
        result.found_box = first.box
    attempt.evidence.trace("result", name=name, verdict=result.verdict, description=result.description)
    attempt.on_step(name, result)
    if failure and attempt.has_browser and failure.cause != Cause.SESSION_LAPSED:
        attempt.on_failure()
    return Ran(result, finding, learned, _portraits(work, learned), work.page, work.variables)


def _portraits(work: Work, learned: StepScript | None) -> dict[Fingerprint, Portrait]:
    """By each control as the script has it, which is without this run's values."""
    pairs = zip(work.ladder.actions(), learned.actions if learned else (), strict=False)
    return {kept.control: work.portrayed[used] for used, kept in pairs if kept.control and used in work.portrayed}


def _with_timings(finding: Finding | None, work: Work) -> Finding | None:
    if not finding or not work.timings or not (times := work.timings.in_words()):
        return finding
    return replace(finding, description=f"{finding.description} ({times})")


def _has_written(work: Work) -> bool:
    sent = [*work.http_requests, *(work.caused_by(work.deeds) if work.deeds else ())]
    return not isinstance(work.step, Login) and any((one.writes or one.socket) and not one.failed for one in sent)


def _ladder(planned: Planned, attempt: Attempt, of_this_run: dict[str, str]) -> Ladder:
    scripts, key = attempt.scripts, planned.key
    approved = scripts.approved.get(key)
    script = scripts.pending.get(key, approved) if attempt.may_heal else approved
    if approved and script and script is not approved and not isinstance(planned.step, Do):
        script = script.model_copy(update={"actions": (*approved.actions, *script.actions)})  # the site may go back
    furthest: PilotName = "model" if attempt.pilot == "auto" else attempt.pilot
    return Ladder(
        for_this_run(script, of_this_run),
        furthest="replay" if script and not attempt.may_heal else furthest,
        rejected=scripts.rejected.get(key, ()),
        has_socket=lambda: any(request.kind == "websocket" for request in attempt.tab.requests),
    )


def _learned(work: Work, key: str, name: str, approved: StepScript | None) -> StepScript | None:
    if not work.ladder.used and (work.learned or isinstance(work.step, Login)):
        # A chat's API has no controls, and a `login` that needed no form this time has not forgotten it.
        script = approved or (StepScript(step=name, key=key) if work.learned else None)
        return script and for_any_run(script.model_copy(update=work.learned), work.of_this_run)
    if not (actions := work.ladder.actions()):
        return None
    # A step that sends nothing this time, such as a tick that was on already, has not forgotten how.
    known = work.ladder.script and work.ladder.script.sends
    sends = tuple(effect.routes_written(work.caused_by(work.deeds)))[:_ROUTES_KEPT] or known or ()
    script = StepScript(step=name, key=key, actions=actions, sends=sends, **work.learned)
    return for_any_run(script, work.of_this_run)


def _carry_out(work: Work, *, interruptible: bool) -> tuple[Finding | None, float]:
    """Why it failed, and its seconds."""
    attempt, kind, started = work.attempt, KINDS[type(work.step)], awake.now()
    try:
        with attempt.interruption.allowed() if interruptible else contextlib.nullcontext():
            if work.step.needs_browser:
                tab, started = attempt.tab, awake.now()
                tab.patience = lambda: max(min(work.timeout, attempt.deadline - awake.now()), _LEAST_PATIENCE)
                tab.gate.remove()
            else:
                connection_class()  # now, so that loading it is not counted as the site's time
                started = awake.now()
            kind.run(work.step, work)
            return None, awake.now() - started
    except Interrupted:
        failure = Finding(Cause.INTERNAL, "synthmon was told to stop during this step.")
    except StepFailed as failed:
        failure = failed.finding
    except Unresponsive:
        failure = _stalled(work)
    except BrowserFailed as error:
        failure = browser_failure(BrowserFailed(attempt.vault.scrub(str(error))))
    except Exception as error:  # a bug of ours must still end in a result
        attempt.evidence.text("traceback.txt", attempt.vault.scrub(traceback.format_exc()))
        failure = internal_failure(attempt.vault.scrub(f"{type(error).__name__}: {error}"))
    return failure, awake.now() - started


def _in_context(finding: Finding, work: Work) -> Finding:
    if not work.step.needs_browser or not work.attempt.has_browser or work.attempt.frozen:
        return finding
    deeds = work.deeds or work.attempt.deeds[-1:]
    acted = [deed for deed in deeds if deed.control and not deed.incidental] or deeds
    new = work.page.blocks_new_since(acted[-1].before) if acted else []
    # An answer may be about limits. Where a reply is a notice, its own rules have said so.
    replies = " ".join(one.reply for one in (*work.rounds, *work.cross_checks))
    new = [block for block in new if excerpt(block.text) not in replies]
    return triage.turned_away(finding, work.page, new, work.observation().requests)


def _stalled(work: Work) -> Finding:
    attempt = work.attempt
    attempt.frozen = True
    if not attempt.tab.browser_answers():
        return browser_failure(BrowserFailed("the browser stopped answering"))
    if waiting := [request for request in attempt.tab.requests if request.top and not request.answered]:
        return triage.no_answer(waiting[-1], awake.now() - waiting[-1].started)
    description = f"The page froze: it did not respond for {seconds(attempt.tab.patience())}."
    return Finding(Cause.TIMEOUT, description, "a page that responds", "a frozen page")


def browser_failure(error: BrowserFailed) -> Finding:
    return Finding(Cause.BROWSER_FAILED, f"The monitor could not check the site: {excerpt(str(error), 300)}.")


def internal_failure(error: str) -> Finding:
    return Finding(Cause.INTERNAL, f"The monitor hit a bug of its own ({excerpt(error)}). The site may be fine.")


def _photograph(attempt: Attempt, number: int, name: str, *, failed: bool) -> str | None:
    if attempt.frozen or not attempt.has_browser:
        return None
    attempt.tab.patience = lambda: _LEAST_PATIENCE
    with contextlib.suppress(BrowserFailed, Unresponsive):
        try:
            path = attempt.evidence.screenshot(number, name, capture.masked_screenshot(attempt.tab))
        except NotMasked as why:
            path = None
            attempt.evidence.trace("screenshot left out", step=number, reason=str(why))
        if failed:
            attempt.evidence.text("page.html.txt", capture.html(attempt.tab))
            attempt.evidence.trace("page", step=name, page=attempt.vault.scrub(view.render(attempt.tab.latest)))
        return path
    return None


def _last_used(work: Work) -> Outline | None:
    used = [deed.control for deed in work.deeds if deed.control]
    with contextlib.suppress(BrowserFailed, Unresponsive):
        return work.attempt.outline(work.page.control(used[-1].ref)) if used else None
    return None
