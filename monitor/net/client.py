"""Makes requests with no browser: follows their redirects, and decides who gets each header, cookie and secret.

Redirects are followed here and not by the library, because each hop must be checked before a secret is sent to it.
"""

import contextlib
import http.cookiejar
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import httpx2 as httpx

from monitor.domain import awake
from monitor.domain.awake import OwnLoad
from monitor.domain.result import Timings
from monitor.domain.session import Cookie
from monitor.domain.site import Site, is_loopback, origin_of, with_cookies
from monitor.domain.statuses import retry_after
from monitor.domain.traffic import Request, Transcripts
from monitor.domain.transcript import Headers, Transcript
from monitor.domain.vault import Vault
from monitor.net.reach import NoAnswer

if TYPE_CHECKING:
    from monitor.net.connection import Connection


_LOCAL = ".local"  # what the library puts after a host's name that has no dot


class Jar:
    def __init__(self, home: str) -> None:
        # As in the browser, a cookie with no domain is for its own host only, and loopback counts as secure.
        self._policy = http.cookiejar.DefaultCookiePolicy(
            strict_ns_domain=http.cookiejar.DefaultCookiePolicy.DomainStrictNonDomain,
            secure_protocols=("https", "http") if is_loopback(home) else ("https",),
        )
        self._jar = http.cookiejar.CookieJar(self._policy)
        self._renamed: dict[str, str] = {}  # the hosts with no dot, by the library's name for each

    def add_to(self, request: httpx.Request) -> None:
        httpx.Cookies(self._jar).set_cookie_header(request)

    def take_from(self, response: httpx.Response) -> None:
        host = response.url.raw_host.decode()
        if "." not in host:
            self._note_host(f"[{host}]" if ":" in host else host)
            response = _without_own_domain(response, host)
        httpx.Cookies(self._jar).extract_cookies(response)

    def replace(self, cookies: Iterable[Cookie]) -> None:
        self._jar.clear()
        for cookie in cookies:
            self._note_host(cookie.domain)
            self._jar.set_cookie(_for_the_library(cookie))

    def cookies(self) -> list[Cookie]:
        return [_from_the_library(cookie, self._renamed.get(cookie.domain, cookie.domain)) for cookie in self._jar]

    def _note_host(self, host: str) -> None:
        if "." not in host:
            self._renamed[host + _LOCAL] = host


def _without_own_domain(response: httpx.Response, host: str) -> httpx.Response:
    """Drops a `Domain` that names a host with no dot, as the browser does, or the library would never send it."""
    domain = re.compile(rb";\s*domain\s*=\s*\.?%b\s*(?=;|$)" % re.escape(host.encode()), re.IGNORECASE)
    cookies = [(name, domain.sub(b"", value)) for name, value in response.headers.raw if name.lower() == b"set-cookie"]
    return httpx.Response(response.status_code, headers=cookies, request=response.request)


def _for_the_library(cookie: Cookie) -> http.cookiejar.Cookie:
    is_wide = cookie.domain.startswith(".")
    rest = {"samesite": cookie.same_site or ""} | ({"httponly": ""} if cookie.http_only else {})
    return http.cookiejar.Cookie(
        version=0,
        name=cookie.name,
        value=cookie.value,
        port=None,
        port_specified=False,
        domain=cookie.domain if "." in cookie.domain else cookie.domain + _LOCAL,
        domain_specified=is_wide,
        domain_initial_dot=is_wide,
        path=cookie.path,
        path_specified=True,
        secure=cookie.secure,
        expires=cookie.expiry,
        discard=cookie.expiry is None,
        comment=None,
        comment_url=None,
        rest=rest,
    )


def _from_the_library(cookie: http.cookiejar.Cookie, domain: str) -> Cookie:
    rest = {name.lower(): value for name, value in vars(cookie)["_rest"].items()}  # its lookup minds the letter case
    return Cookie(
        name=cookie.name,
        value=cookie.value or "",
        domain=domain,
        path=cookie.path,
        secure=cookie.secure,
        http_only="httponly" in rest,
        same_site=(rest.get("samesite") or "").lower() or None,
        expiry=cookie.expires,
    )


MAX_BODY = 10_000_000  # bytes, once unpacked
_MAX_REDIRECTS = 10
_ANSWER_WITHIN = 5  # seconds, for an address that is asked only whether it is there
_KEEPS_ITS_METHOD = (307, 308)
_USUAL_HEADERS = {"Accept": "*/*", "Accept-Encoding": "gzip", "User-Agent": "synthmon"}


class TooLarge(Exception):
    """The answer's body is past the limit."""


class Untrusted(Exception):
    """A redirect would have sent a secret to the origin that this names."""


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    """A request to send, with its secrets filled in."""

    method: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    media: str | None = None  # of the body
    has_secret_body: bool = False
    follows_redirects: bool = True


def connection_class() -> type["Connection"]:
    """Imports the class only now: that takes a tenth of a second, and most runs in a browser never need it."""
    from monitor.net.connection import Connection

    return Connection


