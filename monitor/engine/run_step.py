"""Runs one step, and turns however it ends into a result."""

import contextlib
import shlex
import traceback
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from monitor.browser import capture
from monitor.browser.capture import NotMasked
from monitor.browser.devtools import BrowserFailed, Unresponsive
from monitor.domain import awake
from monitor.domain.awake import OwnLoad
from monitor.domain.page import Page
from monitor.domain.result import ControlPicture, Outline, StepResult, Wait, traceparent
from monitor.domain.script import Fingerprint, StepScript
from monitor.domain.text import excerpt, seconds
from monitor.domain.traffic import NAVIGATIONS, Request, is_static_file
from monitor.domain.verdict import ACCEPT, Cause, Finding, StepFailed, Verdict
from monitor.engine import redaction, triage
from monitor.engine.attempt import Attempt
from monitor.engine.film import Film
from monitor.engine.interruption import Interrupted
from monitor.engine.learning import heals_of, ladder_for, script_learned, scripts_of
from monitor.engine.own_trouble import unless_own_trouble
from monitor.engine.page_check import check_page, explained_by_page
from monitor.engine.slowness import over_budget, waits_of
from monitor.engine.step import Step, expanded, names_used
from monitor.engine.step_run import Absent, StepRun, add_evidence
from monitor.net.client import connection_class
from monitor.pilots import view

_SHORTEST_WAIT = 5  # seconds that a page gets to answer, however short the step's timeout


@dataclass(frozen=True)
class PlannedStep:
    step: Step
    key: str
    number: int
    following: Step | None
    cleanup: bool


@dataclass(frozen=True)
class StepOutcome:
    result: StepResult
    finding: Finding | None
    scripts: list[StepScript]  # to keep
    control_pictures: dict[Fingerprint, ControlPicture]
    page: Page
    variables: dict[str, str]  # all that steps have set by now
    waits: list[Wait]
    was_absent: bool  # it is optional, and did nothing
    failed_hops: list[Request]  # the last request that it sent itself and its redirects, if it failed


def run_step(planned: PlannedStep, attempt: Attempt, page: Page, captured: dict[str, str]) -> StepOutcome:
    """`page` is as the step before left it, and `captured` has the variables that earlier steps have set."""
    changing = attempt.fresh | captured
    used = {name: changing[name] for name in names_used(planned.step) & changing.keys()}
    used |= {name: value for name, value in attempt.fresh.items() if name == "code"}  # a row may show an earlier step's
    of_this_run = {"run_id": attempt.run_id} | used
    name, started_at = expanded(planned.step, attempt.variables).name, datetime.now(UTC)
    step_run = StepRun(
        attempt=attempt,
        step=expanded(planned.step, attempt.given, captured),
        key=planned.key,
        is_cleanup=planned.cleanup,
        following=planned.following and expanded(planned.following, attempt.given, captured),
        ladder=ladder_for(planned.step, planned.key, attempt, of_this_run),
        first_interaction=len(attempt.interactions),
        first_request=len(attempt.client.requests),
        previous_look=page.at,
        variables=dict(captured),
        of_this_run=of_this_run,
        page=page,
        film=Film(attempt) if attempt.number > 1 and planned.step.needs_browser else None,
    )
    attempt.traceparent = attempt.trace_id and traceparent(
        attempt.trace_id, attempt.location, attempt.number, planned.number
    )
    attempt.on_step(name, None)
    attempt.evidence.trace("step", name=name)
    load_before, model_before = OwnLoad.now(), attempt.model.time_spent if attempt.model else 0
    first_failure, took = _carry_out(step_run)
    load, has_passed = load_before.since(), not first_failure and not step_run.absence
    waits = waits_of(step_run, planned.number - 1, load) if has_passed else []
    in_the_model = attempt.model.time_spent - model_before if attempt.model else 0
    own_time = in_the_model + (step_run.film.took if step_run.film else 0)
    if has_passed and (slow := over_budget(step_run, load, own_time)):
        other = step_run.degraded
        step_run.degraded = replace(other, description=f"{other.description} {slow.description}") if other else slow
    failure = first_failure and _diagnosed(first_failure, step_run)
    if failure:
        failure = attempt.withholding.after_failure(planned.number, failure, step_run.interactions)
    finding = _with_details(failure or step_run.degraded, step_run)
    approved = attempt.scripts.approved.get(step_run.key)
    finding = finding and redaction.finding_for_output(finding, attempt.vault)
    learned = script_learned(step_run, step_run.key, name, approved) if has_passed else None
    attempt.wrote |= _has_written(step_run)
    _note_what_may_be_left(step_run)
    result = StepResult(
        name=name,
        verdict=finding.cause.verdict if finding else Verdict.HEALTHY,
        pilot=step_run.ladder.pilot,
        duration_ms=round(took * 1000),
        rounds=step_run.rounds,
        cross_checks=step_run.cross_checks,
        heals=heals_of(learned, attempt) if learned else [],
        cleanup=planned.cleanup,
        login=planned.step.signs_in,
        started_at=started_at,
        timings=step_run.timings,
        **(vars(finding) if finding else {}),
    )
    if step_run.absence and not first_failure:
        _note_absence(result, step_run.absence, planned, step_run)
    else:
        add_evidence(result, step_run, first_failure)
    if planned.step.needs_browser:
        result.screenshot = _photograph(attempt, planned.number, name, failed=failure is not None)
    if failure:
        _keep_details(planned.number, step_run)
    result.box = _last_used(step_run) if result.screenshot else None
    if first := next(iter(step_run.control_pictures.values()), None):
        result.found_screenshot = attempt.evidence.screenshot(planned.number, f"found {name}", first.png)
        result.found_box = first.box
    result.page_loads = attempt.tab.loads.take(attempt.vault, attempt.site.origin) if attempt.has_browser else []
    redaction.prepare_for_output(result, attempt.vault)
    attempt.withholding.add(planned.number, result)
    attempt.evidence.trace(
        "result", step=planned.number, name=name, verdict=result.verdict, description=result.description
    )
    attempt.on_step(name, result)
    if failure and attempt.has_browser and failure.cause != Cause.SESSION_LAPSED:
        attempt.on_failure()
    unused = [script for script in scripts_of(planned.key, attempt) if step_run.absence or script.key != step_run.key]
    scripts = [learned, *unused] if learned else unused
    pictures, was_absent = _control_pictures(step_run, learned), bool(step_run.absence and not failure)
    hops = step_run.last_hops if failure else []
    return StepOutcome(result, finding, scripts, pictures, step_run.page, step_run.variables, waits, was_absent, hops)


