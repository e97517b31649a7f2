"""Whether a page took any notice of an action."""

from collections.abc import Sequence

from monitor.domain.page import Control, Page
from monitor.domain.text import has_text, same_label
from monitor.domain.traffic import Deed, Request


def reacted(deed: Deed, page: Page, requests: Sequence[Request]) -> bool:
    control, before = deed.control, deed.before
    if control and (control.editable or control.checked or control.href == before.url):
        return True  # nothing has to change: it takes the focus, or it was current already
    earlier = {request.line for request in requests if request.started < deed.at and not request.top}
    sent = any(one.started >= deed.at and (one.writes or one.line not in earlier or one.body) for one in requests)
    states = [[(one.ref, one.checked, one.value) for one in look.controls] for look in (before, page)]
    has_dialog = any(block.layer == -1 for block in page.blocks)
    return sent or has_dialog or page.changes != before.changes or page.url != before.url or states[0] != states[1]


def shows_choice(picker: Control, option: str, page: Page) -> bool:
    """An open list shows every option, so only the picker's own face, or a selected mark, counts."""
    options = [control for control in page.controls if control.role in ("option", "menuitemradio", "radio")]
    if any(one.checked and has_text(one.name, option) and picker.node in one.path for one in options):
        return True
    current = page.control(picker.ref)
    is_open = any(has_text(one.name, option) and not one.checked and one.layer for one in options)
    if (
        current
        and not (is_open and current.editable)
        and any(has_text(text, option) for text in (current.value, *current.labels))
    ):
        return True
    if current and current.tag == "select":
        return False
    faces = [block for block in page.blocks if block.box.gap(picker.box) <= 8]
    faces = [block for block in faces if not any(one.node in block.path for one in options)]
    return any(same_label(block.text, option) or has_text(block.text, option) for block in faces)
