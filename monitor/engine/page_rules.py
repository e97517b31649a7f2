"""Rules on the page that a step leaves: its data, its scripts and style sheets, and its errors."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from http import HTTPStatus
from typing import NamedTuple

from monitor.domain import statuses
from monitor.domain.page import Page
from monitor.domain.script import Anomaly, Baseline, ScriptError
from monitor.domain.site import Site
from monitor.domain.text import excerpt, listed, quoted, without_ids
from monitor.domain.traffic import Request
from monitor.domain.url_secrets import without_tokens
from monitor.domain.verdict import ACCEPT, Cause, Finding
from monitor.engine import account_signs, attribution, request_rules, triage
from monitor.engine.attribution import CODE, DATA, PICTURES, OutsideWrite, PageTraffic, is_retry
from monitor.engine.rules import Pending, Rule, hint, veto
from monitor.pilots import notices

LONG_POLL = 10  # seconds after which a request that no run has seen answered is taken for one
_FOR_A_PICTURE = 2  # seconds
_WAIT_FOR = dict.fromkeys(PICTURES, _FOR_A_PICTURE)  # by the kind of request
_FOR_A_BODY = 1.5  # which may never be readable
_FOR_THE_NEXT = 0.12  # seconds from an answer to the request, or the error, that it leads to
_LARGEST_DOT = 12  # pixels; anything larger that keeps moving is a spinner
_MOST_LEFT = 3  # blocks, or controls, on a page that has been replaced
_MOST_NAMED = 3
_FILES = {"script": "script", "stylesheet": "style sheet", "image": "image", "font": "font"}


@dataclass(frozen=True, kw_only=True)
class PageState:
    """What these rules are given. Its requests and errors are those that no earlier step has judged."""

    page: Page
    site: Site
    baseline: Baseline = Baseline()
    sent: PageTraffic = field(default_factory=PageTraffic)
    outside_writes: Sequence[OutsideWrite] = ()
    traffic: Sequence[Request] = ()  # every request, for finding retries
    errors: Sequence[ScriptError] = ()
    fullest: Page = field(default_factory=Page)  # of the step's looks at this document
    opened_at: float = 0  # when the document came; the requests of earlier ones will never be answered
    guest_until: float = 0  # a site may tell a guest "no" inside a 200
    timeout: float = 20

    def signature(self, request: Request) -> str:
        return attribution.signature(request, self.site)

    def has_worked(self, request: Request) -> bool:
        return self.signature(request) in self.baseline.working

    def is_long_poll(self, request: Request) -> bool:
        is_reissued = any(other is request for other in self.sent.reissued)
        return is_reissued or request.kind == "eventsource" or self.signature(request) in self.baseline.long_polls

    @cached_property
    def work_elsewhere(self) -> list[Request]:
        """The outside writes that are taken for an action's work."""
        writes = [write for write in self.outside_writes if write.is_only_write or self.has_worked(write.request)]
        return [write.request for write in writes if not write.failed_unprompted]

    @cached_property
    def foreground(self) -> list[Request]:
        """The requests that the step waits for."""
        return [*self.sent.set_off, *self.work_elsewhere]

    @cached_property
    def open(self) -> list[Request]:
        waiting = [request for request in self.foreground if not request.answered]
        return [request for request in waiting if request.started >= self.opened_at and not self.is_long_poll(request)]


@veto
def data_failed(seen: PageState) -> Finding | Pending | None:
    """A request that the step caused got a 5xx or only errors, or was cut off, and no retry by the page worked."""
    failed = [request for request in seen.sent.set_off if _is_failed_data(request, seen)]
    if not (request := request_rules.not_made_good(failed, seen.traffic)):
        return None
    is_refusal = request.error_inside and not statuses.is_error(request.status)
    return _after_grace(request_rules.refusal(request) if is_refusal else request_rules.outage(request), request, seen)


@veto
def outside_write_failed(seen: PageState) -> Finding | Pending | None:
    """A write to another site or to telemetry failed, and it either used to work or was the action's only write."""
    failed = [request for request in seen.work_elsewhere if request.failed]
    if not (request := request_rules.not_made_good(failed, seen.traffic)):
        return None
    finding = request_rules.refusal(request) if request_rules.is_refused(request) else request_rules.outage(request)
    return _after_grace(finding, request, seen)


@veto
def code_failed(seen: PageState) -> Finding | Pending | None:
    """A JavaScript or CSS file failed to load, and either good runs loaded it or every file of its kind failed."""
    for request in _still_failing(seen, CODE):
        if _file_anomaly(request, seen).signature in seen.baseline.harmless:
            continue
        if request.status == HTTPStatus.TOO_MANY_REQUESTS and seen.has_worked(request):
            return request_rules.outage(request)
        are_all = _have_all_failed(request, seen)
        if are_all or seen.has_worked(request):
            what = _FILES[request.kind]
            lost = f"The page has lost {f'every {what}' if are_all else f'a {what} that it used to load'}"
            finding = Finding(Cause.BROKEN_PAGE, f"{lost}: {_what_happened(request)}.", f"the {what}", request.line)
            return _after_grace(finding, request, seen)
    return None


