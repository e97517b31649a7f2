"""Screenshots with secrets masked, and HTML that is safe to keep."""

import base64
import contextlib
import re

from monitor.browser import masks
from monitor.browser.errors import CommandFailed
from monitor.browser.masks import NotMasked
from monitor.browser.tab import Tab
from monitor.domain import awake
from monitor.domain.page import Control

_JUST_NOW = 0.03  # seconds
_TRIES = 3
_KEPT_ATTRIBUTES = re.compile(
    r"id|class|name|type|role|href|for|title|alt|placeholder|disabled|hidden|checked|aria-.*"
    r"|download|data-(turbo-)?(method|confirm)|hx-(post|put|patch|delete|confirm)"  # what else a link does
)
_WORDED_ATTRIBUTES = ("title", "alt", "placeholder", "aria-label")
_UNREAD_TAGS = ["script", "style", "noscript", "link", "meta", "path", "object", "embed"]


def screenshot(tab: Tab) -> bytes | None:
    """A PNG of the window, or None if a secret could be in it unmasked."""
    with contextlib.suppress(NotMasked):
        return masked_screenshot(tab)
    return None


def masked_screenshot(tab: Tab) -> bytes:
    """Raises NotMasked, which says why there can be none."""
    page = tab.latest if awake.now() - tab.latest.at < _JUST_NOW else tab.look()
    secret: set[int] = set()
    for _ in range(_TRIES):
        png = None
        if page.url:  # it has none between two documents
            with contextlib.suppress(CommandFailed):
                png = _try_screenshot(tab, secret)
        page = tab.look()  # also tells the caller whether a control has moved
        if png:
            return png
    raise NotMasked("the page kept changing, so a secret could have shown")


def _try_screenshot(tab: Tab, secret: set[int]) -> bytes | None:
    """None if more had to be masked than was. That is added to `secret`, for the next try."""
    reader = masks.Reader(tab)
    secret |= reader.secret_nodes(thorough=False)
    with masks.masked(tab, secret):
        shot = tab.connection.call("browsingContext.captureScreenshot", tab.patience(), context=reader.window)
        missed = reader.secret_nodes(thorough=True) - secret
    secret |= missed
    return None if missed else base64.b64decode(shot["data"])


def html(tab: Tab, control: Control | None = None) -> str:
    """One control's HTML or every frame's, without scripts, styles, values or secrets."""
    frames = [tab.snapshots.frame_of(control)] if control else tab.snapshots.shown
    parts = []
    for frame in frames:
        with contextlib.suppress(CommandFailed):
            parts.append(_cleaned(tab, tab.scripts.call(frame, "html", frame.local(control.node) if control else 0)))
    return "\n\n".join(parts)


def _cleaned(tab: Tab, markup: str) -> str:
    from bs4 import BeautifulSoup, Comment  # a run that passes seldom needs it

    soup = BeautifulSoup(markup, "html.parser")
    for unread in [*soup.find_all(_UNREAD_TAGS), *soup.find_all(string=lambda text: isinstance(text, Comment))]:
        unread.extract()
    for tag in soup.find_all(True):
        tag.attrs = {name: value for name, value in tag.attrs.items() if _KEPT_ATTRIBUTES.fullmatch(name)}
    # A secret may be split across elements: within a word, as highlighters do, or with a cell for each group.
    texts = soup.find_all(string=True)
    for text, scrubbed in zip(texts, tab.scrub.pieces(tab.scrub.pieces([*map(str, texts)], "")), strict=True):
        if scrubbed != text:
            text.replace_with(scrubbed)
    for name in _WORDED_ATTRIBUTES:
        tags = soup.select(f"[{name}]")
        for tag, scrubbed in zip(tags, tab.scrub.pieces([str(tag[name]) for tag in tags]), strict=True):
            tag[name] = scrubbed
    return tab.scrub(str(soup))
