"""Films a step of a retry: a masked screenshot now and then, while the step has only to wait for the page.

Frames are taken on the step's own thread. A mask changes what a snapshot sees, so the two must never overlap.
"""

import contextlib
from typing import NamedTuple

from monitor.browser import capture
from monitor.browser.devtools import CommandFailed, Unresponsive
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.placeholders import placeholder
from monitor.engine.attempt import Attempt

MOST_FRAMES, MOST_BYTES = 10, 1_500_000
_FIRST_GAP = 0.4  # seconds between frames, which doubles whenever there are too many
_REST = 4  # times as long as a frame took, for which the page is then left alone
_MARGIN = 1.0  # seconds before a deadline, which are the verdict's alone
_AFTER_AN_ACTION = 0.3  # seconds in which another document may be on its way
_LONGEST_COMMAND = 2.0  # seconds
_TELLING, _TELLING_OF_A_USERNAME = 4, 9  # characters. A username often begins with a word, such as "admin"


class Frame(NamedTuple):
    ms: int  # since the step began
    png: bytes
    text: str  # of the page, unscrubbed
    scrubbed: str  # as it was then


class Film:
    """The frames stay in memory, and are kept only if the step fails."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._began = attempt, awake.now()
        self._frames: list[Frame] = []
        self._gap, self._due, self._slowest = _FIRST_GAP, 0.0, 0.0
        self._filmed: object = None  # how the page stood at the last frame
        self.took = 0.0  # seconds in all

    def take(self, page: Page, deadline: float) -> bool:
        """Takes a frame if one is due and the page has changed. Says whether any time went on that."""
        attempt, began = self._attempt, awake.now()
        state = page.url, page.changes, page.text, len(attempt.interactions)
        has_time = began + _MARGIN + 2 * self._slowest < min(deadline, attempt.deadline)
        if began < self._due or state == self._filmed or not has_time or self._is_busy(page):
            return False
        self._filmed = state
        png = self._screenshot()
        if png and not self._is_writing_a_secret(page) and not self._is_writing_a_secret(after := attempt.tab.latest):
            text = f"{page.raw_text}\n{after.raw_text}"
            self._add(Frame(round((began - self._began) * 1000), png, text, attempt.vault.scrub(text)))
        took = awake.now() - began
        self.took, self._slowest = self.took + took, max(self._slowest, took)
        self._due = max(self._due, awake.now() + max(self._gap, _REST * took))
        return True

    def safe_frames(self) -> list[Frame]:
        """Leaves out those that show what has since turned out to be a secret."""
        return [frame for frame in self._frames if self._attempt.vault.scrub(frame.text) == frame.scrubbed]

    def _is_busy(self, page: Page) -> bool:
        """A window that is between two documents cannot be photographed, and a control on trial has little time."""
        tab = self._attempt.tab
        is_on_trial = tab.gate.hold is not None and tab.gate.hold.is_on
        has_just_acted = any(awake.now() - action.at < _AFTER_AN_ACTION for action in self._attempt.interactions[-1:])
        is_opening = has_just_acted or any(request.top and not request.answered for request in tab.requests)
        return not page.url or is_on_trial or is_opening

    def _screenshot(self) -> bytes | None:
        tab = self._attempt.tab
        usual, tab.time_limit = tab.time_limit, lambda: _LONGEST_COMMAND
        try:
            return capture.screenshot(tab)
        except Unresponsive:  # whether the page has frozen is for the step's own next look to find
            self._due = float("inf")
            for frame in tab.snapshots.shown:
                with contextlib.suppress(CommandFailed, Unresponsive):
                    tab.scripts.call(frame, "mask", [])
            return None
        finally:
            tab.time_limit = usual

    def _is_writing_a_secret(self, page: Page) -> bool:
        """Says whether a text stops part of the way through a secret, as a reply may. No mask would find that."""
        vault = self._attempt.vault
        starts: tuple[str, ...] = ()
        for name in vault.names:
            secret = vault.reveal(placeholder(name)).casefold()
            least = _TELLING_OF_A_USERNAME if name == "username" else _TELLING
            starts += tuple(secret[:length] for length in range(least, len(secret)))
        return any(block.text.casefold().rstrip(" ▌▍█●|_").endswith(starts) for block in page.blocks)

    def _add(self, frame: Frame) -> None:
        if self._frames and frame.png == self._frames[-1].png or len(frame.png) > MOST_BYTES:
            return
        self._frames.append(frame)
        while len(self._frames) > MOST_FRAMES or sum(len(kept.png) for kept in self._frames) > MOST_BYTES:
            self._frames, self._gap = self._frames[::2], self._gap * 2