def _keep_details(number: int, step_run: StepRun) -> None:
    """Keeps a failed step's filmstrip, and every expectation that it did not meet."""
    evidence, scrub = step_run.attempt.evidence, step_run.attempt.vault.scrub
    for frame in step_run.film.safe_frames() if step_run.film else ():
        evidence.frame(number, frame.ms, frame.png)
    for wanted, seen in step_run.unmet:
        evidence.trace("unmet", step=number, expected=scrub(wanted), seen=scrub(seen))


def _note_absence(result: StepResult, absence: Finding, planned: PlannedStep, step_run: StepRun) -> None:
    """Marks an optional step as skipped, unless its page has degraded it."""
    attempt = step_run.attempt
    if not result.cause:
        # As when it fails, the page may show a secret that its pattern has missed.
        absence = attempt.withholding.after_failure(planned.number, absence, step_run.interactions)
        result.verdict, result.description = Verdict.SKIPPED, attempt.vault.for_output(absence.description)


def _control_pictures(step_run: StepRun, learned: StepScript | None) -> dict[Fingerprint, ControlPicture]:
    """Returns the pictures by each control as the script has it, which is without this run's values."""
    pairs = zip(step_run.ladder.actions(), learned.actions if learned else (), strict=False)
    return {kept.control: step_run.pictured[used] for used, kept in pairs if kept.control and used in step_run.pictured}


def _with_details(finding: Finding | None, step_run: StepRun) -> Finding | None:
    if not finding:
        return None
    description = finding.description.replace(ACCEPT, f"`synthmon accept {shlex.quote(step_run.attempt.check)}`")
    times = step_run.timings and step_run.timings.in_words()
    return replace(finding, description=f"{description} ({times})" if times else description)


def _has_written(step_run: StepRun) -> bool:
    sent = [*step_run.http_requests, *(step_run.caused_by(step_run.interactions) if step_run.interactions else ())]
    return not step_run.step.signs_in and any(
        (request.writes or request.socket) and not request.failed for request in sent
    )


def _note_what_may_be_left(step_run: StepRun) -> None:
    """Notes whether the site has been sent anything that could create data. A GET or a failed request may have."""
    attempt, step, following = step_run.attempt, step_run.step, step_run.following
    if step_run.is_cleanup:
        return
    if not step.signs_in and not step.only_looks:
        opens_its_own_page = bool(step.address) and not (following and following.signs_in)
        actions = [action for action in step_run.interactions if not action.incidental]
        times = [action.at for action in actions if opens_its_own_page or action.tool not in NAVIGATIONS]
        attempt.first_action_at = attempt.first_action_at or min(times, default=None)
        attempt.may_have_left_data |= bool(step_run.http_requests)
    if (first := attempt.first_action_at) and not attempt.may_have_left_data:
        since = [request for request in attempt.tab.requests if request.started >= first]
        attempt.may_have_left_data = not all(map(is_static_file, since))


