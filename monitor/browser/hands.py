"""Real pointer and key input, sent only after the control has been found enabled and uncovered."""

import contextlib
import re
import time
from collections.abc import Iterator
from pathlib import Path

from monitor.browser.bidi import Json
from monitor.browser.errors import CommandFailed, NotDelivered
from monitor.browser.frames import Frame
from monitor.browser.tab import Tab
from monitor.domain.keys import BACKSPACE, MODIFIERS
from monitor.domain.page import Control, Page

_PICKED_TYPES = ("date", "time", "datetime-local", "month", "week", "color", "range")


class Hands:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._scripts = tab, tab.scripts

    def click(self, control: Control) -> None:
        with _gone_if_refused():
            frame, point = self._aim(control)
        with contextlib.suppress(CommandFailed):  # a click that landed may take its page away
            self._tap(point)
            if not self._scripts.call(frame, "disarm"):
                raise NotDelivered("covered")

    def type(self, control: Control, text: str) -> None:
        """Replace what the box holds. The text goes in whole, so a line break or a tab never acts as a key."""
        if control.type in _PICKED_TYPES:
            return self.pick(control, text)
        text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", text if control.multiline else re.sub(r"[\n\t]", " ", text))
        with _gone_if_refused():
            frame, point = self._aim(control)
            self._tap(point)
            if not self._scripts.call(frame, "readyToType", frame.local(control.node), control.type):
                self._scripts.call(frame, "disarm")
                raise NotDelivered("covered")
        with contextlib.suppress(CommandFailed):  # a code's last digit may submit its form
            if len(text) == 1 and text.isalnum() or not text:
                self.press((text or BACKSPACE,))
            else:
                self._insert(text)
                self.press((MODIFIERS["shift"],))  # some forms look at a box only when a key comes up
            self._scripts.call(frame, "disarm")
        return None

    def pick(self, control: Control, value: str) -> None:
        with _gone_if_refused():
            frame, _ = self._aim(control)
            if not self._scripts.call(frame, "setValue", frame.local(control.node), value):
                raise NotDelivered("gone")

    def attach(self, control: Control, file: Path) -> None:
        """Give the file to a file input, or to the chooser that a button opens."""
        if control.disabled:
            raise NotDelivered("disabled")
        with _gone_if_refused():
            if control.role == "file":
                frame = self._tab.snapshots.frame_of(control)
                chooser = {"context": frame.context, "element": self._scripts.handle(frame, control.node)}
            else:
                chooser = self._open_chooser(control)
            self._send("input.setFiles", files=[str(file)], **chooser)

    def _open_chooser(self, control: Control) -> Json:
        self._tab.file_chooser = None
        self.click(control)
        give_up = time.monotonic() + self._tab.patience()
        while time.monotonic() < give_up:
            if chooser := self._tab.file_chooser:
                return chooser
            self._tab.wait(0.1)
            self._tab.look()
        raise NotDelivered("dead")

    def press(self, keys: tuple[str, ...]) -> None:
        strokes = [{"type": "keyDown", "value": key} for key in keys]
        strokes += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        with contextlib.suppress(CommandFailed):
            self._perform({"type": "key", "id": "keyboard", "actions": strokes})

    def hover_to_reveal(self, label: str, within: str | None, page: Page) -> bool:
        return False

    def step_aside(self) -> None:
        return None

    def focused(self, page: Page) -> Control | None:
        with contextlib.suppress(CommandFailed):
            nodes = {frame.node(self._scripts.call(frame, "focusedNumber")) for frame in self._tab.snapshots.shown}
            return next((control for control in page.controls if control.node in nodes), None)
        return None

    def _aim(self, control: Control) -> tuple[Frame, Json]:
        own = frame = self._tab.snapshots.frame_of(control)
        point = self._scripts.call(frame, "aim", frame.local(control.node))
        while frame.parent and isinstance(point, dict):
            point = self._scripts.call(frame.parent, "throughFrame", frame.local(frame.element), point["x"], point["y"])
            frame = frame.parent
        if isinstance(point, str):
            raise NotDelivered(point)
        if frame.context != self._tab.window:  # input would go to a window that has opened since
            raise NotDelivered("gone")
        return own, point

    def _tap(self, point: Json) -> None:
        moves = [
            {"type": "pointerMove", **point},
            *({"type": way, "button": 0} for way in ("pointerDown", "pointerUp")),
        ]
        self._perform({"type": "pointer", "id": "mouse", "actions": moves})

    def _insert(self, text: str) -> None:
        session = self._send("goog:cdp.getSession", context=self._tab.window)["session"]
        self._send("goog:cdp.sendCommand", session=session, method="Input.insertText", params={"text": text})

    def _perform(self, source: Json) -> None:
        self._send("input.performActions", context=self._tab.window, actions=[source])

    def _send(self, command: str, /, **params: object) -> Json:
        return self._tab.connection.call(command, self._tab.patience(), **params)


@contextlib.contextmanager
def _gone_if_refused() -> Iterator[None]:
    try:
        yield
    except CommandFailed:
        raise NotDelivered("gone") from None