class Client:
    def __init__(self, site: Site, vault: Vault, traceparent: Callable[[], str | None]) -> None:
        self._site, self._vault, self._traceparent = site, vault, traceparent
        self.jar = Jar(site.url)
        self.requests: list[Request] = []  # each redirect has its own
        self.timings = Timings()  # of the last of those
        self._latest = 0
        self._transcripts = Transcripts()
        self._connection: Connection | None = None

    @property
    def latest(self) -> Request:
        """Returns the latest request as it was asked for, before any redirect."""
        return self.requests[self._latest]

    @property
    def latest_hops(self) -> list[Request]:
        return self.requests[self._latest :]

    def body_of(self, response: httpx.Response) -> Iterator[bytes]:
        """Yields the latest answer's body as it arrives, and keeps it in the transcript. Raises TooLarge."""
        transcript = self.requests[-1].transcript
        return transcript.receiving(chunks_of(response)) if transcript else chunks_of(response)

    @contextlib.contextmanager
    def open(self, outgoing: Outgoing, limit: float) -> Iterator[httpx.Response]:
        """Sends a request and yields the last answer, with its body unread. Raises NoAnswer and Untrusted."""
        deadline, first_origin = awake.now() + limit, origin_of(outgoing.url)
        self._latest = len(self.requests)
        for _ in range(_MAX_REDIRECTS + 1):
            with self._hop(outgoing, first_origin, deadline - awake.now()) as response:
                if not (outgoing.follows_redirects and response.has_redirect_location):
                    yield response
                    return
            outgoing = self._redirected(outgoing, response)
        raise NoAnswer("ERR_TOO_MANY_REDIRECTS", "it redirects in a loop")

    @contextlib.contextmanager
    def recorded(self, method: str, url: str) -> Iterator[Request]:
        shown = self._vault.scrub(url)
        record = Request(method=method, url=shown, origin=origin_of(url), started=awake.now(), kind="request")
        self.requests.append(record)
        self.timings, before = Timings(), OwnLoad.now()
        try:
            yield record
        except NoAnswer as error:
            record.error = error.code
            raise
        finally:
            record.ended, load = awake.now(), before.since()
            ours = load.working + load.queued + (self.timings.dns_ms or 0) / 1000  # the resolver is ours too
            record.waited = max(record.ended - record.started - ours, 0)

    def connect(self, url: httpx.URL, limit: float, timings: Timings) -> "Connection":
        self._connection = connection_class()(self._site, url, limit, timings)
        return self._connection

    def cut(self) -> None:
        """Ends the request under way. Safe from any thread."""
        if self._connection:
            self._connection.cut()

    def answer_of(self, url: str) -> int | str:
        """Returns the status that a bare request gets there, or else the error."""
        request = httpx.Request("GET", url, headers=_USUAL_HEADERS)
        try:
            with self.connect(request.url, _ANSWER_WITHIN, Timings()).send(request) as response:
                return response.status_code
        except NoAnswer as error:
            return error.code

    @contextlib.contextmanager
    def _hop(self, outgoing: Outgoing, first_origin: str, limit: float) -> Iterator[httpx.Response]:
        request = self._request(outgoing, first_origin)
        transcript = Transcript(outgoing.url, _as_written(request.headers), outgoing.body)
        with self.recorded(outgoing.method, outgoing.url) as record:
            self._transcripts.give(record, transcript)
            with self.connect(request.url, limit, self.timings).send(request) as response:
                record.status, record.retry_after = response.status_code, retry_after(response.headers)
                transcript.headers = _as_written(response.headers)
                if self._site.trusts(record.origin):
                    self.jar.take_from(response)
                    self._vault.hide_session(token for cookie in self.jar.cookies() for token in cookie.tokens())
                yield response

    def _request(self, outgoing: Outgoing, first_origin: str) -> httpx.Request:
        site, origin = self._site, origin_of(outgoing.url)
        headers = httpx.Headers(_USUAL_HEADERS | ({"Content-Type": outgoing.media} if outgoing.media else {}))
        if site.basic_auth and site.is_home(origin):
            headers["Authorization"] = f"Basic {b64encode(':'.join(site.basic_auth).encode()).decode()}"
        headers.update(site.headers_for(origin, self._traceparent()))
        added_cookies = headers.pop("Cookie", "")  # the jar adds none to a request that has some
        if origin == first_origin or site.trusts(origin):
            headers.update(outgoing.headers)
        request = httpx.Request(outgoing.method, outgoing.url, headers=headers, content=outgoing.body)
        if site.trusts(origin):  # a cookie alone would go to any port of its host
            self.jar.add_to(request)
        if added_cookies:
            request.headers["Cookie"] = with_cookies(request.headers.get("Cookie", ""), added_cookies)
        return request

    def _redirected(self, outgoing: Outgoing, response: httpx.Response) -> Outgoing:
        try:
            url = response.url.join(response.headers["Location"])
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not (origin := origin_of(str(url))):
            raise NoAnswer("ERR_UNSAFE_REDIRECT", "it redirects to something that is not a web address")
        outgoing = replace(outgoing, url=str(url))
        keeps_method = response.status_code in _KEEPS_ITS_METHOD or outgoing.method == "HEAD"
        if not keeps_method and (outgoing.method == "POST" or response.status_code == httpx.codes.SEE_OTHER):
            outgoing = replace(outgoing, method="GET", body=None, media=None, has_secret_body=False)
        address = url.raw_path.decode()
        if not self._site.trusts(origin) and (outgoing.has_secret_body or self._vault.scrub(address) != address):
            raise Untrusted(origin)
        return outgoing


def _as_written(headers: httpx.Headers) -> Headers:
    return [(name.decode(headers.encoding), value.decode(headers.encoding)) for name, value in headers.raw]


def chunks_of(response: httpx.Response) -> Iterator[bytes]:
    """Yields the body as it arrives. Raises TooLarge."""
    stated, room = response.headers.get("Content-Length", ""), MAX_BODY
    if stated.isdecimal() and int(stated) > room and response.request.method != "HEAD":
        raise TooLarge
    for chunk in response.iter_bytes():
        if (room := room - len(chunk)) < 0:
            raise TooLarge
        yield chunk
