"""Takes screenshots with secrets masked, and copies of the HTML that are safe to keep."""

import base64
import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.browser.bidi import CommandFailed
from monitor.browser.frames import Frame
from monitor.browser.tab import Tab
from monitor.domain import awake
from monitor.domain.page import Control
from monitor.domain.placeholders import placeholder
from monitor.domain.scrub import Scrubber

_UNMASKABLE = "a secret is painted where it cannot be masked"
_KEY = placeholder("totp_secret")


class NotMasked(Exception):
    """Says why a secret could be read in a screenshot. It holds nothing from the page."""


class _Text(NamedTuple):
    node: int  # 0 if no element can be masked to hide it
    text: str
    place: tuple[int, int, int]  # its document, line and left edge


class Reader:
    """Reads the frames of the last look. Any other frame is masked whole."""

    def __init__(self, tab: Tab) -> None:
        self._tab, self._frames = tab, tab.snapshots.shown
        self.window = self._frames[0].context if self._frames else tab.window
        self._texts: list[_Text] = []
        self._found: dict[int, str] = {}

    def secret_nodes(self, *, thorough: bool) -> set[int]:
        texts, unreadable, squares = [], set[int](), set[int]()
        for frame in self._frames:
            found = self._tab.scripts.painted(frame, thorough)
            for node, text, line, left in found["texts"]:
                texts.append(_Text(frame.node(node), text, (frame.document, line, left)))
            unreadable.update(map(frame.node, found["unreadable"]))
            squares.update(map(frame.node, found["squares"]))
        if texts != self._texts:
            self._texts, self._found = texts, _with_secrets(texts, self._tab.scrub)
        nodes = {texts[number].node for number in self._found}
        if 0 in nodes:
            raise NotMasked(_UNMASKABLE)
        # A page that shows the key for one-time codes shows it as a QR code too.
        if any(_KEY in scrubbed for scrubbed in self._found.values()):
            nodes |= squares
        return nodes | (unreadable - {frame.element for frame in self._frames})


def _with_secrets(texts: Sequence[_Text], scrub: Scrubber) -> dict[int, str]:
    """Scrubs each text that has part of a secret. Styles can lay texts out in another order than the page's."""
    written = list(range(len(texts)))
    laid_out = sorted(written, key=lambda number: texts[number].place)
    readings = [(written, ""), (written, "\n")]
    if laid_out != written:
        readings.append((laid_out, "\n"))
    found: dict[int, str] = {}
    for order, joint in readings:
        scrubbed = zip(order, scrub.pieces([texts[number].text for number in order], joint), strict=True)
        found |= {number: text for number, text in scrubbed if text != texts[number].text}
    return found


@contextlib.contextmanager
def masked(tab: Tab, nodes: set[int]) -> Iterator[None]:
    nodes, touched = set(nodes), []
    try:
        for frame in reversed(tab.snapshots.shown):  # a frame comes before the one around it
            if own := [frame.local(node) for node in nodes if Frame.document_of(node) == frame.document]:
                touched.append(frame)
                if tab.scripts.call(frame, "mask", own):
                    continue
                if not frame.parent:
                    raise NotMasked(_UNMASKABLE)
                nodes.add(frame.element)
        yield
    finally:
        for frame in touched:
            with contextlib.suppress(CommandFailed):
                tab.scripts.call(frame, "mask", [])


_JUST_NOW = 0.03  # seconds
_TRIES = 3
_KEPT_ATTRIBUTES = re.compile(
    r"id|class|name|type|role|href|for|title|alt|placeholder|disabled|hidden|checked|aria-.*"
    r"|download|data-(turbo-)?(method|confirm)|hx-(post|put|patch|delete|confirm)"  # what else a link does
)
_WORDED_ATTRIBUTES = ("title", "alt", "placeholder", "aria-label")
_UNREAD_TAGS = ["script", "style", "noscript", "link", "meta", "path", "object", "embed"]


def screenshot(tab: Tab) -> bytes | None:
    """Returns a PNG of the window, or None if a secret could be in it unmasked."""
    with contextlib.suppress(NotMasked):
        return masked_screenshot(tab)
    return None


def masked_screenshot(tab: Tab) -> bytes:
    """Returns a PNG of the window, or raises NotMasked, which says why there can be none."""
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
    """Returns None if more had to be masked than was, and adds that to `secret` for the next try."""
    reader = Reader(tab)
    secret |= reader.secret_nodes(thorough=False)
    with masked(tab, secret):
        shot = tab.connection.call("browsingContext.captureScreenshot", tab.time_limit(), context=reader.window)
        missed = reader.secret_nodes(thorough=True) - secret
    secret |= missed
    return None if missed else base64.b64decode(shot["data"])


def html(tab: Tab, control: Control | None = None) -> str:
    """Returns one control's HTML or every frame's, without scripts, styles, values or secrets."""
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
