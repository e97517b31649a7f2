"""The `tools` node. It carries each call out, whichever pilot made it. Only here is a secret typed."""

from typing import Any

from langgraph.runtime import Runtime

from monitor.browser import capture
from monitor.browser.devtools import NotDelivered
from monitor.domain import awake
from monitor.domain.page import Control, Page
from monitor.domain.result import ControlPicture
from monitor.domain.script import Purpose
from monitor.domain.text import quoted
from monitor.domain.traffic import Interaction
from monitor.domain.values import parse_keys
from monitor.domain.verdict import Cause
from monitor.engine import dropdown, triage
from monitor.engine.attempt import Attempt, Typed
from monitor.engine.choosing import PilotContext, PilotState, call_key
from monitor.engine.driver import ACTIONS, Driver
from monitor.engine.menus import as_opening
from monitor.engine.permit import address, permit
from monitor.engine.plan import TICKS, Obstacle, Plan, Refused, ToolCall
from monitor.engine.step_run import StepRun
from monitor.pilots import labels
from monitor.pilots.forms import code_boxes
from monitor.pilots.model import ModelStuck
from monitor.pilots.rows import context_of
from monitor.pilots.selector import Found

_TO_REDRAW = 0.5  # seconds


def tools(state: PilotState, runtime: Runtime[PilotContext[Any]]) -> PilotState:
    """Carries out the chosen calls in order, until one of them calls for a new look at the page."""
    plan, driver = runtime.context.plan, runtime.context.driver
    calls, state = list(state["calls"]), state | {"calls": ()}
    while calls:
        call, interactions_before = calls.pop(0), len(plan.attempt.interactions)
        try:
            state |= _run_for_the_model(call, plan, driver, state) if driver and call.id else _run(call, plan, state)[0]
        except Refused as refusal:
            raise refusal.failure() from None
        except ModelStuck as stuck:
            assert driver
            driver.give_up(stuck, state.get("obstacle"))
            break
        # Boxes can be filled one after another. After anything else, the page has to be judged again.
        if not calls or call.tool != "type_text" or len(plan.attempt.interactions) == interactions_before:
            for skipped in calls if driver else ():
                driver.reply(skipped, "Not done. Look at the page again first.")  # type: ignore[union-attr]
            break
        plan.step_run.saw(plan.attempt.tab.look(plan.wanted))
    return state


def _run(call: ToolCall, plan: Plan, state: PilotState) -> tuple[PilotState, str | None]:
    """Performs the call. Returns the changes to the state, and why the action did not reach the page, if it did not."""
    control, obstacle = plan.step_run.page.control(call.ref), state.get("obstacle")
    update: PilotState = {"last_tried": (call_key(call), awake.now())}
    try:
        perform(call, plan, obstacle)
    except NotDelivered as error:
        if control and call.job != Purpose.DISMISS:
            unusable = Obstacle(control.ref, control.layer, error.reason, triage.unusable(control, error.reason))
            update["obstacle"] = None if error.reason == "gone" else unusable
        return update, error.reason
    if call.job == Purpose.DISMISS and not call.id:
        update["dismissed_at"] = (*state.get("dismissed_at", ()), awake.now())
    elif call.guess and call.text == "Escape":
        update["escaped"] = True
    else:
        update["obstacle"] = None
    return update, None


def _run_for_the_model(call: ToolCall, plan: Plan, driver: Driver, state: PilotState) -> PilotState:
    """Runs a call of the model's and replies to it. After a refusal, the model may try something else."""
    obstacle = state.get("obstacle")
    try:
        call = driver.read(call)
        if call.tool not in ACTIONS:
            driver.reply(call, driver.answer(call, obstacle))
            return {}
        if plan.question:
            plan.drop_question()
        call = as_opening(call, plan) or plan.purpose_of(call, plan.step_run.page, obstacle)
        update, why_not = _run(call, plan, state)
    except Refused as refusal:
        if refusal.cause in (Cause.UNTRUSTED_ORIGIN, Cause.AMBIGUOUS_TARGET) and call.tool != "navigate":
            raise
        driver.reply_refused(call, refusal)
        return {}
    if why_not:
        driver.reply(call, f"Not done: the control is {why_not}.")
    else:
        driver.reply_done(call)
        update["model_has_acted"] = True
        plan.ladder.note_pilot("model" if call.job != Purpose.DISMISS else None)
    return update


def perform(call: ToolCall, plan: Plan, obstacle: Obstacle | None) -> None:
    """Takes one action if it is permitted, and records it. Raises Refused, or NotDelivered if the page saw nothing."""
    step_run, attempt, page = plan.step_run, plan.step_run.attempt, plan.step_run.page
    control, terms = page.control(call.ref), permit(call, plan.scope, step_run, obstacle)
    is_so_already = control and control.checked == TICKS.get(call.tool) and not control.mixed
    if control and control.disabled and call.tool != "hover" and not is_so_already:
        raise NotDelivered("disabled")  # if it has woken since the last look, the page has changed too
    if control:
        _take_control_picture(call, control, step_run)
    if call.tool == "attach":
        attempt.user_input.send_ahead(attempt.root / call.text)
    plan.about_to(call)
    attempt.tab.confirms = terms.says_yes
    attempt.tab.dialogs.clear()
    attempt.tab.gate.open()
    if hold := terms.hold or plan.hold_for(call):
        attempt.tab.gate.close(hold)
    interaction = Interaction(
        tool=call.tool,
        at=awake.now(),
        before=page,
        control=control,
        text=attempt.vault.scrub(call.text),
        job=call.job,
        submits=call.submits,
        carried=plan.carried(call),
    )
    attempt.interactions.append(interaction)  # first, since a click may be what freezes the page
    attempt.tab.log.action_begins()
    try:
        _use_tool(call, control, step_run)
    except (NotDelivered, Refused):
        attempt.interactions.pop()
        attempt.tab.gate.open()
        raise
    _record(call, interaction, attempt)
    if control and call.pilot:
        _keep_in_script(call, interaction, Found(call.selector(page), control, call.pilot, call.learned), step_run)
    if not _types_again(attempt.interactions):
        step_run.clock.restart()
    plan.did(call, interaction)


