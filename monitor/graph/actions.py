"""Carrying one tool call out in the browser. Only here does a secret become text for it."""

from collections.abc import Callable
from typing import Any

from monitor.browser import capture
from monitor.browser.errors import NotDelivered
from monitor.checks.forms import code_boxes
from monitor.domain import awake
from monitor.domain.attempt import Portrait
from monitor.domain.keys import parse_keys
from monitor.domain.page import Block, Control, Item, Page
from monitor.domain.script import Job
from monitor.domain.text import quoted
from monitor.domain.traffic import Deed
from monitor.domain.verdict import Cause
from monitor.graph import dropdown
from monitor.graph.calls import Obstacle, Refused, ToolCall
from monitor.graph.context import Attempt, Typed, Work
from monitor.graph.permit import address, permit
from monitor.graph.plans.base import Plan
from monitor.pilots.builtin import labels
from monitor.pilots.want import Found


def perform(call: ToolCall, plan: Plan, obstacle: Obstacle | None) -> None:
    """Raises Refused, or NotDelivered when the page saw nothing."""
    work, attempt, page = plan.work, plan.work.attempt, plan.work.page
    control, terms = page.control(call.ref), permit(call, plan.scope, work, obstacle)
    if control and control.disabled and call.tool != "hover" and not (call.tool == "tick" and control.checked):
        raise NotDelivered("disabled")  # if it has woken since the last look, the page has changed too
    _take_portrait(call, control, work)
    if call.tool == "attach":
        attempt.hands.send_ahead(attempt.root / call.text)
    plan.about_to(call)
    attempt.tab.confirms = terms.says_yes
    attempt.tab.dialogs.clear()
    if terms.routes is not None:
        attempt.tab.gate.close(terms.routes)
    deed = Deed(
        tool=call.tool,
        at=awake.now(),
        before=page,
        control=control,
        text=attempt.vault.scrub(call.text),
        job=call.job,
        submits=call.submits,
        carried=plan.carried(call),
        must_send=terms.routes or (),
    )
    attempt.deeds.append(deed)  # first, since a click may be what freezes the page
    attempt.tab.log.action_begins()
    try:
        _TOOLS[call.tool](work, control or _text_for(call, page), call.text)
    except (NotDelivered, Refused):
        attempt.deeds.pop()
        raise
    _note(call, deed, attempt)
    if control and call.pilot:
        _keep_in_script(call, deed, Found(call.want(page), control, call.pilot, call.learned), work)
    if not _types_again(attempt.deeds):
        work.clock.restart()
    plan.did(call, deed)


def _take_portrait(call: ToolCall, control: Control | None, work: Work) -> None:
    is_learning = call.pilot not in (None, "replay") and call.job != Job.DISMISS and not work.attempt.model_drives
    if control and is_learning and control.ref not in work.portraits and (png := capture.screenshot(work.attempt.tab)):
        work.portraits[control.ref] = Portrait(png, work.attempt.outline(control))


def _note(call: ToolCall, deed: Deed, attempt: Attempt) -> None:
    control = deed.control
    if call.job == Job.FILL and control:
        attempt.unsent = [*(one for one in attempt.unsent if one.box.ref != control.ref), Typed(control, call.text)]
    elif deed.carried or (call.job in (Job.CLICK, Job.NONE) and not call.guess and call.tool != "hover"):
        attempt.unsent = []
    where = {"role": control.role, "name": control.name[:200], "box": list(control.box)} if control else {}
    attempt.evidence.trace("action", tool=call.tool, pilot=call.pilot, job=call.job, text=deed.text, **where)


def _keep_in_script(call: ToolCall, deed: Deed, found: Found, work: Work) -> None:
    step_says_how = call.target or deed.incidental or call.job == Job.CODE or call.submits
    action = work.ladder.keep(found, deed.before, **({} if step_says_how else {"tool": call.tool, "text": deed.text}))
    if portrait := work.portraits.get(found.control.ref):
        work.portrayed[action] = portrait


def _types_again(deeds: list[Deed]) -> bool:
    """Which is no progress."""
    last_two = {(deed.tool, deed.control and deed.control.name) for deed in deeds[-2:]}
    return len(last_two) == 1 and deeds[-1].tool == "type_text"


def _text_for(call: ToolCall, page: Page) -> Block | None:
    return labels.text_for(call.want(page), page) if call.tool == "hover" else None


def _hover(work: Work, item: Item, text: str) -> None:
    work.attempt.hands.hover(item, text)


def _click(work: Work, control: Control, text: str) -> None:
    work.attempt.hands.click(control)


def _tick(work: Work, control: Control, text: str) -> None:
    if not control.checked:
        work.attempt.hands.click(control)


def _type(work: Work, control: Control, text: str) -> None:
    hands, value = work.attempt.hands, work.attempt.vault.reveal_with_code(text)
    boxes = code_boxes(work.page)
    if len(boxes) == len(value) > 1 and control in boxes and {box.origin for box in boxes} == {control.origin}:
        for box, digit in zip(boxes, value, strict=True):
            hands.type(box, digit)
    else:
        hands.type(control, value)


def _select(work: Work, picker: Control, text: str) -> None:
    dropdown.choose(work.attempt, picker, text, work.page, work.clock.deadline)


def _attach(work: Work, control: Control, text: str) -> None:
    file = work.attempt.root / text
    if not file.is_file():
        raise Refused(f"the file {quoted(text)} is not in the project", Cause.INTERNAL)
    work.attempt.hands.attach(control, file)


def _press(work: Work, control: None, text: str) -> None:
    work.attempt.hands.press(parse_keys(text))


def _navigate(work: Work, control: None, text: str) -> None:
    work.attempt.tab.navigate(address(text, work.attempt.site))


def _reload(work: Work, control: None, text: str) -> None:
    work.attempt.tab.reload()


def _back(work: Work, control: None, text: str) -> None:
    if not work.attempt.tab.back():
        raise Refused("there is no earlier page to go back to", Cause.BAD_STEP)


def _open_link(work: Work, control: None, text: str) -> None:
    _navigate(work, control, str(work.attempt.mailed_link))


_TOOLS: dict[str, Callable[[Work, Any, str], None]] = {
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
