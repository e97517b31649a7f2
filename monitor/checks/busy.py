"""Signs that a reply is still on its way. No one sign is enough, and each counts only near the conversation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.checks.conversation import CURSORS, Conversation
from monitor.domain.page import Block, BusyIndicator, Control, Item, Page
from monitor.pilots.meaning import meant

_BESIDE_THE_BOX = 120  # pixels
_MAX_DEPTH = 6  # levels from the box up to the part that it shares with something beside it


@dataclass(frozen=True)
class Busy:
    firm: tuple[str, ...] = ()  # in words; a person could not go on chatting
    animations: tuple[str, ...] = ()  # the shapes of spinners and of parts marked busy; healthy pages leave some on
    vague: bool = False  # a button beside the box has changed into something unknown
    moving: bool = False  # any animation is near the reply, even one that was there before we sent

    def __bool__(self) -> bool:
        return bool(self.firm or self.animations)


def signs(conversation: Conversation, reply: Sequence[Block], idle: Page, typed: Page) -> Busy:
    """`idle` is the page before we typed, and `typed` the page as we sent."""
    page, box = conversation.page, conversation.box
    known = {control.ref for control in page.controls_new_since(idle)}
    new = [control for control in page.controls_new_since(typed) if control.ref in known and control.role != "link"]
    fresh = [sign for sign in _new_signs(page, typed) if _is_near(sign, conversation, reply)]
    latest = [sign for sign in page.signs if not _is_in_earlier_message(sign, conversation)]
    was_writable = not any(one.read_only for one in idle.controls if box and one.name == box.name)
    firm = {
        "a stop button is showing": any(_stops(control, box) for control in new),
        "the message box is disabled": box is not None and (box.disabled or (box.read_only and was_writable)),
    }
    cursor = ["cursor"] if reply and reply[-1].text[-1] in CURSORS[:-1] else []
    return Busy(
        firm=tuple(words for words, showing in firm.items() if showing),
        animations=(*(sign.shape for sign in fresh), *cursor),
        moving=bool(cursor) or any(_is_near(sign, conversation, reply) for sign in latest),
        vague=any(not control.name and _is_beside(control, box) and not conversation.holds(control) for control in new),
    )


def _stops(control: Control, box: Control | None) -> bool:
    about = meant(control)
    return not control.disabled and ("stop" in about or ("cancel" in about and _is_beside(control, box)))


def _new_signs(page: Page, before: Page) -> list[BusyIndicator]:
    old_nodes, old_shapes = {sign.node for sign in before.signs}, Counter(sign.shape for sign in before.signs)
    more = Counter(sign.shape for sign in page.signs) - old_shapes
    return [sign for sign in page.signs if sign.node not in old_nodes and sign.shape in more]


def _is_near(sign: BusyIndicator, conversation: Conversation, reply: Sequence[Block]) -> bool:
    if reply and sign.node in reply[-1].path:
        return True
    if conversation.holds(sign, side_by_side=True):
        return not reply or sign.order > reply[0].order  # one in front of the text decorates an avatar
    return _is_beside(sign, conversation.box)


def _is_in_earlier_message(sign: BusyIndicator, conversation: Conversation) -> bool:
    echo, box = conversation.echo, conversation.box
    return bool(echo and box and sign.kinship(echo) > echo.kinship(box) and not conversation.holds(sign))


def _is_beside(item: Item, box: Control | None) -> bool:
    if box is None:
        return False
    return item.box.gap(box.box) <= _BESIDE_THE_BOX and len(box.path) - item.kinship(box) <= _MAX_DEPTH
