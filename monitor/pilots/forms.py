"""Says which controls belong together, and what their form is for."""

from monitor.domain.page import Control, Item, Page
from monitor.pilots.meaning import GOES_ON, asked_for, concepts, hinted, meant, said

_OTHER_PURPOSES = {"sign_up", "subscribe", "recover", "search", "feedback", "pay", "delete", "save"}
WHO = frozenset({"email", "user", "sign_in", "account"})
_NOT_WHO = {"search", "subscribe", "company", "code"}
_SHORTEST_CODE, _LONGEST_CODE = 4, 8  # characters of a one-time code


def is_button(control: Control) -> bool:
    return control.role in ("button", "clickable", "element") or (control.role == "link" and not control.href)


def is_text_box(control: Control) -> bool:
    """Says whether it takes plain text. Sites give a username's box the type `search` too, to stop autofill."""
    is_for_searching = control.role == "searchbox" and not _is_named_for_a_username(control)
    return control.editable and not control.is_password and not is_for_searching and control.role != "editor"


def _is_named_for_a_username(box: Control) -> bool:
    about = asked_for(box)
    return "username" in box.autocomplete or (bool(about & WHO) and "search" not in about | hinted(box))


def is_picker(control: Control) -> bool:
    return control.role in ("combobox", "listbox") or control.read_only


def form_controls(page: Page, field: Control) -> list[Control]:
    """Returns its form's controls, or else those of the smallest part of the page that also has a real button."""
    if field.form:
        members = [control for control in page.controls if control.form == field.form]
        if any(map(_could_submit, members)):
            return members
    for node in reversed(field.path):
        members = [control for control in page.controls_in(node) if control.form in (0, field.form)]
        if any(map(_could_submit, members)):
            return members
    return [control for control in page.controls if control.form == field.form]


def _could_submit(control: Control) -> bool:
    if not is_button(control) or meant(control) & {"view", "close", "password", "recover"} and not control.submits:
        return False
    return control.submits or bool(control.name and (control.role == "button" or said(control) & GOES_ON))


def main_buttons(page: Page, field: Control) -> list[Control]:
    buttons = list(filter(_could_submit, form_controls(page, field)))
    return [button for button in buttons if button.submits] or buttons


def heading_over(page: Page, item: Item) -> str:
    above = [block for block in page.blocks if block.heading and block.order < item.order]
    return max(above, key=lambda block: (item.shared_depth(block), block.order)).text if above else ""


def has_other_purpose(page: Page, field: Control) -> bool:
    """Says whether the field's form signs people up, subscribes them, searches: anything but signing in."""
    buttons = frozenset().union(*map(said, main_buttons(page, field)))
    if "sign_in" in buttons:
        return False
    if sum(control.is_password for control in form_controls(page, field)) > 1:
        return True
    heading = concepts(heading_over(page, field))
    if "sign_in" not in heading and heading & {"sign_up", "subscribe", "recover"}:
        return True
    return bool(buttons & _OTHER_PURPOSES) and not any(
        said(button) & GOES_ON and not said(button) & _OTHER_PURPOSES for button in main_buttons(page, field)
    )


def goes_with_password(page: Page, box: Control, password: Control) -> bool:
    """Says whether the box is in the same sign-in. It may stand apart, if the password's form asks for no name."""
    members = form_controls(page, password)
    if box in members:
        return True
    return not any(map(_may_ask_who, members)) and _leads_up_to(page, box, password)


def is_only_box_before(page: Page, box: Control, password: Control) -> bool:
    """Says whether it is the only box before the password in its form, and so the username's under any name."""
    boxes = [other for other in form_controls(page, password) if other.editable and other.order < password.order]
    is_elsewhere = (box.layer, box.region) != (password.layer, password.region)
    if boxes != [box] or box.is_password or box.multiline or is_elsewhere:
        return False
    about = asked_for(box) | hinted(box)
    return not about & {"search", "subscribe", "coupon"} and box.autocomplete != "one-time-code"


def _may_ask_who(box: Control) -> bool:
    return is_text_box(box) and bool(said(box) & WHO or not said(box) & _NOT_WHO)


def _leads_up_to(page: Page, box: Control, password: Control) -> bool:
    """Tells a sign-in's box from a newsletter's, which has a button, a heading or a corner of its own."""
    if any(getattr(box, place) != getattr(password, place) for place in ("origin", "layer", "region")):
        return False
    if "username" in box.autocomplete and not has_other_purpose(page, box):
        return True
    part = box.path[min(box.shared_depth(password), len(box.path) - 1)]  # the largest without the password
    around = [other for other in page.controls if part in other.path or box.order < other.order < password.order]
    has_own_button = any(_could_submit(other) and "sign_in" not in said(other) for other in around)
    about = hinted(box).union(*(concepts(block.text) for block in page.blocks_in(part)))
    if box.order > password.order or has_own_button or about & {"search", "subscribe"}:
        return False
    if any(other.multiline for other in around):
        return False
    heading = heading_over(page, box)
    is_under_sign_in = "sign_in" in concepts(heading)
    asks_who = box.type == "email" or bool((asked_for(box) | hinted(box)) & WHO)
    return is_under_sign_in or (asks_who and heading == heading_over(page, password))


def code_boxes(page: Page) -> list[Control]:
    """Returns the box for a one-time code, or its row of boxes with a digit each."""
    boxes = [control for control in page.controls if control.editable and not control.multiline]
    digits = [box for box in boxes if box.max_length == 1]
    if len(digits) >= _SHORTEST_CODE:
        return digits
    named = [box for box in boxes if box.autocomplete == "one-time-code" or _asks_for_code(page, box)]
    return named if len(named) >= _SHORTEST_CODE else named[:1]


def _asks_for_code(page: Page, box: Control) -> bool:
    about = asked_for(box) or hinted(box)
    if "code" not in about or about & {"search", "message", "chat", "coupon", "address"}:
        return False
    fits_a_code = _SHORTEST_CODE <= box.max_length <= _LONGEST_CODE
    return any(said(button) & (GOES_ON | {"send"}) for button in main_buttons(page, box)) or fits_a_code
