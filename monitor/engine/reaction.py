"""Whether a page took any notice of an action."""

import re
from collections.abc import Collection, Sequence
from urllib.parse import parse_qs, urlsplit

from monitor.domain.page import Control, Page
from monitor.domain.text import has_text, same_label, words
from monitor.domain.traffic import Interaction, Request
from monitor.engine.attribution import carries, may_be_work

_MASK_ADDS = 4  # letters and digits that a box may put in front, such as a country's code
_ON_THE_PICKER = 8  # pixels from it


def reacted(
    interaction: Interaction, page: Page, traffic: Sequence[Request], known_routes: Collection[str] = ()
) -> bool:
    """`known_routes` are the writes that the action used to send. Without those, the reaction must be one to see."""
    control, before = interaction.control, interaction.before
    takes_text = control and control.editable and not control.read_only
    leads_here = control and control.href and control.href in (before.url, before.raw_url)
    if control and (takes_text or control.checked or leads_here):
        return True  # nothing has to change: it takes the focus, or it was current already
    has_dialog = any(block.layer == -1 for block in page.blocks)
    if has_dialog or _appearance(page) != _appearance(before):
        return True
    stirred = page.changes != before.changes  # which it may do merely because a box lost the focus
    earlier = {request.line for request in traffic if request.started < interaction.at and not request.top}
    later = [one for one in traffic if one.started >= interaction.at and may_be_work(one, interaction)]
    if not known_routes:
        return stirred or any(one.writes or one.line not in earlier or one.body for one in later)
    sent = {one.route for one in later if one.writes or one.socket}
    has_moved = stirred and not sent <= set(known_routes)
    return has_moved or sent >= set(known_routes) or any(one.top or carries(one, interaction) for one in later)


def _appearance(page: Page) -> tuple[object, ...]:
    controls = [
        (one.ref, one.checked, one.value, one.name, one.icon, one.disabled, one.read_only) for one in page.controls
    ]
    return page.url, page.text, controls


def redrawn(control: Control, page: Page) -> Control | None:
    """The control, or the one that the page has drawn in its place."""
    alike = [one for one in page.controls if (one.role, one.name) == (control.role, control.name)]
    return page.control(control.ref) or (alike[0] if len(alike) == 1 else None)


def was_ticked(interaction: Interaction, page: Page, own: Sequence[Request]) -> bool:
    """For a box that is gone: the click reached it, or the site was sent a write or the box's own form."""
    box = interaction.control
    assert box
    sent = [one for one in own if one.started >= interaction.at]
    is_in_the_address = box.field_name in parse_qs(urlsplit(page.raw_url).query)
    return box.checked or box.node in page.clicked_ticks or is_in_the_address or any(one.writes for one in sent)


def holds(box: Control, text: str) -> bool:
    """Boxes reformat what is typed, so only letters and digits are compared, and a mask may add a few."""
    if box.is_password:
        return box.raw_value == text
    shown, typed = (words(one).replace(" ", "") or one.strip() for one in (box.raw_value, text))
    if shown == typed or not typed:
        return shown == typed
    padded = rf"\w{{0,{_MASK_ADDS}}}{re.escape(typed)}(0{{1,2}}|[^\W\d]{{1,3}})?"  # as in "EUR 12.00" or "12 kg"
    is_number = bool(re.search(r"\d", typed))
    has_fixed_start = box.raw_value.endswith(text) and not box.raw_value[: -len(text)][-1:].isalnum()  # "https://"
    return has_fixed_start or (is_number and re.fullmatch(padded, shown) is not None)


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
    faces = [block for block in page.blocks if block.box.gap(picker.box) <= _ON_THE_PICKER]
    faces = [block for block in faces if not any(one.node in block.path for one in options)]
    return any(same_label(block.text, option) or has_text(block.text, option) for block in faces)
