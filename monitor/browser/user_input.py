"""Sends real pointer and key input, and only after the control has been found enabled and uncovered.

A scripted click would succeed on a button that a customer cannot press.
"""

import contextlib
import re
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from monitor.browser.devtools import CommandFailed, Json, NotDelivered
from monitor.browser.frames import Element, Frame
from monitor.browser.keyboard import key_events
from monitor.browser.tab import Tab
from monitor.browser.targets import Target
from monitor.domain import awake
from monitor.domain.locators import is_locator
from monitor.domain.page import Control, Item, Page
from monitor.domain.text import has_text, same_label
from monitor.domain.values import BACKSPACE, MODIFIERS


class Pointer:
    """Moves the mouse or a finger. Its points are in the top window's pixels."""

    def __init__(self, tab: Tab) -> None:
        self._tab, self._scripts = tab, tab.scripts
        self._resting_at: Json | None = None  # None while it is out of the way

    def in_window(self, frame: Frame, point: Json | str) -> Json:
        """Converts a page script's point in a frame. Raises NotDelivered if the script said why there is none."""
        while frame.parent and isinstance(point, dict):
            point = self._scripts.call(frame.parent, "throughFrame", frame.local(frame.element), point["x"], point["y"])
            frame = frame.parent
        if isinstance(point, str):
            raise NotDelivered(point)
        if frame.target is not self._tab.window:  # input would go to a window that has opened since
            raise NotDelivered("gone")
        return {"x": point["x"], "y": point["y"]}

    def move(self, point: Json) -> None:
        self._resting_at = point
        self._send(self._tab.window, "Input.dispatchMouseEvent", type="mouseMoved", **point)

    def tap(self, point: Json) -> None:
        window = self._tab.window  # the press may open another before the release
        if self._tab.device.touch:
            self._send(window, "Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
            self._send(window, "Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        else:
            self.move(point)
            left = point | {"button": "left", "clickCount": 1}
            self._send(window, "Input.dispatchMouseEvent", type="mousePressed", buttons=1, force=0.5, **left)
            self._send(window, "Input.dispatchMouseEvent", type="mouseReleased", buttons=0, **left)

    def turn_wheel(self, point: Json, distance: int) -> None:
        self._send(self._tab.window, "Input.dispatchMouseEvent", type="mouseWheel", **point, deltaX=0, deltaY=distance)

    def park(self) -> None:
        for top in self._tab.snapshots.shown[:1]:
            self.move(self._scripts.call(top, "idlePoint"))
            self._resting_at = None

    def is_on_a_toast(self) -> bool:
        point, frames = self._resting_at, self._tab.snapshots.shown
        return bool(point and frames and self._scripts.call(frames[0], "isToastAt", point["x"], point["y"]))

    def _send(self, window: Target, method: str, /, **params: object) -> None:
        self._tab.connection.call(window.session, method, self._tab.time_limit(), **params)


_MAX_SPOTS = 12
_MAX_MENU_DEPTH = 4
_MENU_DELAY = 0.35  # seconds that a menu may take to open or close
_QUIET_BEFORE_GUESSING = 1.0
_AGAIN_AFTER = 3.0
_TOOLTIP_DELAY = 0.9  # seconds
_MOST_WITHOUT_A_TOOLTIP = 4  # controls in a row, after which the page is taken to have none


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
        if page.loading or page.bad_locators or any(self._scripts.call(frame, "holdsMenu") for frame in frames):
            return False
        if within and is_locator(within):
            parts = page.located.get(within, ())
            firsts = [block for part in parts for block in page.blocks_in(part)[:1]]
            searches = [self._spots(firsts)]
        elif within:
            texts = [block for block in page.blocks if block.node in page.nodes and has_text(block.text, within)]
            exact = [block for block in texts if same_label(block.text, within)]
            searches = [self._spots(exact or texts)]
        else:
            hidden = [spot for frame in frames for spot in self._hidden_spots(frame, label)]
            searches = [hidden, self._spots(_menu_bar(page)) if page.quiet >= _QUIET_BEFORE_GUESSING else []]
        for spots in filter(None, searches):
            search = label, tuple(spots[:_MAX_SPOTS])
            if page.at < self._tried_at.get(search, -_AGAIN_AFTER) + _AGAIN_AFTER:
                continue
            if self._search(*search, already=_labelled_with(label, page)):
                return True
            self._pointer.park()
            self._tried_at[search] = awake.now()
        return False

    def read_tooltips(self, controls: Sequence[Control]) -> None:
        """Points at each control in turn, so that later snapshots have the tooltips that are drawn only then."""
        misses = 0
        for control in controls:
            with contextlib.suppress(NotDelivered):
                misses = 0 if self._shows_a_tooltip(control) else misses + 1
            if misses == _MOST_WITHOUT_A_TOOLTIP:
                break
        self._pointer.park()

    def _shows_a_tooltip(self, control: Control) -> bool:
        frame, node = self._tab.snapshots.frame_of(control), Frame.local(control.node)
        self._pointer.park()
        self._scripts.call(frame, "expectTooltip")
        point = self._pointer.in_window(frame, self._scripts.call(frame, "hoverPoint", node))
        self._pointer.move(point | {"x": point["x"] + 1})  # the first move may only close the last tooltip
        self._pointer.move(point)
        give_up = awake.now() + _TOOLTIP_DELAY
        while not self._scripts.call(frame, "learnTooltip", node):
            if awake.now() >= give_up:
                return False
            time.sleep(0.05)
        return True

    def _hidden_spots(self, frame: Frame, label: str) -> list[_Spot]:
        selector = self._tab.selectors.get(label, "")
        return [_Spot(frame, node) for node in self._scripts.call(frame, "hiddenLabels", label, selector)]

    def _spots(self, items: Sequence[Item]) -> list[_Spot]:
        return [_Spot(self._tab.snapshots.frame_of(item), Frame.local(item.node)) for item in items]

    def _search(self, label: str, spots: tuple[_Spot, ...], already: set[str]) -> bool:
        """Tries every spot, since where two show different controls, choosing is up to the flow."""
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
        """Points at a spot. Each menu that opens brings the pointer a level nearer to a hidden element."""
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
            shown = _labelled_with(label, self._tab.look([label])) - already
            if bool(shown) == until_shown or awake.now() >= give_up:
                return shown
            self._tab.wait(0.1)


def _labelled_with(label: str, page: Page) -> set[str]:
    """Returns the controls with this label. Links to one address count once."""
    labelled = [control for control in page.controls if any(has_text(name, label) for name in control.labels)]
    labelled += [control for control in page.controls if label in control.locators]
    return {control.href or control.ref for control in labelled}


def _menu_bar(page: Page) -> list[Item]:
    """Returns the items that may draw a menu only once the pointer is on them."""
    items: list[Item] = [control for control in page.controls if not control.is_field and not control.covered]
    items += [block for block in page.blocks if not block.in_control]
    in_bars = [item for item in items if item.in_view and item.region in ("nav", "header")]
    return sorted(in_bars, key=lambda item: (item.region != "nav", item.order))


ListKind = Literal["short", "long", "partly drawn"]  # a short one does not scroll
PICKED_TYPES = ("date", "time", "datetime-local", "month", "week", "color", "range")
READ_ONLY = "read-only"
_TO_UNLOCK = 0.6  # seconds that a read-only box is given once it has the focus


class UserInput:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._scripts = tab, tab.scripts
        self._is_on_a_mac = sys.platform == "darwin" and not tab.remote
        self._pointer = Pointer(tab)
        self._hovering = Hovering(tab, self._pointer)

    def click(self, control: Control, filled: Sequence[Control] = ()) -> None:
        """Clicks the control, unless one of the `filled` boxes has been emptied since the last look."""
        with _gone_if_refused():
            frame, point = self._aim(control, filled)
        with contextlib.suppress(CommandFailed):  # a click that landed may take its page away
            self._pointer.tap(point)
            if reason := self._scripts.call(frame, "disarm"):
                raise NotDelivered(reason)

    def hover(self, item: Item, label: str) -> None:
        with _gone_if_refused():
            frame = self._tab.snapshots.frame_of(item)
            for _ in range(2):  # what the pointer leaves may close, and move the rest
                point = self._scripts.call(frame, "hoverPoint", frame.local(item.node), label)
                self._pointer.move(self._pointer.in_window(frame, point))

    def type(self, control: Control, text: str) -> None:
        """Replaces what the box holds. The text goes in whole, so a line break or a tab never acts as a key."""
        if control.read_only:
            self._unlock(control)
        if control.type in PICKED_TYPES:
            return self.pick(control, text)
        text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", text if control.multiline else re.sub(r"[\n\t]", " ", text))
        with _gone_if_refused():
            frame, point = self._aim(control)
            self._pointer.tap(point)
            if not self._scripts.call(frame, "readyToType", frame.local(control.node), control.type):
                self._scripts.call(frame, "disarm")
                raise NotDelivered("covered")
        with contextlib.suppress(CommandFailed):  # a code's last digit may submit its form
            if control.role == "editor":
                self.press((MODIFIERS["meta" if self._is_on_a_mac else "control"], "a"))
            if len(text) == 1 and text.isalnum() or not text:
                self.press((text or BACKSPACE,))
            else:
                self._tab.command("Input.insertText", text=text)
                self.press((MODIFIERS["shift"],))  # some forms look at a box only when a key comes up
            self._scripts.call(frame, "disarm")
        return None

    def _unlock(self, box: Control) -> None:
        """Clicks a box that is read-only until then, as sites make it to keep browsers from filling it in."""
        with _gone_if_refused():
            frame = self._tab.snapshots.frame_of(box)
            self._scripts.call(frame, "blurIfReadOnly", frame.local(box.node))
            self.click(box)
            give_up = awake.now() + _TO_UNLOCK
            while self._scripts.call(frame, "isReadOnly", frame.local(box.node)):
                if awake.now() >= give_up:
                    raise NotDelivered(READ_ONLY)
                self._tab.wait(0.05)

    def pick(self, control: Control, value: str) -> None:
        with _gone_if_refused():
            frame, _ = self._aim(control)
            if not self._scripts.call(frame, "setValue", frame.local(control.node), value):
                raise NotDelivered("gone")

    def send_ahead(self, file: Path) -> None:
        """Copies the file before the action is timed, or the page's upload could seem too late to be its doing."""
        if file.is_file():
            self._tab.path_to(file)

    def attach(self, control: Control | None, file: Path) -> None:
        """Gives the file to a file input, to the chooser that a button opens, or else to the one that is open."""
        if control and control.disabled:
            raise NotDelivered("disabled")
        with _gone_if_refused():
            if not control:
                box = self._tab.file_chooser
            elif control.role == "file":
                box = self._scripts.element(self._tab.snapshots.frame_of(control), control.node)
            else:
                box = self._open_chooser(control)
            if not box:
                raise NotDelivered("gone")
            files = {"files": [self._tab.path_to(file)], "backendNodeId": box.backend_node}
            self._tab.connection.call(box.target.session, "DOM.setFileInputFiles", self._tab.time_limit(), **files)

    def _open_chooser(self, control: Control) -> Element:
        self._tab.file_chooser = None
        self.click(control)
        give_up = awake.now() + self._tab.time_limit()
        while awake.now() < give_up:
            if chooser := self._tab.file_chooser:
                return chooser
            self._tab.wait(0.1)
            self._tab.look()
        raise NotDelivered("dead")

    def press(self, keys: tuple[str, ...]) -> None:
        window = self._tab.window
        with contextlib.suppress(CommandFailed):
            for event in key_events(keys, on_a_mac=self._is_on_a_mac):
                self._tab.connection.call(window.session, "Input.dispatchKeyEvent", self._tab.time_limit(), **event)

    def hover_to_reveal(self, label: str, within: str | None, page: Page) -> bool:
        """Leaves the pointer where it shows a control with this label, if just one place does."""
        with contextlib.suppress(CommandFailed):
            return self._hovering.reveal(label, within, page)
        return False

    def read_tooltips(self, controls: Sequence[Control]) -> None:
        with contextlib.suppress(CommandFailed):
            if not any(self._scripts.call(frame, "holdsMenu") for frame in self._tab.snapshots.shown):
                self._hovering.read_tooltips(controls)

    def step_aside(self) -> None:
        """Moves the pointer off a toast, since many stay for as long as it is on them."""
        with contextlib.suppress(CommandFailed):
            if self._pointer.is_on_a_toast():
                self._pointer.park()

    def list_kind(self, picker: Control, options: Sequence[Control]) -> ListKind:
        with _gone_if_refused():
            kind: ListKind = self._ask_list("listKind", picker, options)
        return kind

    def scroll_list(self, picker: Control, options: Sequence[Control], *, to_start: bool = False) -> bool:
        """Scrolls to the start, or brings the last option to the top. Says whether the list may have moved."""
        with _gone_if_refused():
            answer = self._ask_list("scrollList", picker, options, to_start)
            if isinstance(answer, dict):
                point = self._pointer.in_window(self._tab.snapshots.frame_of(options[0]), answer)
                self._pointer.turn_wheel(point, answer["distance"])
        return bool(answer)

    def focused(self, page: Page) -> Control | None:
        with contextlib.suppress(CommandFailed):
            nodes = {frame.node(self._scripts.call(frame, "focusedNumber")) for frame in self._tab.snapshots.shown}
            return next((control for control in page.controls if control.node in nodes), None)
        return None

    def _ask_list(self, script: str, picker: Control, options: Sequence[Control], *args: object) -> Any:
        frame_of = self._tab.snapshots.frame_of
        frame = frame_of(options[0])
        numbers = [frame.local(option.node) for option in options if frame_of(option) == frame]
        return self._scripts.call(frame, script, numbers, frame.local(picker.node), *args)

    def _aim(self, control: Control, filled: Sequence[Control] = ()) -> tuple[Frame, Json]:
        frame_of = self._tab.snapshots.frame_of
        frame = frame_of(control)
        boxes = [frame.local(box.node) for box in filled if frame_of(box) == frame]
        return frame, self._pointer.in_window(frame, self._scripts.call(frame, "aim", frame.local(control.node), boxes))


@contextlib.contextmanager
def _gone_if_refused() -> Iterator[None]:
    try:
        yield
    except CommandFailed:
        raise NotDelivered("gone") from None
