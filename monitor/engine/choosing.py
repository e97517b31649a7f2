"""The loop's `choose` node, and the state and context that all its nodes share."""

import math
from dataclasses import dataclass, replace
from typing import Any, Generic, TypedDict, TypeVar

from langgraph.runtime import Runtime

from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import excerpt, quoted
from monitor.domain.traffic import NAVIGATIONS
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import menus, triage
from monitor.engine.driver import Driver
from monitor.engine.plan import Obstacle, Plan, ToolCall
from monitor.engine.step_run import StepRun
from monitor.pilots import builtin
from monitor.pilots.builtin import declined_in_vain
from monitor.pilots.fingerprint import address_of
from monitor.pilots.rows import context_of
from monitor.pilots.selector import Ambiguous, Selector

APlan = TypeVar("APlan", bound=Plan, covariant=True)
_QUIET = {"replay": 0.0, "builtin": 0.1, "repair": 0.7, "model": 0.4, None: 0.0}  # seconds of calm before each acts
_QUIET_FOR_A_GUESS = 0.7
_AGAIN_AFTER = 0.3
_BETWEEN_DISMISSALS = 0.5
_MAX_DISMISSALS = 6
_NUDGE_EVERY = 0.5
# Some changes, such as a style that fades in, raise no event, so the loop also looks unprompted.
_LONGEST_PAUSE = 0.3
_LOOK_EVERY = ((0.15, 0.07), (1.5, 0.1), (math.inf, _LONGEST_PAUSE))  # by the seconds for which the page has been quiet


class PilotState(TypedDict, total=False):
    """The graph's state. Tracing records it, so pages and secrets stay in the context."""

    next: str  # the node that the last judgement calls for
    calls: tuple[ToolCall, ...]  # for the tool node
    obstacle: Obstacle | None
    site_failing: bool  # a request has failed, and the page may yet try it again
    model_drives: bool
    model_has_acted: bool  # since it took over
    last_tried: tuple[str, float]  # a call, and when
    dismissed_at: tuple[float, ...]
    escaped: bool
    nudged_at: float  # when the pointer was last moved to help things along


@dataclass
class PilotContext(Generic[APlan]):
    """The plan under way, and the model's conversation about it."""

    plan: APlan
    driver: Driver | None = None

    @property
    def step_run(self) -> StepRun:
        return self.plan.step_run


def choose(state: PilotState, runtime: Runtime[PilotContext[Any]]) -> PilotState:
    """Gives the next tool calls, or waits for the page."""
    plan, page = runtime.context.plan, runtime.context.step_run.page
    if state.get("site_failing") or plan.awaiting(page):
        chosen: PilotState = {"calls": ()}
    elif _script_takes_over(state, plan, page):
        runtime.context.driver = None
        return {"calls": (), "model_drives": False, "model_has_acted": False}
    elif is_model_driving(state, plan):
        chosen = {"calls": _by_model(state, runtime.context)}
    else:
        chosen = _by_ladder(state, plan, page)
    if chosen["calls"]:
        return chosen
    chosen |= _nudge(state, plan, page)
    pause = min(plan.idle_for, _LONGEST_PAUSE) or next(pause for quiet, pause in _LOOK_EVERY if page.quiet < quiet)
    plan.step_run.wait(pause, page, plan.step_run.clock.deadline)
    return chosen


def is_model_driving(state: PilotState, plan: Plan) -> bool:
    from_the_start = plan.brief is not None and (plan.model_first or plan.needs_model)
    return from_the_start or state.get("model_drives", False)


def call_key(call: ToolCall) -> str:
    return f"{call.tool} {call.ref or call.text}"


def _script_takes_over(state: PilotState, plan: Plan, page: Page) -> bool:
    """Whether the script can go on, after a model was called in for one control."""
    try:
        return bool(state.get("model_drives") and state.get("model_has_acted")) and plan.resumes(page)
    except Ambiguous:
        return False


def _by_model(state: PilotState, context: PilotContext[Any]) -> tuple[ToolCall, ...]:
    step_run, page = context.step_run, context.step_run.page
    # A page with no controls has nothing to find, but it may be where the model's own actions were meant to lead.
    is_worth_showing = bool(page.controls or state.get("model_has_acted")) and not triage.looks_broken(page)
    if not step_run.clock.calm(page, _QUIET["model"], about="model", holds=is_worth_showing):
        return ()
    context.driver = context.driver or Driver(context.plan)
    return context.driver.choose(state.get("obstacle"))


