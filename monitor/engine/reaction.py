"""Whether a page took any notice of an action."""

import re
from collections.abc import Collection, Sequence
from operator import attrgetter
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
    """Whether anything came of the action. If it does not send its `known_routes`, a change must be visible."""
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
    later = [request for request in traffic if request.started >= interaction.at and may_be_work(request, interaction)]
    if not known_routes:
        return stirred or any(request.writes or request.line not in earlier or request.body for request in later)
    sent = {request.route for request in later if request.writes or request.socket}
    has_moved = stirred and not sent <= set(known_routes)
    did_its_work = sent >= set(known_routes) or any(request.top or carries(request, interaction) for request in later)
    return has_moved or did_its_work


def _appearance(page: Page) -> tuple[object, ...]:
    looks = attrgetter("ref", "checked", "value", "name", "icon", "disabled", "read_only")
    return page.url, page.text, list(map(looks, page.controls))


def redrawn(control: Control, page: Page) -> Control | None:
    """Finds the control on this page, or the one that the page has drawn in its place."""
    alike = [other for other in page.controls if (other.role, other.name) == (control.role, control.name)]
    return page.control(control.ref) or (alike[0] if len(alike) == 1 else None)


def was_set(interaction: Interaction, page: Page, own: Sequence[Request], *, on: bool) -> bool:
    """Whether a box that is gone was turned on or off: the click reached it, or the site got a write or its form."""
    box = interaction.control
    assert box
    sent = [request for request in own if request.started >= interaction.at]
    is_in_the_address = on and box.field_name in parse_qs(urlsplit(page.raw_url).query)
    was_clicked = box.node in page.clicked_ticks or is_in_the_address or any(request.writes for request in sent)
    return box.checked == on or was_clicked


def holds(box: Control, text: str) -> bool:
    """Whether the box holds the text. It may reformat, so only letters and digits count, and a mask may add a few."""
    if box.is_password:
        return box.raw_value == text
    shown, typed = (words(value).replace(" ", "") or value.strip() for value in (box.raw_value, text))
    if shown == typed or not typed:
        return shown == typed
    padded = rf"\w{{0,{_MASK_ADDS}}}{re.escape(typed)}(0{{1,2}}|[^\W\d]{{1,3}})?"  # as in "EUR 12.00" or "12 kg"
    is_number = bool(re.search(r"\d", typed))
    has_fixed_start = box.raw_value.endswith(text) and not box.raw_value[: -len(text)][-1:].isalnum()  # "https://"
    return has_fixed_start or (is_number and re.fullmatch(padded, shown) is not None)


def shows_choice(picker: Control, option: str, page: Page) -> bool:
    """Whether the picker's own face or a selected mark shows the option. An open list shows them all."""
    options = [control for control in page.controls if control.role in ("option", "menuitemradio", "radio")]
    if any(choice.checked and has_text(choice.name, option) and picker.node in choice.path for choice in options):
        return True
    current = page.control(picker.ref)
    is_open = any(has_text(choice.name, option) and not choice.checked and choice.layer for choice in options)
    is_filtering = current and is_open and current.editable
    if current and not is_filtering and any(has_text(text, option) for text in (current.value, *current.labels)):
        return True
    if current and current.tag == "select":
        return False
    faces = [block for block in page.blocks if block.box.gap(picker.box) <= _ON_THE_PICKER]
    faces = [block for block in faces if not any(choice.node in block.path for choice in options)]
    return any(same_label(block.text, option) or has_text(block.text, option) for block in faces)
