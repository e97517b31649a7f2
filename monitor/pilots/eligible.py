"""Says which controls could do a job at all. Every pilot chooses among these, the model too."""

from collections.abc import Callable

from monitor.domain.page import PRESS_ROLES, ROLES, TICK_ROLES, Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import has_text, same_label, words
from monitor.pilots import forms, notices
from monitor.pilots.meaning import (
    CONSEQUENTIAL,
    DESTRUCTIVE,
    GOES_ON,
    actions,
    asked_for,
    meant,
    other_words,
    said,
    things,
)
from monitor.pilots.rows import inside
from monitor.pilots.selector import LABELLED, Selector

_NOT_SENDING = CONSEQUENTIAL | {"attach", "speak", "stop", "search", "retry", "copy", "download", "settings", "close"}
_NOT_SENDING |= {"cancel", "back", "feedback", "edit", "save", "print"}
_NOT_SUBMITTING = {"view", "close", "cancel", "back", "retry", "help", "download", "copy", "print", "search", "attach"}
_NOT_A_NAME = {"search", "subscribe", "amount", "coupon", "card", "feedback"}
_NOT_CHATTING = {"feedback", "instructions", "subscribe", "coupon", "amount", "card"}
_NOT_CHATTING |= {"email", "password", "name", "phone", "user"}
_FARTHEST_SEND = 400  # pixels from the message box


def eligible(selector: Selector, page: Page) -> list[Control]:
    return [control for control in of_the_right_kind(selector, page) if not is_off_limits(control, selector)]


def of_the_right_kind(selector: Selector, page: Page) -> list[Control]:
    fits = _FITS[selector.job]
    within = selector.target and selector.target.within
    return [
        control
        for control in (inside(within, page.controls, page) if within else page.controls)
        if control.ref not in selector.exclude and fits(control, selector, page) and _has_the_role(control, selector)
    ]


def _has_the_role(control: Control, selector: Selector) -> bool:
    if control.role == "element" and selector.label not in control.locators:
        return False
    return not selector.target or not selector.target.role or control.role in ROLES[selector.target.role]


def is_off_limits(control: Control, selector: Selector) -> bool:
    """Says whether it is a bot check, or has consequences that the flow did not name."""
    if any(map(notices.is_bot_check, control.labels)):
        return True
    if control.editable or control.role == "combobox":
        return False
    if selector.job not in LABELLED:
        return bool(meant(control) & CONSEQUENTIAL) and not _also_signs_in(control, selector)
    asked = selector.label or (selector.action.control.name if selector.action and selector.action.control else "")
    if not meant(control) & DESTRUCTIVE or _is_called(control, asked):
        return False
    if not selector.target or (meant(control) & DESTRUCTIVE) - actions(asked):
        return True
    # "Pay" may be "Pay $12 now", but "Delete" is not "Delete account". A row's button often names its row.
    named = f"{asked} {selector.target.within or ''}"
    more = (things(control.name) - things(named)) | (other_words(control.name) - other_words(named))
    return any(not word.isdigit() for word in more) or bool(words(control.name) and not has_text(control.name, asked))


def _is_called(control: Control, label: str) -> bool:
    is_named = label in control.locators or any(same_label(name, label) for name in control.labels)
    return is_named or not (label or control.name)


def _also_signs_in(control: Control, selector: Selector) -> bool:
    """Says whether it offers a sign-in too, as "Log in or sign up" does."""
    return (
        selector.job in (Purpose.ENTRY, Purpose.SUBMIT)
        and "sign_in" in said(control)
        and not said(control) & DESTRUCTIVE
    )


def _username(control: Control, selector: Selector, page: Page) -> bool:
    if selector.anchor and forms.is_only_box_before(page, control, selector.anchor):
        return True
    if not forms.is_text_box(control) or control.multiline or said(control) & _NOT_A_NAME:
        return False
    if selector.anchor:
        return forms.goes_with_password(page, control, selector.anchor)
    return not forms.has_other_purpose(page, control)


def _code(control: Control, selector: Selector, page: Page) -> bool:
    """Says whether it could take a one-time code. A row of digit boxes goes by its first."""
    is_line = control.editable and not control.multiline and control.role != "searchbox"
    return is_line and control not in forms.code_boxes(page)[1:]


def _submit(control: Control, selector: Selector, page: Page) -> bool:
    if not selector.anchor or control.role not in PRESS_ROLES:
        return False
    if control not in forms.form_controls(page, selector.anchor):
        return False
    return bool(said(control) & GOES_ON) or not meant(control) & _NOT_SUBMITTING


def _message(control: Control, selector: Selector, page: Page) -> bool:
    if not forms.is_text_box(control) or control.type not in ("", "text"):
        return False
    about = asked_for(control)
    if about & _NOT_CHATTING and not about & {"send", "chat"} or "search" in about and not about & {"send", "message"}:
        return False
    if about & {"feedback", "instructions"} or "search" in about and "send" not in about and not control.multiline:
        return False
    if not control.form:
        return True
    others = [other for other in page.controls if other.form == control.form and other is not control]
    asks_who = any(other.editable and (other.type == "email" or said(other) & {"email", "phone"}) for other in others)
    buttons = [said(button) for button in forms.main_buttons(page, control)]
    return not asks_who and not (buttons and all(button & {"feedback", "subscribe", "search"} for button in buttons))


def _send(control: Control, selector: Selector, page: Page) -> bool:
    box = selector.anchor
    if not box or not forms.is_button(control):
        return False
    if control.layer != box.layer or control.box.gap(box.box) > _FARTHEST_SEND:
        return False
    about = meant(control)
    return not about & _NOT_SENDING or (
        "send" in about and not about & (CONSEQUENTIAL | {"feedback", "attach", "speak"})
    )


def _way_in(control: Control, selector: Selector, page: Page) -> bool:
    fills_in = control.submits and any(other.editable and other.form == control.form for other in page.controls)
    return control.role in PRESS_ROLES and not fills_in


_FITS: dict[Purpose, Callable[[Control, Selector, Page], bool]] = {
    Purpose.ENTRY: _way_in,
    Purpose.USERNAME: _username,
    Purpose.PASSWORD: lambda control, _, page: control.is_password and not forms.has_other_purpose(page, control),
    Purpose.CODE: _code,
    Purpose.SUBMIT: _submit,
    Purpose.EXTRA: lambda *_: True,
    Purpose.LAUNCHER: _way_in,
    Purpose.MESSAGE: _message,
    Purpose.SEND: _send,
    Purpose.DISMISS: lambda control, *_: bool(control.layer) and control.role in PRESS_ROLES and not control.covered,
    Purpose.OPEN: lambda control, *_: control.role in PRESS_ROLES and not control.submits,
    Purpose.CLICK: lambda *_: True,
    Purpose.FILL: lambda control, *_: control.editable or control.type == "range",
    Purpose.SELECT: lambda control, *_: forms.is_picker(control) or forms.is_button(control),
    Purpose.TICK: lambda control, *_: control.role in TICK_ROLES,
    Purpose.UPLOAD: lambda control, *_: control.role == "file" or forms.is_button(control),
}
