"""Takes screenshots with secrets masked, and copies of the HTML that are safe to keep."""

import base64
import contextlib
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from monitor.browser.devtools import CommandFailed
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
    own_node: int  # the text's own, if a word of it can be masked alone


class Reader:
    """Reads the frames of the last look. Any other frame is masked whole."""

    def __init__(self, tab: Tab, *, by_word: bool = False) -> None:
        """`by_word` masks a username that is one word alone, and not with the rest of its element."""
        self._tab, self._frames = tab, tab.snapshots.shown
        self._name = tab.scrub.one_word_name if by_word else None
        self.window = self._frames[0].target if self._frames else tab.window
        self._texts: list[_Text] = []
        self._found: set[tuple[int, str]] = set()

    def secret_nodes(self, *, thorough: bool) -> set[int]:
        texts, unreadable, squares = [], set[int](), set[int]()
        for frame in self._frames:
            found = self._tab.scripts.painted(frame, thorough)
            for node, text, line, left, own in found["texts"]:
                texts.append(_Text(frame.node(node), text, (frame.document, line, left), frame.node(own)))
            unreadable.update(map(frame.node, found["unreadable"]))
            squares.update(map(frame.node, found["squares"]))
        if texts != self._texts:
            self._texts, self._found = texts, _with_secrets(texts, self._tab.scrub)
        nodes = {self._node_to_mask(texts[number], scrubbed) for number, scrubbed in self._found}
        if 0 in nodes:
            raise NotMasked(_UNMASKABLE)
        # A page that shows the key for one-time codes shows it as a QR code too.
        if any(_KEY in scrubbed for _, scrubbed in self._found):
            nodes |= squares
        return nodes | (unreadable - {frame.element for frame in self._frames})

    def _node_to_mask(self, text: _Text, scrubbed: str) -> int:
        is_only_the_name = self._name and self._name.is_all_that_differs(text.text, scrubbed)
        return text.own_node if text.own_node and is_only_the_name else text.node


def _with_secrets(texts: Sequence[_Text], scrub: Scrubber) -> set[tuple[int, str]]:
    """Scrubs each text that has part of a secret. Styles can lay texts out in another order than the page's."""
    written = list(range(len(texts)))
    laid_out = sorted(written, key=lambda number: texts[number].place)
    plain = [text.text for text in texts]
    # A short secret is found only as a whole word, which a highlighter may have split at the start or end of a line.
    by_line = [f"{text.text}\n" if text.place[:2] != after.place[:2] else text.text for text, after in pairwise(texts)]
    readings = [(written, plain, ""), (written, plain, "\n"), (written, by_line + plain[-1:], "")]
    if laid_out != written:
        readings.append((laid_out, plain, "\n"))
    found: set[tuple[int, str]] = set()
    for order, pieces, joint in readings:
        for number, text in zip(order, scrub.pieces([pieces[number] for number in order], joint), strict=True):
            if text != pieces[number]:
                found.add((number, text if pieces[number] == plain[number] else text.removesuffix("\n")))
    return found


@contextlib.contextmanager
def masked(tab: Tab, nodes: set[int]) -> Iterator[None]:
    nodes, touched, name = set(nodes), [], tab.scrub.one_word_name
    try:
        for frame in reversed(tab.snapshots.shown):  # a frame comes before the one around it
            if own := [frame.local(node) for node in nodes if Frame.document_of(node) == frame.document]:
                touched.append(frame)
                if tab.scripts.call(frame, "mask", own, name and name.pattern):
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


def brought_into_view(tab: Tab, control: Control) -> Control | None:
    """Scrolls to a control that cannot be seen, as using it would, and returns it as it then is."""
    frame = tab.snapshots.frame_of(control)
    is_in_window = control.box.top >= 0 and control.box.bottom <= tab.device.height
    if control.in_view and is_in_window and not control.covered:
        return control
    with contextlib.suppress(CommandFailed):
        tab.scripts.call(frame, "showControl", frame.local(control.node))
    return tab.look().control(control.ref)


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
    reader = Reader(tab, by_word=not secret)  # a text that keeps being replaced needs its element masked
    secret |= reader.secret_nodes(thorough=False)
    with masked(tab, secret):
        shot = tab.connection.call(reader.window.session, "Page.captureScreenshot", tab.time_limit())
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
