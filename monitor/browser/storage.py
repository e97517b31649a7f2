"""Reads and sets a tab's cookies and storage."""

import contextlib
from collections.abc import Iterable, Iterator

from monitor.browser.devtools import BROWSER, CommandFailed, Json
from monitor.browser.frames import page_script
from monitor.browser.tab import Tab
from monitor.browser.targets import SANDBOX, BrowserContext
from monitor.browser.window import CleanWindow
from monitor.domain.page import Page
from monitor.domain.session import Cookie, Storage

_MAX_STORAGE = 5_000_000  # characters
_LONG_AGO = 1  # in Unix time; the browser drops a cookie that has expired
_ADD_SCRIPT = "Page.addScriptToEvaluateOnNewDocument"


def cookies_of(tab: Tab) -> list[Cookie]:
    return [
        Cookie(
            name=cookie["name"],
            value=cookie["value"],
            domain=cookie["domain"],
            path=cookie["path"],
            secure=cookie["secure"],
            http_only=cookie["httpOnly"],
            same_site=cookie.get("sameSite", "").lower() or None,
            expiry=None if cookie["session"] else round(cookie["expires"]),
        )
        for cookie in _jar(tab)
    ]


def set_cookies(tab: Tab, cookies: Iterable[Cookie], context: BrowserContext | None = None) -> None:
    for cookie in cookies:
        given = cookie.model_dump(include={"name", "value", "domain", "path", "secure"}) | {
            "httpOnly": cookie.http_only
        }
        given |= {"sameSite": cookie.same_site.title()} if cookie.same_site in ("strict", "lax", "none") else {}
        given |= {"expires": cookie.expiry} if cookie.expiry else {}
        with contextlib.suppress(CommandFailed):  # it would have refused this one from the site too
            _put(context or tab.context, [given])


def delete_cookies(tab: Tab, cookies: Iterable[Cookie]) -> None:
    going = {(cookie.name, cookie.domain, cookie.path) for cookie in cookies}
    found = [cookie for cookie in _jar(tab) if (cookie["name"], cookie["domain"], cookie["path"]) in going]
    _put(tab.context, [cookie | {"expires": _LONG_AGO} for cookie in found])


def storage_of(tab: Tab) -> Storage | None:
    """Returns the storage of the page that is showing, or None if it has none, or too much."""
    with contextlib.suppress(CommandFailed):
        text = tab.scripts.evaluate(tab.window, tab.window.id, _with_storage_script("read()"))
        if text and len(text) <= _MAX_STORAGE:
            with contextlib.suppress(ValueError):  # half of a surrogate pair
                return Storage.model_validate_json(text)
    return None


@contextlib.contextmanager
def restoring(tab: Tab, storage: Storage | None) -> Iterator[None]:
    """Gives the storage to the first page of its origin that opens meanwhile."""
    if not storage:
        yield
        return
    session = tab.window.session
    added = tab.connection.call(session, _ADD_SCRIPT, **_restoring(storage))
    try:
        yield
    finally:
        tab.connection.post(session, "Page.removeScriptToEvaluateOnNewDocument", **added)


def look_with_session(tab: Tab, url: str) -> Page | None:
    """Opens the address in a window that has a copy of the tab's cookies and storage, and in which nothing is sent."""
    cookies, storage = cookies_of(tab), storage_of(tab)

    def prepare(window: CleanWindow) -> None:
        set_cookies(tab, cookies, window.context)
        read_only = f"({page_script('read_only')})()"
        window.context.scripts.append(read_only)  # for the frames and pop-ups that are yet to come
        window.command(_ADD_SCRIPT, source=read_only)
        if storage:
            window.command(_ADD_SCRIPT, **_restoring(storage))

    return tab.look_in_copy(url, prepare)


def _restoring(storage: Storage) -> Json:
    return {"source": _with_storage_script(f"restore({storage.model_dump_json()})"), "worldName": SANDBOX}


def _with_storage_script(call: str) -> str:
    return f"(() => {{\n{page_script('storage')}\nreturn {call}; }})()"


def _jar(tab: Tab) -> list[Json]:
    return list(tab.connection.call(BROWSER, "Storage.getCookies", browserContextId=tab.context.id)["cookies"])


def _put(context: BrowserContext, cookies: list[Json]) -> None:
    context.connection.call(BROWSER, "Storage.setCookies", cookies=cookies, browserContextId=context.id)