@veto
def page_crashed(seen: PageState) -> Finding | None:
    """The page's own JavaScript replaced the page with an error, or left it almost empty."""
    page = seen.page
    content = [item for item in (*page.blocks, *page.controls) if not item.region and not item.layer]
    if len(content) > 2 * _MOST_LEFT or any(control.editable for control in page.controls) or is_busy(seen):
        return None
    errors = [error for error in seen.errors if error.at >= seen.opened_at]
    uncaught = [error for error in errors if error.uncaught]
    thrown = [error for error in uncaught if _error_anomaly(error).signature not in seen.baseline.harmless]
    gone = seen.fullest.blocks_new_since(page)
    has_lost_its_text = len(gone) >= _MOST_LEFT and len(gone) > len(page.blocks)
    if not (account_signs.lone_error(page) and (errors or has_lost_its_text)) and not (thrown and has_lost_its_text):
        return None
    shown = triage.glimpse(page)
    why = f" Its script failed with {quoted((thrown or errors)[-1].text)}." if errors else ""
    return Finding(Cause.BROKEN_PAGE, f"The page was replaced by {shown}.{why}", "the page", shown)


@veto
def request_hangs(seen: PageState) -> Pending | None:
    """A request that the step caused got no answer, and either it used to get one or the page is still waiting."""
    for request in seen.open:
        if request.kind not in PICTURES and (seen.has_worked(request) or _says_wait(seen.page)):
            return Pending(_with_advice(triage.no_answer(request, seen.timeout), request, seen))
    return None


RULES: tuple[Rule[PageState], ...] = (data_failed, outside_write_failed, code_failed, page_crashed, request_hangs)


class SeenAnomaly(NamedTuple):
    anomaly: Anomaly
    baseline: Baseline
    is_first_pass: bool  # of its step, which learns what is normal


@hint
def new_on_the_page(seen: SeenAnomaly) -> str | None:
    """The page has a broken file, an uncaught error or a refused request that is not normal for this check."""
    is_normal = seen.anomaly.signature in seen.baseline.harmless or (seen.is_first_pass and seen.anomaly.may_be_normal)
    return None if is_normal else seen.anomaly.description


def is_busy(seen: PageState) -> bool:
    """Whether something may yet go wrong, though it is no failure if nothing more comes."""
    now = seen.page.at
    is_awaited = any(now - request.started < _WAIT_FOR.get(request.kind, LONG_POLL) for request in seen.open)
    answered = [request for request in seen.foreground if request.answered and request.kind not in PICTURES]
    is_fresh = any(now < _taken_in_by(request, seen) for request in answered if not request.is_stream)
    is_opening = now - seen.opened_at < (_FOR_A_PICTURE if seen.page.loading else _FOR_THE_NEXT)
    return is_awaited or is_fresh or is_opening


def anomalies(seen: PageState) -> list[Anomaly]:
    """Lists what went wrong and fails no step, whether it is normal or not."""
    found = [_file_anomaly(request, seen) for request in _still_failing(seen, (*CODE, *PICTURES))]
    failed_outside = [write.request for write in seen.outside_writes if write.request.failed]
    for request in (*_still_failing(seen, DATA), *filter(seen.has_worked, failed_outside)):
        outcome = "errors" if request.error_inside else request.status or "broken"
        is_normal = not _is_server_fault(request, seen)
        found.append(Anomaly(f"{seen.signature(request)} ({outcome})", _what_happened(request), is_normal))
    for request in filter(_is_web_page, seen.sent.set_off):
        if seen.signature(request) in seen.baseline.in_json:
            found.append(Anomaly(f"{seen.signature(request)} (web page)", f"{_what_happened(request)}, not JSON"))
    found += [_error_anomaly(error) for error in seen.errors if error.uncaught and not _is_denial(error)]
    return list({anomaly.signature: anomaly for anomaly in found}.values())


def may_be_retried(seen: PageState) -> bool:
    failed = [request for request in _still_failing(seen, DATA) if not statuses.is_server_error(request.status)]
    failed_at = [request.ended or request.started for request in failed[:_MOST_NAMED]]
    return any(seen.page.at < at + request_rules.RETRY_WITHIN for at in failed_at)


def degraded_by(new: Sequence[Anomaly]) -> Finding:
    named = [anomaly.description for anomaly in new[:_MOST_NAMED]]
    named += [f"{len(new) - _MOST_NAMED} more"] if len(new) > _MOST_NAMED else []
    description = f"Something new is wrong with the page: {listed(named)}. If that is harmless, run {ACCEPT}."
    return Finding(Cause.PAGE_ERRORS, description, "a page like those of good runs", named[0])


