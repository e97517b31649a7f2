"""Screenshots with secrets masked, and HTML that is safe to keep."""

import base64
import contextlib
import re
import time

from monitor.browser.errors import CommandFailed
from monitor.browser.frames import Frame
from monitor.browser.tab import Tab
from monitor.domain.page import Control, Page

_JUST_NOW = 0.03  # seconds
_KEPT_ATTRIBUTES = re.compile(
    r"id|class|name|type|role|href|for|title|alt|placeholder|disabled|hidden|checked|aria-.*"
    r"|download|data-(turbo-)?(method|confirm)|hx-(post|put|patch|delete|confirm)"  # what else a link does
)
_UNREAD_TAGS = ["script", "style", "noscript", "link", "meta", "path", "object", "embed"]


def screenshot(tab: Tab) -> bytes | None:
    """A PNG of the window, or None if a secret could be in it unmasked."""
    with contextlib.suppress(CommandFailed):
        secret = _secret_nodes(tab, tab.latest if time.monotonic() - tab.latest.at < _JUST_NOW else tab.look())
        for _ in range(3):
            if secret is None:
                return None
            _mask(tab, secret)
            shot = tab.connection.call("browsingContext.captureScreenshot", tab.patience(), context=tab.window)
            masked, secret = secret, _secret_nodes(tab, tab.look())
            _mask(tab, set())
            if secret is not None and secret <= masked:  # nothing new was drawn meanwhile
                return base64.b64decode(shot["data"])
    return None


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
    for text in soup.find_all(string=True):
        if (scrubbed := tab.scrub(str(text))) != text:
            text.replace_with(scrubbed)
    # What is still there is split across elements, as highlighters and animations do.
    if tab.scrub(whole := soup.get_text()) != whole:
        for tag in reversed(soup.find_all(True)):
            if (scrubbed := tab.scrub(inner := tag.get_text())) != inner:
                tag.string = scrubbed
    return tab.scrub(str(soup))


def _secret_nodes(tab: Tab, page: Page) -> set[int] | None:
    if not page.url or (tab.snapshots.crowded and tab.scrub(page.raw_omitted) != page.raw_omitted):
        return None
    blocks = {block.node for block in page.blocks if block.text != block.raw and block.node > 0}
    boxes = {
        control.node
        for control in page.controls
        if control.value != control.raw_value
        or (control.max_length == 1 and control.value)  # one digit of a code
        or (control.editable and any("{{" in label for label in control.labels))
    }
    return blocks | boxes | set(tab.snapshots.unread)


def _mask(tab: Tab, nodes: set[int]) -> None:
    for frame in tab.snapshots.shown:
        own = [frame.local(node) for node in nodes if Frame.document_of(node) == frame.document]
        tab.scripts.call(frame, "mask", own)
