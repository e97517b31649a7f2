"""The end of every step in a browser: wait for what its page is loading, judge that, and learn what is normal."""

from dataclasses import replace
from http import HTTPStatus

from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.script import Anomaly, Baseline
from monitor.domain.site import origin_of
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import account_signs, attribution, page_rules
from monitor.engine.attempt import Attempt
from monitor.engine.attribution import CODE, DATA, OutsideWrite, PageTraffic
from monitor.engine.page_rules import PageState, SeenAnomaly, new_on_the_page
from monitor.engine.rules import Decision, weigh
from monitor.engine.step_run import StepRun

_LOOK_EVERY = 0.06  # seconds
# A page that failed to load something shows it in one of these ways.
_SYMPTOMS = (
    Cause.CONTROL_MISSING,
    Cause.CONTROL_DEAD,
    Cause.EXPECTATION_FAILED,
    Cause.TIMEOUT,
    Cause.NO_REPLY,
    Cause.LOGIN_FAILED,
)


def check_page(step_run: StepRun) -> None:
    """Raises StepFailed if the page is broken. A cleanup is not checked, since it must get through on such a page."""
    attempt, page = step_run.attempt, step_run.page
    if step_run.is_cleanup:
        return
    give_up = min(awake.now() + step_run.timeout, attempt.deadline)
    while True:
        seen = _page_state(step_run, page)
        ruling = weigh(page_rules.RULES, seen)
        may_mend = bool(_new_anomalies(seen, step_run)) and page_rules.may_be_retried(seen)
        is_busy = page_rules.is_busy(seen)
        is_open = ruling.decision == Decision.WAITING or is_busy or may_mend
        if ruling.decision == Decision.FAILED or not is_open or awake.now() >= give_up:
            break
        _keep_notices(attempt, page)
        step_run.wait(_LOOK_EVERY if is_busy else 4 * _LOOK_EVERY, page, give_up)
        page = attempt.tab.look()
        step_run.note_fullest(page)
    if ruling.finding:
        step_run.ruling = ruling
        step_run.saw(page)
        raise StepFailed(ruling.finding)
    step_run.awaited += _awaited(seen, step_run)
    _learn(seen, step_run)


def explained_by_page(failure: Finding, step_run: StepRun) -> Finding:
    """Gives a step's failure the cause of whatever the page had failed to load, if anything."""
    attempt = step_run.attempt
    if failure.cause not in _SYMPTOMS or not step_run.step.needs_browser or not attempt.has_browser or attempt.frozen:
        return failure
    rules = (page_rules.data_failed, page_rules.outside_write_failed, page_rules.code_failed)
    if not (reason := weigh(rules, _page_state(step_run, step_run.page)).finding):
        return failure
    description = f"{failure.description} {reason.description}"
    return replace(failure, cause=reason.cause, description=description, retry_after=reason.retry_after)


def baseline_after(attempt: Attempt) -> Baseline:
    """Returns the baseline to keep. A long poll that was answered every time in this run is one no longer."""
    watch = attempt.page_watch
    answered = watch.answered - watch.left_open
    long_polls = tuple(poll for poll in watch.baseline.long_polls if poll not in answered)
    return watch.baseline.model_copy(update={"long_polls": long_polls, "new": tuple(watch.new) or watch.baseline.new})


def _page_state(step_run: StepRun, page: Page) -> PageState:
    attempt, site, watch = step_run.attempt, step_run.attempt.site, step_run.attempt.page_watch
    traffic = attempt.requests
    exempt = [*_refused_submissions(step_run), *attribution.side_notes(attempt.interactions, traffic)]
    done = watch.judged.keys() | map(id, exempt)
    sent = attribution.sorted_traffic(attempt.interactions, traffic, site)
    outside: list[OutsideWrite] = []
    for action in step_run.recent_interactions:
        outside += attribution.outside_writes(action, attempt.interactions, traffic, site)
    errors = [error for error in attempt.tab.errors if error.at > watch.errors_until]
    return PageState(
        page=page,
        site=site,
        baseline=watch.baseline,
        sent=PageTraffic(*([request for request in part if id(request) not in done] for part in vars(sent).values())),
        outside_writes=[write for write in outside if id(write.request) not in done],
        traffic=traffic,
        errors=[error for error in errors if _is_sites_script(error.url or page.url, attempt)],
        fullest=step_run.fullest,
        opened_at=attempt.tab.opened_at,
        guest_until=_guest_until(step_run, page),
        timeout=step_run.timeout,
    )


