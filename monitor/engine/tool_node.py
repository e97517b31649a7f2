"""The `tools` node. It carries each call out, whichever pilot made it. Only here is a secret typed."""

from collections.abc import Callable
from typing import Any

from langgraph.runtime import Runtime

from monitor.browser import capture
from monitor.browser.bidi import NotDelivered
from monitor.domain import awake
from monitor.domain.page import Block, Control, Item, Page
from monitor.domain.result import ControlPicture
from monitor.domain.script import Purpose
from monitor.domain.text import quoted
from monitor.domain.traffic import Interaction
from monitor.domain.values import parse_keys
from monitor.domain.verdict import Cause
from monitor.engine import dropdown, triage
from monitor.engine.attempt import Attempt, Typed
from monitor.engine.choosing import PilotContext, PilotState, key_of
from monitor.engine.driver import ACTIONS, Driver
from monitor.engine.menus import as_opening
from monitor.engine.permit import address, permit
from monitor.engine.plan import Obstacle, Plan, Refused, ToolCall
from monitor.engine.step_run import StepRun
from monitor.pilots import labels
from monitor.pilots.forms import code_boxes
from monitor.pilots.model import ModelStuck
from monitor.pilots.selector import Found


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


def perform(call: ToolCall, plan: Plan, obstacle: Obstacle | None) -> None:
    """Raises Refused, or NotDelivered when the page saw nothing."""
    step_run, attempt, page = plan.step_run, plan.step_run.attempt, plan.step_run.page
    control, terms = page.control(call.ref), permit(call, plan.scope, step_run, obstacle)
    is_ticked_already = call.tool == "tick" and control and control.checked
    if control and control.disabled and call.tool != "hover" and not is_ticked_already:
        raise NotDelivered("disabled")  # if it has woken since the last look, the page has changed too
    _take_control_picture(call, control, step_run)
    if call.tool == "attach":
        attempt.user_input.send_ahead(attempt.root / call.text)
    plan.about_to(call)
    attempt.tab.confirms = terms.says_yes
    attempt.tab.dialogs.clear()
    attempt.tab.gate.open()
    if terms.hold:
        attempt.tab.gate.close(terms.hold)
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
        _TOOLS[call.tool](step_run, control or _text_for(call, page), call.text)
    except (NotDelivered, Refused):
        attempt.interactions.pop()
        attempt.tab.gate.open()
        raise
    _note(call, interaction, attempt)
    if control and call.pilot:
        _keep_in_script(call, interaction, Found(call.selector(page), control, call.pilot, call.learned), step_run)
    if not _types_again(attempt.interactions):
        step_run.clock.restart()
    plan.did(call, interaction)


def _take_control_picture(call: ToolCall, control: Control | None, step_run: StepRun) -> None:
    is_learning = (
        call.pilot not in (None, "replay") and call.job != Purpose.DISMISS and not step_run.attempt.model_drives
    )
    if (
        control
        and is_learning
        and control.ref not in step_run.control_pictures
        and (png := capture.screenshot(step_run.attempt.tab))
    ):
        step_run.control_pictures[control.ref] = ControlPicture(png, step_run.attempt.outline(control))


def _note(call: ToolCall, interaction: Interaction, attempt: Attempt) -> None:
    control = interaction.control
    if call.job == Purpose.FILL and control:
        attempt.unsent = [*(one for one in attempt.unsent if one.box.ref != control.ref), Typed(control, call.text)]
    elif interaction.carried or (call.job in (Purpose.CLICK, Purpose.NONE) and not call.guess and call.tool != "hover"):
        attempt.unsent = []
    where = {"role": control.role, "name": control.name[:200], "box": list(control.box)} if control else {}
    attempt.evidence.trace("action", tool=call.tool, pilot=call.pilot, job=call.job, text=interaction.text, **where)


def _keep_in_script(call: ToolCall, interaction: Interaction, found: Found, step_run: StepRun) -> None:
    step_says_how = call.target or interaction.incidental or call.job == Purpose.CODE or call.submits
    action = step_run.ladder.keep(
        found, interaction.before, **({} if step_says_how else {"tool": call.tool, "text": interaction.text})
    )
    if picture := step_run.control_pictures.get(found.control.ref):
        step_run.pictured[action] = picture


def _types_again(interactions: list[Interaction]) -> bool:
    """Which is no progress."""
    last_two = {
        (interaction.tool, interaction.control and interaction.control.name) for interaction in interactions[-2:]
    }
    return len(last_two) == 1 and interactions[-1].tool == "type_text"


def _text_for(call: ToolCall, page: Page) -> Block | None:
    return labels.text_for(call.selector(page), page) if call.tool == "hover" else None


def _hover(step_run: StepRun, item: Item, text: str) -> None:
    step_run.attempt.user_input.hover(item, text)


def _click(step_run: StepRun, control: Control, text: str) -> None:
    passwords = [box for box in step_run.page.controls if box.is_password and box.value]
    step_run.attempt.user_input.click(control, filled=passwords)


def _tick(step_run: StepRun, control: Control, text: str) -> None:
    if not control.checked:
        step_run.attempt.user_input.click(control)


def _type(step_run: StepRun, control: Control, text: str) -> None:
    user_input, value = step_run.attempt.user_input, step_run.attempt.vault.reveal_with_code(text)
    boxes = code_boxes(step_run.page)
    if len(boxes) == len(value) > 1 and control in boxes and {box.origin for box in boxes} == {control.origin}:
        for box, digit in zip(boxes, value, strict=True):
            user_input.type(box, digit)
    elif control.read_only:
        dropdown.fill(step_run.attempt, control, text, step_run.page)
    else:
        user_input.type(control, value)


def _select(step_run: StepRun, picker: Control, text: str) -> None:
    dropdown.choose(step_run.attempt, picker, text, step_run.page, step_run.clock.deadline)


def _attach(step_run: StepRun, control: Control, text: str) -> None:
    file = step_run.attempt.root / text
    if not file.is_file():
        raise Refused(f"the file {quoted(text)} is not in the project", Cause.INTERNAL)
    step_run.attempt.user_input.attach(control, file)


def _press(step_run: StepRun, control: None, text: str) -> None:
    step_run.attempt.user_input.press(parse_keys(text))


def _navigate(step_run: StepRun, control: None, text: str) -> None:
    step_run.attempt.tab.navigate(address(text, step_run.attempt.site))


def _reload(step_run: StepRun, control: None, text: str) -> None:
    step_run.attempt.tab.reload()


def _back(step_run: StepRun, control: None, text: str) -> None:
    if not step_run.attempt.tab.back():
        raise Refused("there is no earlier page to go back to", Cause.BAD_STEP)


def _open_link(step_run: StepRun, control: None, text: str) -> None:
    _navigate(step_run, control, str(step_run.attempt.mailed_link))


_TOOLS: dict[str, Callable[[StepRun, Any, str], None]] = {
    "click": _click,
    "tick": _tick,
    "type_text": _type,
    "select_option": _select,
    "attach": _attach,
    "press_key": _press,
    "navigate": _navigate,
    "hover": _hover,
    "reload": _reload,
    "back": _back,
    "open_link": _open_link,
}
