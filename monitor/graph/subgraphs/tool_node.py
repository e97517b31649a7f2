"""The `tools` node. It runs the calls in the state one at a time, whichever pilot made them."""

from typing import Any

from langgraph.runtime import Runtime

from monitor.browser.errors import NotDelivered
from monitor.checks import triage
from monitor.domain import awake
from monitor.domain.script import Purpose
from monitor.domain.verdict import Cause
from monitor.graph.actions import perform
from monitor.graph.calls import Obstacle, Refused, ToolCall
from monitor.graph.driver import ACTIONS, Driver
from monitor.graph.menus import as_opening
from monitor.graph.plans.base import Plan
from monitor.graph.subgraphs.choosing import key_of
from monitor.graph.subgraphs.state import PilotContext, PilotState
from monitor.pilots.model import ModelStuck


def tools(state: PilotState, runtime: Runtime[PilotContext[Any]]) -> PilotState:
    plan, driver = runtime.context.plan, runtime.context.driver
    calls, state = list(state["calls"]), state | {"calls": ()}
    while calls:
        call, interactions_before = calls.pop(0), len(plan.attempt.interactions)
        try:
            state |= _for_the_model(call, plan, driver, state) if driver and call.id else _run(call, plan, state)[0]
        except Refused as refusal:
            raise refusal.failure() from None
        except ModelStuck as stuck:
            assert driver
            driver.give_up(stuck, state.get("obstacle"))
            break
        # Boxes can be filled one after another. After anything else, the page has to be judged again.
        if not calls or call.tool != "type_text" or len(plan.attempt.interactions) == interactions_before:
            for skipped in calls if driver else ():
                driver.tell(skipped, "Not done. Look at the page again first.")  # type: ignore[union-attr]
            break
        plan.step_run.saw(plan.attempt.tab.look(plan.wanted))
    return state


def _run(call: ToolCall, plan: Plan, state: PilotState) -> tuple[PilotState, str | None]:
    """Also returns why the page saw nothing, if so."""
    control, obstacle = plan.step_run.page.control(call.ref), state.get("obstacle")
    update: PilotState = {"last_tried": (key_of(call), awake.now())}
    try:
        perform(call, plan, obstacle)
    except NotDelivered as held:
        if control and call.job != Purpose.DISMISS:
            unusable = Obstacle(control.ref, control.layer, held.reason, triage.unusable(control, held.reason))
            update["obstacle"] = None if held.reason == "gone" else unusable
        return update, held.reason
    if call.job == Purpose.DISMISS and not call.id:
        update["dismissed_at"] = (*state.get("dismissed_at", ()), awake.now())
    elif call.guess and call.text == "Escape":
        update["escaped"] = True
    else:
        update["obstacle"] = None
    return update, None


def _for_the_model(call: ToolCall, plan: Plan, driver: Driver, state: PilotState) -> PilotState:
    """It is told of a refusal, and may try something else."""
    obstacle = state.get("obstacle")
    try:
        call = driver.read(call)
        if call.tool not in ACTIONS:
            driver.tell(call, driver.answer(call, obstacle))
            return {}
        if plan.question:
            plan.drop_question()
        call = as_opening(call, plan) or plan.purpose_of(call, plan.step_run.page, obstacle)
        update, held = _run(call, plan, state)
    except Refused as refusal:
        if refusal.cause in (Cause.UNTRUSTED_ORIGIN, Cause.AMBIGUOUS_TARGET) and call.tool != "navigate":
            raise
        driver.tell_refused(call, refusal)
        return {}
    if held:
        driver.tell(call, f"Not done: the control is {held}.")
    else:
        driver.tell_done(call)
        update["model_has_acted"] = True
        plan.ladder.note_pilot("model" if call.job != Purpose.DISMISS else None)
    return update