def _awaited(seen: PageState, step_run: StepRun) -> list[Request]:
    sent = [request for request in seen.foreground if request.kind in (*DATA, *CODE)]
    return [*step_run.pages_requested, *(request for request in sent if not seen.is_long_poll(request))]


def _refused_submissions(step_run: StepRun) -> list[Request]:
    """Returns the refusals that a chat or a sign-in judges itself: of a cross-check, or for a second factor."""
    sent = step_run.caused_by([interaction for interaction in step_run.attempt.interactions if interaction.submits])
    return [request for request in sent if request.error_inside or request.status == HTTPStatus.TOO_MANY_REQUESTS]


def _is_sites_script(url: str, attempt: Attempt) -> bool:
    return attribution.is_of_site(origin_of(url), attempt.site) and not attribution.is_ignored(url, attempt.site)


def _guest_until(step_run: StepRun, page: Page) -> float:
    if not step_run.attempt.sign_in_form and account_signs.asks_to_sign_in(page):
        return float("inf")
    submits = [interaction.at for interaction in step_run.interactions if interaction.submits]
    return max(submits, default=0) if step_run.step.signs_in else 0


def _new_anomalies(seen: PageState, step_run: StepRun) -> list[Anomaly]:
    is_first_pass = step_run.history_key not in step_run.attempt.scripts.baseline.steps
    found = page_rules.anomalies(seen)
    return [anomaly for anomaly in found if new_on_the_page.test(SeenAnomaly(anomaly, seen.baseline, is_first_pass))]


def _learn(seen: PageState, step_run: StepRun) -> None:
    watch, scrub = step_run.attempt.page_watch, step_run.attempt.vault.scrub
    sent = [*seen.sent.set_off, *seen.sent.background, *(write.request for write in seen.outside_writes)]
    needed = [request for request in sent if request.kind in (*DATA, *CODE)]
    succeeded = [request for request in needed if request.status and not page_rules.has_failed(request)]
    working = {scrub(seen.signature(request)) for request in succeeded}
    in_json = {scrub(seen.signature(request)) for request in succeeded if "json" in request.media}
    unended = [request for request in (*seen.sent.reissued, *seen.sent.set_off) if not request.ended]
    polls = [request for request in unended if request.kind in (*DATA, *CODE)]
    left_open = {scrub(seen.signature(request)) for request in polls if request.started >= seen.opened_at}
    watch.answered |= working
    watch.left_open |= left_open
    watch.baseline = watch.baseline.adding(
        steps=[step_run.history_key], working=sorted(working), in_json=sorted(in_json), long_polls=sorted(left_open)
    )
    seen = replace(seen, baseline=watch.baseline)  # a missing file's name depends on what else has loaded
    new = _new_anomalies(seen, step_run)
    harmless = [anomaly.signature for anomaly in page_rules.anomalies(seen) if anomaly not in new]
    watch.baseline = watch.baseline.adding(harmless=harmless)
    watch.judged |= {id(request): request for request in sent if request.ended and not request.reading}
    watch.errors_until = max((error.at for error in seen.errors), default=watch.errors_until)
    if new := [anomaly for anomaly in new if anomaly.signature not in watch.new]:
        watch.new += [anomaly.signature for anomaly in new]
        finding = page_rules.degraded_by(new)
        step_run.degraded = step_run.degraded or replace(finding, description=scrub(finding.description))
        step_run.notes += [new_on_the_page.evidence(scrub(anomaly.description)) for anomaly in new]


def _keep_notices(attempt: Attempt, page: Page) -> None:
    """Keeps the texts that the action brought, which may fade during the wait though the next step expects them."""
    action, watch = attempt.interactions[-1], attempt.page_watch
    stayed = page.url == action.before.url
    brought = [block for block in page.blocks_new_since(action.before) if stayed or block.announced or block.layer]
    watch.notices = {key: block for key, block in watch.notices.items() if key[0] == action.at}
    watch.notices |= {(action.at, block.raw): block for block in brought}
