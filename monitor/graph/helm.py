"""Who acts next on a goal, and when: the ladder's pilots first, the model only for a control they cannot find."""

import time

from langchain_core.messages import AIMessage

from monitor.browser.errors import NotDelivered
from monitor.checks import triage
from monitor.domain.page import Control, Page
from monitor.domain.script import Job
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.actions import perform
from monitor.graph.driver import Driver
from monitor.graph.goals.base import Goal
from monitor.graph.moves import Move, Refused
from monitor.pilots.fingerprint import address_of
from monitor.pilots.rows import context_of
from monitor.pilots.want import Ambiguous, Want

_QUIET = {"replay": 0.0, "builtin": 0.1, "repair": 0.7, "model": 0.4, None: 0.0}  # seconds of calm before each acts
_QUIET_FOR_A_GUESS = 0.7
_AGAIN_AFTER = 0.3
_MAX_DISMISSALS = 6


class Helm:
    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self._driver: Driver | None = None
        self._move: Move | None = None
        self._tried: tuple[str, float] = ("", 0)
        self._dismissed: dict[str, float] = {}
        self._dismissals = 0
        self._escaped = False
        self._wants_model = goal.task is not None and (goal.attempt.model_drives or goal.needs_model)

    def check_time(self, page: Page) -> None:
        """Raises StepFailed once the goal's time is up and no pilot is left."""
        goal = self.goal
        if page.at < goal.deadline or (self._driver and not goal.awaiting(page) and page.controls):
            return
        if goal.obstacle and not goal.awaiting(page):
            raise StepFailed(triage.unusable(*goal.obstacle))
        may_help = goal.task and goal.attempt.model and goal.ladder.allows("model") and not self._wants_model
        if not (may_help and goal.lost(page)) or triage.looks_broken(page):
            raise StepFailed(goal.failure(page))
        self._wants_model = True
        goal.restart_clock()

    def choose(self, page: Page) -> AIMessage | None:
        """The next tool calls, or None to wait."""
        goal = self.goal
        if goal.awaiting(page):
            return None
        if self._wants_model:
            if not goal.calm(page, _QUIET["model"], about="model", holds=not triage.looks_broken(page)):
                return None
            self._driver = self._driver or Driver(goal)
            return self._driver.choose(page)
        self._move = move = self._next_move(page)
        if not move:
            return None
        return AIMessage("", tool_calls=[{"name": move.tool, "args": move.arguments, "id": "call"}])

    def act(self, turn: AIMessage, page: Page) -> None:
        if self._driver:
            return self._driver.act(turn, page)
        move, goal = self._move, self.goal
        assert move
        self._tried = (_key(move), time.monotonic())
        obstacle = goal.obstacle
        try:
            perform(move, goal, page)
        except Refused as refusal:
            raise refusal.failure() from None
        except NotDelivered as held:
            if move.control and move.job != Job.DISMISS:
                goal.obstacle = None if held.reason == "gone" else (move.control, held.reason)
            return None
        if move.job == Job.DISMISS and move.control:
            self._dismissed[move.control.ref] = time.monotonic()
            self._dismissals += 1
        if move.job == Job.DISMISS or (move.tool, move.pilot, move.submits) == ("press_key", None, False):
            goal.obstacle = obstacle
        return None

    def _next_move(self, page: Page) -> Move | None:
        goal = self.goal
        try:
            move = goal.plan(page)
        except Ambiguous as tie:
            if goal.calm(page, _QUIET_FOR_A_GUESS, about="tie"):
                raise StepFailed(_ambiguity(tie, page)) from None
            return None
        if goal.obstacle and not (move and move.control and move.control.ref == goal.obstacle[0].ref):
            goal.obstacle = None
        is_covered = goal.obstacle is not None and goal.obstacle[1] == "covered"
        if goal.task and (not move or (is_covered and move.control and move.control.covered)):
            move = self._dismissal(move, page) or move
        if not move or (_key(move) == self._tried[0] and page.at - self._tried[1] < _AGAIN_AFTER):
            return None
        quiet = max(_QUIET.get(move.pilot, _QUIET_FOR_A_GUESS), _QUIET_FOR_A_GUESS * move.guess)
        if move.tool != "navigate" and not goal.calm(
            page, quiet + bool(quiet >= _QUIET_FOR_A_GUESS and page.signs), about=_key(move)
        ):
            return None
        self._escaped |= move.text == "Escape" and not move.pilot
        return move

    def _dismissal(self, blocked: Move | None, page: Page) -> Move | None:
        if self._dismissals >= _MAX_DISMISSALS or any(page.at - at < 0.5 for at in self._dismissed.values()):
            return None
        want = Want(Job.DISMISS, anchor=blocked.control if blocked else None)
        if found := self.goal.ladder.find(want, page):
            return Move("click", found, guess=not blocked)
        in_dialog = blocked and blocked.control and blocked.control.layer
        has_dialog = any(block.layer for block in page.blocks)
        return (
            Move("press_key", text="Escape", guess=True)
            if blocked and has_dialog and not in_dialog and not self._escaped
            else None
        )


def _key(move: Move) -> str:
    return f"{move.tool} {move.control.ref if move.control else move.text}"


def _ambiguity(tie: Ambiguous, page: Page) -> Finding:
    seen = "; ".join(f"({nth}) {_told_apart(control, page)}" for nth, control in enumerate(tie.controls[:3], 1))
    description = (
        f"{len(tie.controls)} controls fit equally well: {seen}. Say which in the flow, with `within` or `nth`."
    )
    return Finding(Cause.AMBIGUOUS_TARGET, description, "one control", seen)


def _told_apart(control: Control, page: Page) -> str:
    near, address = context_of(control, page), excerpt(address_of(control), 40)
    return (
        quoted(control.name, 40) + f" near {quoted(near, 40)}" * bool(near) + f", a link to {address}" * bool(address)
    )
