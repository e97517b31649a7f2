"""Reads and sets a tab's cookies and storage."""

import contextlib
from collections.abc import Iterable, Iterator

from monitor.browser.bidi import CommandFailed, Json
from monitor.browser.frames import page_script
from monitor.browser.tab import Tab
from monitor.domain.page import Page
from monitor.domain.session import Cookie, Storage

_MAX_STORAGE = 5_000_000  # characters


def cookies_of(tab: Tab) -> list[Cookie]:
    found = tab.connection.call("storage.getCookies", partition=_partition(tab))["cookies"]
    return [
        Cookie(
            name=cookie["name"],
            value=cookie["value"]["value"],
            domain=cookie["domain"],
            path=cookie["path"],
            secure=cookie["secure"],
            http_only=cookie["httpOnly"],
            # Where the site has not said, the browser tells us `none`, which it would refuse to be told.
            same_site=cookie["sameSite"] if cookie["sameSite"] in ("strict", "lax") or cookie["secure"] else None,
            expiry=cookie.get("expiry"),
        )
        for cookie in found
    ]


def set_cookies(tab: Tab, cookies: Iterable[Cookie], user: str | None = None) -> None:
    for cookie in cookies:
        given = {"value": {"type": "string", "value": cookie.value}, "httpOnly": cookie.http_only}
        given |= {"sameSite": cookie.same_site} if cookie.same_site in ("strict", "lax", "none") else {}
        given |= cookie.model_dump(include={"name", "domain", "path", "secure", "expiry"}, exclude_none=True)
        with contextlib.suppress(CommandFailed):  # it would have refused this one from the site too
            tab.connection.call("storage.setCookie", cookie=given, partition=_partition(tab, user))


def delete_cookies(tab: Tab, cookies: Iterable[Cookie]) -> None:
    for cookie in cookies:
        which = cookie.model_dump(include={"name", "domain", "path"})
        tab.connection.call("storage.deleteCookies", filter=which, partition=_partition(tab))


def storage_of(tab: Tab) -> Storage | None:
    """Returns the storage of the page that is showing, or None if it has none, or too much."""
    with contextlib.suppress(CommandFailed):
        reply = tab.connection.call(
            "script.callFunction",
            tab.time_limit(),
            functionDeclaration=f"() => {{\n{page_script('storage')}\nreturn read(); }}",
            target={"context": tab.window, "sandbox": "synthmon"},
            awaitPromise=True,
        )
        if reply["type"] == "success" and len(text := reply["result"]["value"]) <= _MAX_STORAGE:
            with contextlib.suppress(ValueError):  # half of a surrogate pair
                return Storage.model_validate_json(text)
    return None


@contextlib.contextmanager
def restoring(tab: Tab, storage: Storage | None) -> Iterator[None]:
    """Gives the storage to the first page of its origin that opens meanwhile."""
    if not storage:
        yield
        return
    added = _restore(tab, storage, tab.user)
    try:
        yield
    finally:
        tab.connection.post("script.removePreloadScript", script=added["script"])


def look_with_session(tab: Tab, url: str) -> Page | None:
    """Opens the address in a window that has a copy of the tab's cookies and storage, and in which nothing is sent."""
    cookies, storage, added = cookies_of(tab), storage_of(tab), list[Json]()

    def prepare(user: str) -> None:
        set_cookies(tab, cookies, user)
        read_only = page_script("read_only")
        added.append(tab.connection.call("script.addPreloadScript", functionDeclaration=read_only, userContexts=[user]))
        if storage:
            added.append(_restore(tab, storage, user))

    try:
        return tab.look_in_copy(url, prepare)
    finally:
        for script in added:
            tab.connection.post("script.removePreloadScript", script=script["script"])


def _restore(tab: Tab, storage: Storage, user: str) -> Json:
    function = f"() => {{\n{page_script('storage')}\nrestore({storage.model_dump_json()}); }}"
    return tab.connection.call(
        "script.addPreloadScript", functionDeclaration=function, userContexts=[user], sandbox="synthmon"
    )


def _partition(tab: Tab, user: str | None = None) -> Json:
    return {"type": "storageKey", "userContext": user or tab.user}
