"""Which elements paint a secret, and masking them while a screenshot is taken."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.browser.errors import CommandFailed
from monitor.browser.frames import Frame
from monitor.browser.tab import Tab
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
    """The scrubbed text of each that has part of one. Styles can lay texts out in another order than the page's."""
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