def has_failed(request: Request) -> bool:
    """Whether it failed. A file that comes back as a web page has: many sites answer so at any address."""
    return request.failed or (request.kind in _FILES and _is_web_page(request))


def _is_web_page(request: Request) -> bool:
    return request.status == HTTPStatus.OK and request.media == "text/html" and request.size != 0


def _taken_in_by(request: Request, seen: PageState) -> float:
    """Returns when the page will have dealt with the answer. A body that it leaves unread never ends."""
    if request.ended:
        return request.ended + (_FOR_A_BODY if request.reading else _FOR_THE_NEXT)
    return 0 if seen.is_long_poll(request) else request.started + LONG_POLL / 2


def _is_failed_data(request: Request, seen: PageState) -> bool:
    if request.kind not in DATA or request.is_stream or not request.failed:
        return False
    if request.ended and request.ended - request.started > LONG_POLL / 2 and seen.is_long_poll(request):
        return False  # a gateway grew tired of it
    if statuses.is_error(request.status):
        return _is_server_fault(request, seen)
    return request.broken or request.started >= seen.guest_until


def _is_server_fault(request: Request, seen: PageState) -> bool:
    """Whether it got a 5xx, other than a 501 to a read that never worked, which only means a missing feature."""
    is_lacking = request.status == HTTPStatus.NOT_IMPLEMENTED and not request.writes and not seen.has_worked(request)
    return statuses.is_server_error(request.status) and not is_lacking


def _still_failing(seen: PageState, kinds: Sequence[str]) -> list[Request]:
    """Returns the failures that no retry has made good. A stream is left out, since it is opened again."""
    sent = [request for request in (*seen.sent.set_off, *seen.sent.background) if request.kind in kinds]
    failed = [request for request in sent if has_failed(request) and not request.is_stream]
    worked = [request for request in seen.traffic if request.answered and not has_failed(request)] if failed else []
    return [request for request in failed if not any(is_retry(other, request) for other in worked)]


def _have_all_failed(request: Request, seen: PageState) -> bool:
    """Whether all the site's files of this kind failed on this request's page."""
    pages = [other.started for other in seen.traffic if other.top]
    start = max((at for at in pages if at <= request.started), default=0)
    end = min((at for at in pages if at > request.started), default=float("inf"))
    alike = [other for other in seen.traffic if other.kind == request.kind and start <= other.started < end]
    own = [other for other in alike if attribution.is_of_site(other.origin, seen.site)]
    return all(has_failed(other) for other in own if other.status not in (301, 302, 307, 308))


def _file_anomaly(request: Request, seen: PageState) -> Anomaly:
    """Names a missing file. One chunk of many keeps its own name, so that it does not cover all the others."""
    is_one_of_many = request.kind in CODE and seen.has_worked(request)
    signature = without_tokens(request.line) if is_one_of_many else seen.signature(request)
    description = f"{_what_happened(request)} ({_FILES[request.kind]})"
    return Anomaly(f"{signature} (missing)", description, not statuses.is_server_error(request.status))


def _is_denial(error: ScriptError) -> bool:
    """Whether the monitor's browser denied the page something, such as sound, the clipboard or a passkey."""
    return error.text.startswith("NotAllowedError")


def _error_anomaly(error: ScriptError) -> Anomaly:
    """Names an error without its short variable names, which a minifier changes in each build."""
    text = error.text.partition("\n")[0]
    general = re.sub(r"(?<![\w$])[\w$]{1,2}(?=\.[\w$]| is )", "x", without_ids(re.sub(r"https?://\S+", "URL", text)))
    return Anomaly(excerpt(general), f"its script threw {quoted(text)}")


def _what_happened(request: Request) -> str:
    if statuses.is_error(request.status):
        return f"{request.line} answered {request.status}"
    if request.broken:
        return f"{request.line} failed with {request.error or 'no answer'}"
    return f"{request.line} answered with {'nothing but errors' if request.error_inside else 'a web page'}"


def _says_wait(page: Page) -> bool:
    signs = [sign for sign in page.signs if sign.in_view]
    spins = any(sign.kind == "busy" or sign.box.right - sign.box.left > _LARGEST_DOT for sign in signs)
    texts = [block.text for block in page.blocks if block.in_view and not block.in_control and not block.region]
    return spins or any(map(notices.is_progress, texts))


def _after_grace(finding: Finding, request: Request, seen: PageState) -> Finding | Pending:
    return request_rules.after_grace(_with_advice(finding, request, seen), request, seen.traffic, seen.page)


def _with_advice(finding: Finding, request: Request, seen: PageState) -> Finding:
    where = "" if seen.site.is_home(request.origin) else f" That is at {request.origin}."
    line = f"ignore_requests: [{json.dumps(attribution.pattern_for(request, seen.site), ensure_ascii=False)}]"
    advice = f"If customers do not need it, add `{line}` to the profile."
    return replace(finding, description=f"{finding.description}{where} {advice}")