def _by_ladder(state: PilotState, plan: Plan, page: Page) -> PilotState:
    try:
        call = plan.next_call(page) or menus.opening_call(plan, page)
    except Ambiguous as tie:
        if plan.step_run.clock.calm(page, _QUIET_FOR_A_GUESS, about="tie"):
            raise StepFailed(_ambiguity(tie, page)) from None
        return {"calls": ()}
    obstacle, control = state.get("obstacle"), page.control(call.ref) if call else None
    if obstacle and not (call and call.ref == obstacle.ref):
        obstacle = None
    is_covered = obstacle is not None and obstacle.reason == "covered" and control is not None and control.covered
    may_be_hidden = not (call or plan.has_just_opened or plan.step_run.may_be_skipped)
    if plan.brief and (is_covered or may_be_hidden):
        call = _dismissal(state, plan, control, page) or call
    return {"calls": (call,) if call and _is_due(call, state, plan, page) else (), "obstacle": obstacle}


def _is_due(call: ToolCall, state: PilotState, plan: Plan, page: Page) -> bool:
    tried, tried_at = state.get("last_tried", ("", 0))
    if call_key(call) == tried and page.at - tried_at < _AGAIN_AFTER:
        return False
    quiet = _QUIET_FOR_A_GUESS if call.guess else _QUIET.get(call.pilot, _QUIET_FOR_A_GUESS)
    if quiet >= _QUIET_FOR_A_GUESS and page.signs:
        quiet += 1
    return call.tool in NAVIGATIONS or plan.step_run.clock.calm(page, quiet, about=call_key(call))


def _dismissal(state: PilotState, plan: Plan, covered: Control | None, page: Page) -> ToolCall | None:
    dismissed_at = state.get("dismissed_at", ())
    if len(dismissed_at) >= _MAX_DISMISSALS or any(page.at - at < _BETWEEN_DISMISSALS for at in dismissed_at):
        return None
    in_vain = declined_in_vain(plan.step_run.interactions, page)
    found = plan.ladder.find(Selector(Purpose.DISMISS, anchor=covered, exclude=in_vain), page)
    is_behind_a_dialog = covered and not covered.layer and any(block.layer for block in page.blocks)
    if is_behind_a_dialog and not state.get("escaped") and (not found or builtin.agrees(found.control)):
        return ToolCall("press_key", text="Escape", guess=True)  # which commits to less than agreeing does
    return replace(ToolCall.on(found, "click"), guess=not covered) if found else None


def _nudge(state: PilotState, plan: Plan, page: Page) -> PilotState:
    """Moves the pointer onto a hidden control or off a toast, since a stalled page may be waiting for that."""
    if page.at - state.get("nudged_at", page.at) < _NUDGE_EVERY:
        return {"nudged_at": state.get("nudged_at", page.at)}
    user_input, target = plan.attempt.user_input, plan.sought.target if plan.sought else None
    is_hidden = target and not plan.finished and not state.get("obstacle") and not is_found(plan, page)
    if not (target and is_hidden and user_input.hover_to_reveal(target.text, target.within, page)):
        user_input.step_aside()
    return {"nudged_at": page.at}


def is_found(plan: Plan, page: Page) -> bool:
    try:
        return plan.next_call(page) is not None
    except Ambiguous:
        return True


def _ambiguity(tie: Ambiguous, page: Page) -> Finding:
    seen = "; ".join(f"({nth}) {_distinguishing(control, page)}" for nth, control in enumerate(tie.controls[:3], 1))
    description = f"{len(tie.controls)} controls fit equally well: {seen}."
    description += " Say which in the flow, with `within` or `nth`."
    return Finding(Cause.AMBIGUOUS_TARGET, description, "one control", seen)


def _distinguishing(control: Control, page: Page) -> str:
    near, address = context_of(control, page), excerpt(address_of(control), 40)
    name = quoted(control.name, 40) + (f" near {quoted(near, 40)}" if near else "")
    return f"{name}, a link to {address}" if address else name