def _use_tool(call: ToolCall, control: Any, step_run: StepRun) -> None:
    """Does what the call says. `control` is None where the tool needs none."""
    attempt, page, text = step_run.attempt, step_run.page, call.text
    match call.tool:
        case "click":
            attempt.user_input.click(control, filled=[box for box in page.controls if box.is_password and box.value])
        case "untick" if control.checked and control.role in ("radio", "menuitemradio"):
            raise Refused(f"{quoted(control.name)} is a radio button; `tick` another of its group", Cause.BAD_STEP)
        case "untick" if control.mixed:  # one click may turn it on, and only the next off
            attempt.user_input.click(control)
            attempt.tab.wait(_TO_REDRAW)
            if (box := attempt.tab.look().control(control.ref)) and box.checked:
                attempt.user_input.click(box)
        case tool if tool in TICKS:
            if control.checked != TICKS[tool]:
                attempt.user_input.click(control)
        case "type_text":
            _type(attempt, control, text, page)
        case "select_option":
            dropdown.choose(attempt, control, text, page, step_run.clock.deadline)
        case "attach":
            if not (attempt.root / text).is_file():
                raise Refused(f"the file {quoted(text)} is not in the project", Cause.INTERNAL)
            attempt.user_input.attach(control, attempt.root / text)
        case "hover":
            item: Any = control or labels.text_for(call.selector(page), page)
            attempt.user_input.hover(item, text)
        case "press_key":
            attempt.user_input.press(parse_keys(text))
        case "navigate":
            attempt.tab.navigate(address(text, attempt.site))
        case "open_link":
            attempt.tab.navigate(address(str(attempt.mailed_link), attempt.site))
        case "reload":
            attempt.tab.reload()
        case "back":
            if not attempt.tab.back():
                raise Refused("there is no earlier page to go back to", Cause.BAD_STEP)
        case unknown:
            raise KeyError(unknown)


def _type(attempt: Attempt, control: Control, text: str, page: Page) -> None:
    value, boxes = attempt.vault.reveal_with_code(text), code_boxes(page)
    if len(boxes) == len(value) > 1 and control in boxes and {box.origin for box in boxes} == {control.origin}:
        for box, digit in zip(boxes, value, strict=True):
            attempt.user_input.type(box, digit)
    elif control.read_only:
        dropdown.fill(attempt, control, text, page)
    else:
        attempt.user_input.type(control, value)


def _take_control_picture(call: ToolCall, control: Control, step_run: StepRun) -> None:
    attempt, pictures = step_run.attempt, step_run.control_pictures
    is_new_here = call.pilot not in (None, "replay") or step_run.ladder.shared.has(call.learned)
    is_learning = is_new_here and call.job != Purpose.DISMISS and not attempt.model_drives
    if is_learning and control.ref not in pictures:
        shown = capture.brought_into_view(attempt.tab, control)
        if shown and shown is not control and _is_another(shown, attempt.tab.latest, control, step_run.page):
            raise NotDelivered("gone")
        if png := capture.screenshot(attempt.tab):
            pictures[control.ref] = ControlPicture(png, attempt.outline(shown))


def _is_another(shown: Control, page: Page, control: Control, before: Page) -> bool:
    """A long list may give a row's elements to another record as it scrolls."""
    return (shown.name, context_of(shown, page)) != (control.name, context_of(control, before))


def _record(call: ToolCall, interaction: Interaction, attempt: Attempt) -> None:
    control = interaction.control
    if call.job == Purpose.FILL and control:
        others = [typed for typed in attempt.unsent if typed.box.ref != control.ref]
        attempt.unsent = [*others, Typed(control, call.text)]
    elif interaction.carried or (call.job in (Purpose.CLICK, Purpose.NONE) and not call.guess and call.tool != "hover"):
        attempt.unsent = []
    where = {"role": control.role, "name": control.name[:200], "box": list(control.box)} if control else {}
    attempt.evidence.trace("action", tool=call.tool, pilot=call.pilot, job=call.job, text=interaction.text, **where)


def _keep_in_script(call: ToolCall, interaction: Interaction, found: Found, step_run: StepRun) -> None:
    step_says_how = call.target or interaction.incidental or call.job == Purpose.CODE or call.submits
    how = {} if step_says_how else {"tool": call.tool, "text": interaction.text}
    action = step_run.ladder.keep(found, interaction.before, **how)
    if picture := step_run.control_pictures.get(found.control.ref):
        step_run.pictured[action] = picture


def _types_again(interactions: list[Interaction]) -> bool:
    """Whether the same box was typed into twice running, which is no progress."""
    last_two = {(action.tool, action.control and action.control.name) for action in interactions[-2:]}
    return len(last_two) == 1 and interactions[-1].tool == "type_text"
