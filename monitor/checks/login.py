"""Deciding how a sign-in went."""

from collections.abc import Sequence

from monitor.checks import notices
from monitor.checks.attribution import carries
from monitor.checks.forms import code_boxes, main_buttons
from monitor.checks.meaning import concepts, hinted, said
from monitor.checks.triage import bot_check
from monitor.domain.page import Control, Page
from monitor.domain.placeholders import placeholder
from monitor.domain.text import quoted
from monitor.domain.traffic import Deed, Request
from monitor.domain.verdict import Cause, Finding

_APP_CONTROLS = 5


def form_remains(page: Page, submit: Deed) -> bool:
    """Signed-in pages have password boxes too, for API keys and the like; this asks about the sign-in form."""
    typed_into = {(box.name, box.field_name) for box in submit.before.controls if box.is_password and box.value}
    for box in page.controls:
        if box.is_password and (
            (box.name, box.field_name) in typed_into
            or any("sign_in" in said(button) for button in main_buttons(page, box))
        ):
            return True
    return False


def past_the_gate(page: Page, submit: Deed) -> bool:
    """Nothing is asking who we are any more."""
    asks_for_code = bool(code_boxes(page)) and not any("sign_out" in said(control) for control in page.controls)
    return not (page.blank or form_remains(page, submit) or asks_for_code or bot_check(page))


def shows_account(page: Page, before: Sequence[Page], *, awaited: bool) -> bool:
    """A sign-out or account control, or our own name, that no page showed before the credentials went in.

    `awaited`: a message box, or what the next step needs, has newly appeared.
    """
    if any(_is_way_out(control) for control in new_controls(page, before)):
        return True
    if _complaint(page, before) or any(map(_offers_sign_in, page.controls)):
        return False
    name = placeholder("username")
    named = any(name in block.text for block in page.blocks) and len(new_controls(page, before)) >= 2
    return (
        awaited or named or any(name in control.name or _is_account(control) for control in new_controls(page, before))
    )


def looks_like_an_app(page: Page, before: Sequence[Page]) -> bool:
    """The weakest evidence, for apps that hide the account behind an icon: a new, working page with no way in."""
    return (
        len(new_controls(page, before)) >= _APP_CONTROLS
        and not any(map(_offers_sign_in, page.controls))
        and not any(control.is_password for control in page.controls)
        and not _complaint(page, before)
    )


def new_controls(page: Page, before: Sequence[Page]) -> list[Control]:
    new = [{control.ref for control in page.controls_new_since(earlier)} for earlier in before]
    return [control for control in page.controls if all(control.ref in refs for refs in new)]


def rejection(page: Page, submit: Deed, own: Sequence[Request], *, still_asking: bool) -> Finding | None:
    """`still_asking`: the form that was submitted is on the page, with nothing further to fill in."""
    new = [block for block in page.blocks_new_since(submit.before) if not block.in_control]
    said_no = next((block.text for block in new if notices.is_refusal(block.text)), None)
    refused = [one for one in own if one.status in (400, 401, 403, 422) and carries(one, submit)]
    if not page.settled or not (still_asking or (said_no and len(page.controls) < _APP_CONTROLS)):
        return None
    alarm = next((block.text for block in new if block.alarming), None)
    if not said_no and not refused and (not alarm or notices.is_failure(alarm) or page.quiet < 1):
        return None
    text = said_no or alarm
    why = f"it says {quoted(text)}" if text else f"{refused[0].line} answered {refused[0].status}"
    return _refused(submit, why, text or why)


def unread_rejection(page: Page, submit: Deed) -> Finding | None:
    """The form answered in words that we cannot read. Taking them for a no keeps the account from being locked."""
    boxes = [control for control in page.controls if control.editable]
    new = [
        block for block in page.blocks_new_since(submit.before) if not block.in_control and len(block.text.split()) > 1
    ]
    said_so = [block.text for block in new if any(block.box.gap(box.box) < 200 for box in boxes)]
    if len(said_so) != 1 or notices.is_failure(said_so[0]) or notices.is_progress(said_so[0]):
        return None
    return _refused(submit, f"it says {quoted(said_so[0])}", said_so[0])


def _refused(submit: Deed, why: str, seen: str) -> Finding:
    what = "one-time code" if placeholder("totp") in submit.carried else "credentials"
    description = f"The site refused the monitor's {what}: {why}. Check the account and its profile."
    return Finding(Cause.LOGIN_REJECTED, description, "a signed-in page", seen)


def _is_way_out(control: Control) -> bool:
    return "sign_out" in said(control) | concepts(control.href.partition("?")[0].rpartition("//")[2].partition("/")[2])


def _is_account(control: Control) -> bool:
    short = said(control) if len(control.name) <= 30 else frozenset()
    about = short | (hinted(control) if control.role != "link" else frozenset())
    return not control.editable and bool(about & {"account", "sign_out"}) and "sign_up" not in about


def _offers_sign_in(control: Control) -> bool:
    return not control.editable and len(control.name) <= 30 and said(control) - {"account"} == {"sign_in"}


def _complaint(page: Page, before: Sequence[Page]) -> bool:
    new = page.blocks_new_since(before[-1])
    prominent = [block.text for block in new if block.heading or block.announced or len(new) < 8]
    return any(notices.is_failure(text) or notices.is_refusal(text) for text in prominent)
