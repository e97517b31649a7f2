"""The cookies of an attempt's requests, in a form that the browser can take and give."""

import http.cookiejar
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

    def add_to(self, request: httpx.Request) -> None:
        httpx.Cookies(self._jar).set_cookie_header(request)

    def take_from(self, response: httpx.Response) -> None:
        httpx.Cookies(self._jar).extract_cookies(response)

    def replace(self, cookies: Iterable[Cookie]) -> None:
        self._jar.clear()
        for cookie in cookies:
            self._jar.set_cookie(_for_the_library(cookie))

    def cookies(self) -> list[Cookie]:
        return [_from_the_library(cookie) for cookie in self._jar]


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


def _from_the_library(cookie: http.cookiejar.Cookie) -> Cookie:
    rest = {name.lower(): value for name, value in vars(cookie)["_rest"].items()}  # its lookup minds the letter case
    return Cookie(
        name=cookie.name,
        value=cookie.value or "",
        domain="localhost" if cookie.domain.lstrip(".") == f"localhost{_LOCAL}" else cookie.domain,
        path=cookie.path,
        secure=cookie.secure,
        http_only="httponly" in rest,
        same_site=(rest.get("samesite") or "").lower() or None,
        expiry=cookie.expires,
    )