def _carry_out(step_run: StepRun) -> tuple[Finding | None, float]:
    """Takes the step. Returns why it failed, if it did, and the seconds that it took."""
    attempt, started = step_run.attempt, awake.now()
    try:
        with contextlib.nullcontext() if step_run.is_cleanup else attempt.interruption.allowed():
            if step_run.step.needs_browser:
                tab, started = attempt.tab, awake.now()
                tab.time_limit = lambda: max(min(step_run.timeout, attempt.deadline - awake.now()), _SHORTEST_WAIT)
                tab.gate.remove()
            else:
                connection_class()  # now, so that loading it is not counted as the site's time
                started = awake.now()
            step_run.began = started
            try:
                step_run.step.run(step_run)
            except Absent as absent:
                step_run.absence = absent.finding
            if step_run.step.needs_browser:
                check_page(step_run)
            _require_the_preview(step_run)
            return None, awake.now() - started
    except Interrupted:
        failure = Finding(Cause.INTERNAL, "synthmon was told to stop during this step.")
    except StepFailed as failed:
        failure = explained_by_page(failed.finding, step_run)
    except Unresponsive:
        failure = stalled(attempt)
    except BrowserFailed as error:
        failure = browser_failure(BrowserFailed(attempt.vault.scrub(str(error))))
    except Exception as error:  # a bug of ours must still end in a result
        attempt.evidence.text("traceback.txt", attempt.vault.scrub(traceback.format_exc()))
        failure = internal_failure(attempt.vault.scrub(f"{type(error).__name__}: {error}"))
    return failure, awake.now() - started


def _require_the_preview(step_run: StepRun) -> None:
    """Raises StepFailed if a preview has led on to the real site, whose pages prove nothing of it."""
    site, sent = step_run.attempt.site, step_run.http_requests
    origin = step_run.page.origin if step_run.step.needs_browser else sent[-1].origin if sent else ""
    if site.is_replaced(origin):
        description = f"The preview led to {origin}, which is the live site and not the preview."
        raise StepFailed(Finding(Cause.UNTRUSTED_ORIGIN, description, site.origin, origin))


def _diagnosed(failure: Finding, step_run: StepRun) -> Finding:
    """Gives a failure its true cause: the site may have turned the monitor away, or the fault may be the monitor's.

    Only the rules decide whether a step passes. Nothing here makes a pass of a failure.
    """
    failure = _with_retry_after(_unless_blocked(failure, step_run), step_run)
    return unless_own_trouble(failure, step_run)


def _unless_blocked(finding: Finding, step_run: StepRun) -> Finding:
    if not step_run.step.needs_browser or not step_run.attempt.has_browser or step_run.attempt.frozen:
        return finding
    interactions = step_run.interactions or step_run.attempt.interactions[-1:]
    acted = [action for action in interactions if action.control and not action.incidental] or interactions
    new = step_run.page.blocks_new_since(acted[-1].before) if acted else []
    # An answer may be about limits. Where a reply is a notice, its own rules have said so.
    replies = " ".join(round_.reply for round_ in (*step_run.rounds, *step_run.cross_checks))
    new = [block for block in new if excerpt(block.text) not in replies]
    return triage.unless_blocked(finding, step_run.page, new, step_run.observation().requests)


def _with_retry_after(finding: Finding, step_run: StepRun) -> Finding:
    """However the block was recognised, the step's own requests may say how long it lasts."""
    if finding.cause.verdict != Verdict.BLOCKED or finding.retry_after is not None:
        return finding
    in_browser = step_run.step.needs_browser and step_run.attempt.has_browser
    requests = step_run.observation().requests if in_browser else step_run.http_requests
    refused = [request for request in requests if request.failed or request.quota_spent]
    asked = [request.retry_after for request in refused if request.retry_after is not None]
    return replace(finding, retry_after=max(asked, default=None))


def stalled(attempt: Attempt) -> Finding:
    """Says why the page gave no answer, and marks it as frozen."""
    attempt.frozen = True
    if not attempt.tab.browser_answers():
        return browser_failure(BrowserFailed("the browser stopped answering"))
    if waiting := [request for request in attempt.tab.requests if request.top and not request.answered]:
        return triage.no_answer(waiting[-1], awake.now() - waiting[-1].started)
    description = f"The page froze: it did not respond for {seconds(attempt.tab.time_limit())}."
    return Finding(Cause.TIMEOUT, description, "a page that responds", "a frozen page")


def browser_failure(error: BrowserFailed) -> Finding:
    return Finding(Cause.BROWSER_FAILED, f"The monitor could not check the site: {excerpt(str(error), 300)}.")


def internal_failure(error: str) -> Finding:
    return Finding(Cause.INTERNAL, f"The monitor hit a bug of its own ({excerpt(error)}). The site may be fine.")


def _photograph(attempt: Attempt, number: int, name: str, *, failed: bool) -> str | None:
    if attempt.frozen or not attempt.has_browser:
        return None
    attempt.tab.time_limit = lambda: _SHORTEST_WAIT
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


def _last_used(step_run: StepRun) -> Outline | None:
    used = [interaction.control for interaction in step_run.interactions if interaction.control]
    with contextlib.suppress(BrowserFailed, Unresponsive):
        return step_run.attempt.outline(step_run.page.control(used[-1].ref)) if used else None
    return None
