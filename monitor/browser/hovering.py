"""Finding the one place where the pointer makes a control appear."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from monitor.browser.errors import NotDelivered
from monitor.browser.frames import Frame
from monitor.browser.pointer import Pointer
from monitor.browser.tab import Tab
from monitor.domain import awake
from monitor.domain.page import Item, Page
from monitor.domain.text import has_text, same_label

_MAX_SPOTS = 12
_MAX_MENU_DEPTH = 4
_MENU_DELAY = 0.35  # seconds that a menu may take to open or close
_QUIET_BEFORE_GUESSING = 1.0
_AGAIN_AFTER = 3.0


class _Spot(NamedTuple):
    """An element to point at. For a hidden one, that means what is shown around it."""

    frame: Frame
    node: int


class Hovering:
    def __init__(self, tab: Tab, pointer: Pointer) -> None:
        self._tab, self._scripts, self._pointer = tab, tab.scripts, pointer
        self._tried_at: dict[tuple[str, tuple[_Spot, ...]], float] = {}

    def reveal(self, label: str, within: str | None, page: Page) -> bool:
        frames = self._tab.snapshots.shown
        if page.loading or any(self._scripts.call(frame, "holdsMenu") for frame in frames):
            return False
        if within:
            texts = [block for block in page.blocks if block.node in page.nodes and has_text(block.text, within)]
            exact = [block for block in texts if same_label(block.text, within)]
            searches = [self._spots(exact or texts)]
        else:
            hidden = [_Spot(one, node) for one in frames for node in self._scripts.call(one, "hiddenLabels", label)]
            searches = [hidden, self._spots(_menu_bar(page)) if page.quiet >= _QUIET_BEFORE_GUESSING else []]
        for spots in filter(None, searches):
            search = label, tuple(spots[:_MAX_SPOTS])
            if page.at < self._tried_at.get(search, -_AGAIN_AFTER) + _AGAIN_AFTER:
                continue
            if self._search(*search, already=_answering(label, page)):
                return True
            self._pointer.park()
            self._tried_at[search] = awake.now()
        return False

    def _spots(self, items: Sequence[Item]) -> list[_Spot]:
        return [_Spot(self._tab.snapshots.frame_of(item), Frame.local(item.node)) for item in items]

    def _search(self, label: str, spots: tuple[_Spot, ...], already: set[str]) -> bool:
        """Every spot is tried: where two show different controls, choosing is up to the flow."""
        found: dict[frozenset[str], _Spot] = {}
        for spot in spots:
            if not (shown := self._hover(spot, label, already)):
                continue
            if len(spots) == 1:
                return True
            found.setdefault(frozenset(shown), spot)
            self._pointer.park()
            if self._watch(label, already, until_shown=False):  # it came by itself, or stays once opened
                return len(found) == 1
            if len(found) > 1:
                return False
        return any(self._hover(spot, label, already) for spot in found.values())

    def _hover(self, spot: _Spot, label: str, already: set[str]) -> set[str]:
        """Each menu that opens brings the pointer a level nearer to a hidden element."""
        previous = None
        with contextlib.suppress(NotDelivered):
            for _ in range(_MAX_MENU_DEPTH):
                point = self._pointer.in_window(spot.frame, self._scripts.call(spot.frame, "hoverPoint", spot.node))
                if point == previous:
                    break
                self._pointer.move(previous := point)
                if shown := self._watch(label, already, until_shown=True):
                    return shown
        return set()

    def _watch(self, label: str, already: set[str], *, until_shown: bool) -> set[str]:
        give_up = awake.now() + _MENU_DELAY
        while True:
            shown = _answering(label, self._tab.look([label])) - already
            if bool(shown) == until_shown or awake.now() >= give_up:
                return shown
            self._tab.wait(0.1)


def _answering(label: str, page: Page) -> set[str]:
    """The controls with this label. Links to one address count once."""
    return {one.href or one.ref for one in page.controls if any(has_text(name, label) for name in one.labels)}


def _menu_bar(page: Page) -> list[Item]:
    """What may draw a menu only once the pointer is on it."""
    items: list[Item] = [control for control in page.controls if not control.is_field and not control.covered]
    items += [block for block in page.blocks if not block.in_control]
    in_bars = [item for item in items if item.in_view and item.region in ("nav", "header")]
    return sorted(in_bars, key=lambda item: (item.region != "nav", item.order))
