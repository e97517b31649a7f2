"""The mouse, and where it was left."""

from monitor.browser.bidi import Json
from monitor.browser.errors import NotDelivered
from monitor.browser.frames import Frame
from monitor.browser.tab import Tab


class Pointer:
    """Its points are in the top window's pixels."""

    def __init__(self, tab: Tab) -> None:
        self._tab, self._scripts = tab, tab.scripts
        self._resting_at: Json | None = None  # None while it is out of the way

    def in_window(self, frame: Frame, point: Json | str) -> Json:
        """`point` is a page script's answer: a point in that frame, or why there is none. Raises NotDelivered."""
        while frame.parent and isinstance(point, dict):
            point = self._scripts.call(frame.parent, "throughFrame", frame.local(frame.element), point["x"], point["y"])
            frame = frame.parent
        if isinstance(point, str):
            raise NotDelivered(point)
        if frame.context != self._tab.window:  # input would go to a window that has opened since
            raise NotDelivered("gone")
        return {"x": point["x"], "y": point["y"]}

    def move(self, point: Json, *then: Json) -> None:
        self._resting_at = point
        self._perform("pointer", "mouse", [{"type": "pointerMove", **point}, *then])

    def tap(self, point: Json) -> None:
        press = [{"type": way, "button": 0} for way in ("pointerDown", "pointerUp")]
        if self._tab.device.touch:
            self._perform("pointer", "finger", [{"type": "pointerMove", **point}, *press], pointerType="touch")
        else:
            self.move(point, *press)

    def turn_wheel(self, point: Json, distance: int) -> None:
        self._perform("wheel", "wheel", [{"type": "scroll", **point, "deltaX": 0, "deltaY": distance}])

    def park(self) -> None:
        for top in self._tab.snapshots.shown[:1]:
            self.move(self._scripts.call(top, "idlePoint"))
            self._resting_at = None

    def is_on_a_toast(self) -> bool:
        point, frames = self._resting_at, self._tab.snapshots.shown
        return bool(point and frames and self._scripts.call(frames[0], "isToastAt", point["x"], point["y"]))

    def _perform(self, kind: str, name: str, actions: list[Json], **parameters: str) -> None:
        source = {"type": kind, "id": name, "actions": actions} | ({"parameters": parameters} if parameters else {})
        tab = self._tab
        tab.connection.call("input.performActions", tab.patience(), context=tab.window, actions=[source])
