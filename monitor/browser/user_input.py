"""Real pointer and key input, sent only after the control has been found enabled and uncovered."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from monitor.browser.bidi import Json
from monitor.browser.errors import CommandFailed, NotDelivered
from monitor.browser.frames import Frame
from monitor.browser.hovering import Hovering
from monitor.browser.pointer import Pointer
from monitor.browser.tab import Tab
from monitor.domain import awake
from monitor.domain.keys import BACKSPACE, MODIFIERS
from monitor.domain.page import Control, Item, Page

ListKind = Literal["short", "long", "partly drawn"]  # a short one does not scroll
PICKED_TYPES = ("date", "time", "datetime-local", "month", "week", "color", "range")
READ_ONLY = "read-only"
_TO_UNLOCK = 0.6  # seconds that a read-only box is given once it has the focus


class UserInput:
    def __init__(self, tab: Tab) -> None:
        self._tab, self._scripts = tab, tab.scripts
        self._pointer = Pointer(tab)
        self._hovering = Hovering(tab, self._pointer)

    def click(self, control: Control) -> None:
        with _gone_if_refused():
            frame, point = self._aim(control)
        with contextlib.suppress(CommandFailed):  # a click that landed may take its page away
            self._pointer.tap(point)
            if not self._scripts.call(frame, "disarm"):
                raise NotDelivered("covered")

    def hover(self, item: Item, label: str) -> None:
        with _gone_if_refused():
            frame = self._tab.snapshots.frame_of(item)
            for _ in range(2):  # what the pointer leaves may close, and move the rest
                point = self._scripts.call(frame, "hoverPoint", frame.local(item.node), label)
                self._pointer.move(self._pointer.in_window(frame, point))

    def type(self, control: Control, text: str) -> None:
        """Replace what the box holds. The text goes in whole, so a line break or a tab never acts as a key."""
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
            if len(text) == 1 and text.isalnum() or not text:
                self.press((text or BACKSPACE,))
            else:
                self._insert(text)
                self.press((MODIFIERS["shift"],))  # some forms look at a box only when a key comes up
            self._scripts.call(frame, "disarm")
        return None

    def _unlock(self, box: Control) -> None:
        """Sites keep browsers from filling a box in by making it read-only until it is clicked."""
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
        """Before the action is timed, or a slow copy would make the page's own upload seem too late to be its doing."""
        if file.is_file():
            self._tab.path_to(file)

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
            self._send("input.setFiles", files=[self._tab.path_to(file)], **chooser)

    def _open_chooser(self, control: Control) -> Json:
        self._tab.file_chooser = None
        self.click(control)
        give_up = awake.now() + self._tab.patience()
        while awake.now() < give_up:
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
        """Leave the pointer where it shows a control with this label, if just one place does."""
        with contextlib.suppress(CommandFailed):
            return self._hovering.reveal(label, within, page)
        return False

    def step_aside(self) -> None:
        """Many toasts stay for as long as the pointer is on them."""
        with contextlib.suppress(CommandFailed):
            if self._pointer.is_on_a_toast():
                self._pointer.park()

    def list_kind(self, picker: Control, options: Sequence[Control]) -> ListKind:
        with _gone_if_refused():
            kind: ListKind = self._ask_list("listKind", picker, options)
        return kind

    def scroll_list(self, picker: Control, options: Sequence[Control], *, to_start: bool = False) -> bool:
        """Otherwise the last of these options goes to the top. Says whether the list may have moved."""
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
        numbers = [frame.local(one.node) for one in options if frame_of(one) == frame]
        return self._scripts.call(frame, script, numbers, frame.local(picker.node), *args)

    def _aim(self, control: Control) -> tuple[Frame, Json]:
        frame = self._tab.snapshots.frame_of(control)
        return frame, self._pointer.in_window(frame, self._scripts.call(frame, "aim", frame.local(control.node)))

    def _insert(self, text: str) -> None:
        self._tab.devtools("Input.insertText", text=text)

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
