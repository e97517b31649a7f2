"""The cookies of an attempt's requests, in a form that the browser can take and give."""

import http.cookiejar
import re
from collections.abc import Iterable

import httpx2 as httpx

from monitor.domain.session import Cookie
from monitor.domain.site import is_loopback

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
    """The browser ignores a `Domain` that names a host with no dot. The library would never send such a cookie."""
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
