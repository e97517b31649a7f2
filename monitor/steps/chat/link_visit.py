"""Following one link of a reply, without leaving the site, changing the chat's page or acting on the account."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from http import HTTPStatus
from itertools import islice
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import httpx2 as httpx
from rapidfuzz import fuzz
from w3lib.encoding import html_to_unicode

from monitor.browser import storage
from monitor.domain import statuses
from monitor.domain.placeholders import fresh_code, names_in
from monitor.domain.site import origin_of
from monitor.domain.text import excerpt, quoted, seconds, words
from monitor.domain.verdict import Cause, StepFailed
from monitor.engine.account_signs import asks_to_sign_in
from monitor.engine.step_run import StepRun
from monitor.net.client import Client, Outgoing
from monitor.net.reach import NoAnswer
from monitor.net.responses import read_markup
from monitor.pilots import notices
from monitor.pilots.meaning import concepts
from monitor.steps.chat.link_safety import Caution, caution_for
from monitor.steps.request.sending import time_allowed, unanswered

_AS_A_BROWSER = {"Accept": "text/html,*/*;q=0.8"}  # some servers give an app's page only to those who ask for HTML
_MOST_REDIRECTS = 10
_MOST_READ = 1_000_000  # bytes of a page
_DENIED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_GONE = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_SAME_PAGE = 95  # per cent
_SHELL_WORDS = 5  # at most, on a page that its scripts have yet to draw
_COMPARED = 5000  # characters
_HEADLINE = 80  # characters


@dataclass(frozen=True, kw_only=True)
class Visit:
    """Where a link led. With neither a fault nor a doubt, it is alive."""

    shown: str  # its address, without the query
    label: str = ""
    fault: str | None = None  # each of these goes on from the link's name, as in "answered 404"
    doubt: str | None = None
    cause: Cause | None = None


@dataclass(frozen=True)
class _Landing:
    url: str
    text: str = ""  # of a page, with its title first
    is_shell: bool = False
    asks_to_sign_in: bool = False


class _Stopped(Exception):
    def __init__(self, *, fault: str | None = None, doubt: str | None = None, cause: Cause | None = None) -> None:
        self.fault, self.doubt, self.cause = fault, doubt, cause


def without_anchor(url: str) -> str:
    """Drops the fragment, unless it is the route of a single-page app."""
    address, fragment = urldefrag(url)
    return url if fragment.startswith(("/", "!")) else address


class Visitor:
    def __init__(self, step_run: StepRun) -> None:
        self._step_run, self._attempt, self._site = step_run, step_run.attempt, step_run.attempt.site
        self._has_page = step_run.step.needs_browser

    def visit(self, url: str, label: str) -> Visit:
        parts = urlsplit(url)
        place = ("" if self._site.is_home(origin_of(url)) else origin_of(url)) + (parts.path or "/")
        visit = Visit(
            shown=excerpt(place + (f"#{parts.fragment.partition('?')[0]}" if parts.fragment else "")), label=label
        )
        try:
            self._check(url, label)
        except _Stopped as stop:
            return replace(visit, fault=stop.fault, doubt=stop.doubt, cause=stop.cause)
        return visit

    def _check(self, url: str, label: str) -> None:
        """Raises _Stopped unless the link is alive. Many sites answer any address, so a status is not enough."""
        landing = self._open(url, label)
        has_moved = _place(landing.url) != _place(url) and _place(url)[1:] != ("", "")
        if has_moved and (landing.asks_to_sign_in or "sign_in" in concepts(urlsplit(landing.url).path)):
            raise _Stopped(doubt="asks for a sign-in")
        lines = [line for line in landing.text.splitlines() if len(line) <= _HEADLINE]
        complaint = next(filter(notices.is_missing_page, lines), None)
        if not (complaint or has_moved) or _place(url)[1:] == ("", ""):
            return
        made_up = f"{url.partition('?')[0].rstrip('/').rpartition('/')[0]}/{fresh_code()}"
        try:
            nowhere = self._open(made_up, "")
        except _Stopped:  # so this site does tell a page from none
            return
        if has_moved and _place(nowhere.url) == _place(landing.url):
            leads = f"leads to {excerpt(urlsplit(landing.url).path or '/')}, as any made-up address does"
            raise (
                _Stopped(fault=leads) if self._is_as_a_customer(url, label) else _Stopped(doubt=f"{leads} for a guest")
            )
        if complaint and fuzz.ratio(_without_name(landing, url), _without_name(nowhere, made_up)) >= _SAME_PAGE:
            raise _Stopped(fault=f"shows {quoted(complaint)}, as any made-up address does")

    def _is_as_a_customer(self, url: str, label: str) -> bool:
        """Whether it is asked for with the session that a customer would have, so that a refusal shows it dead."""
        return self._has_page and self._site.is_home(origin_of(url)) and caution_for(url, label) == Caution.NONE

    def _open(self, url: str, label: str) -> _Landing:
        landing, caution = self._fetch(url, label)
        if not landing.is_shell:
            return landing
        if not self._has_page or caution != Caution.NONE:
            raise _Stopped(doubt="answered with a page that only a signed-in browser can draw")
        page = storage.look_with_session(self._attempt.tab, landing.url)
        if not page:
            raise _Stopped(doubt="answered with a page that was not drawn in time")
        # An app that cannot send anything may take us for a guest, and send us from every address to its front page.
        asks = asks_to_sign_in(page) and not asks_to_sign_in(self._step_run.page)
        return _Landing(page.url, f"{page.title}\n{page.text}", asks_to_sign_in=asks)

    def _fetch(self, url: str, label: str) -> tuple[_Landing, Caution]:
        """Follows redirects itself, since each one has to be on the site, and harmless."""
        for _ in range(_MOST_REDIRECTS):
            caution = caution_for(url, label)
            if caution == Caution.NEVER:
                raise _Stopped(doubt="was not followed, since it may act on the account")
            if names_in(url) or urlsplit(url).username:
                raise _Stopped(doubt="was not followed, since its address holds a secret")
            if not self._site.trusts(origin_of(url)):
                raise _Stopped(doubt=f"leads on to {origin_of(url) or 'no web page'}, which is not in allowed_origins")
            answer = self._request(url, label)
            if isinstance(answer, _Landing):
                return answer, caution
            url = answer
        raise _Stopped(fault="redirects in a loop")

    def _request(self, url: str, label: str) -> _Landing | str:
        """Returns what is at the address, or where it redirects to."""
        limit, (address, route) = time_allowed(self._step_run.timeout, self._attempt), urldefrag(url)
        outgoing = Outgoing(method="GET", url=address, headers=_AS_A_BROWSER, follows_redirects=False)
        try:
            with self._client(caution_for(url, label)) as client, client.open(outgoing, limit) as response:
                status = response.status_code
                if response.has_redirect_location:
                    return without_anchor(urljoin(url, response.headers["Location"]) + (f"#{route}" if route else ""))
                is_denied = status in _DENIED and self._is_as_a_customer(url, label)
                if status in _GONE or statuses.is_server_error(status) or is_denied:
                    raise _Stopped(fault=f"answered {status}")
                if statuses.is_error(status):
                    raise _Stopped(doubt=f"answered {status}, which a customer's browser may not get")
                return self._read(url, response)
        except (ValueError, httpx.InvalidURL):
            raise _Stopped(fault="leads to something that is no web address") from None
        except NoAnswer as error:
            finding = unanswered(error, client.requests[-1], limit, self._attempt)
            if finding.cause == Cause.PROXY_FAILED:
                raise StepFailed(finding) from None
            if finding.cause == Cause.TIMEOUT:
                raise _Stopped(fault=f"got no answer in {seconds(limit)}", cause=Cause.TIMEOUT) from None
            raise _Stopped(fault=f"got no answer: {finding.seen}") from None

    @contextlib.contextmanager
    def _client(self, caution: Caution) -> Iterator[Client]:
        """Lends it the browser's cookies, unless it is a guest. An answer may renew them, and not remove them."""
        attempt = self._attempt
        if caution == Caution.AS_A_GUEST:
            yield Client(replace(self._site, headers={}, basic_auth=None), attempt.vault, lambda: None)
            return
        jar = attempt.client.jar
        if attempt.has_browser:
            jar.replace(storage.cookies_of(attempt.tab))
        lent = jar.cookies()
        try:
            yield attempt.client
        finally:
            renewed = [cookie for cookie in jar.cookies() if cookie not in lent and cookie.value]
            jar.replace([*lent, *renewed])
            if attempt.has_browser:
                storage.set_cookies(attempt.tab, renewed)

    def _read(self, url: str, response: httpx.Response) -> _Landing:
        if "html" not in (media := response.headers.get("Content-Type", "")).lower():
            return _Landing(url)
        _, markup = html_to_unicode(media, b"".join(islice(response.iter_bytes(_MOST_READ), 1)))
        page = read_markup(markup)
        is_shell = "<script" in markup.lower() and len(page.text.split()) <= _SHELL_WORDS
        text = self._attempt.vault.scrub(f"{page.title}\n{page.text}")
        return _Landing(url, text, is_shell, page.asks_for_password)


def _place(url: str) -> tuple[str, str, str]:
    parts = urlsplit(without_anchor(url))
    return parts.netloc, unquote(parts.path).strip("/"), parts.fragment.partition("?")[0].strip("/!")


def _without_name(landing: _Landing, url: str) -> str:
    """Returns a page's words without the last part of its address, which an error page may quote."""
    name = words(url.partition("?")[0].rstrip("/").rpartition("/")[2])
    return re.sub(rf"\b{re.escape(name)}\b", "", words(landing.text))[:_COMPARED]
