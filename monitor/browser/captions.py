"""A field with no label of its own goes by the text that stands beside or above it."""

from dataclasses import replace
from itertools import takewhile

from monitor.domain.page import TICK_ROLES, Block, Control

_MAX_LENGTH = 80
_MAX_DEPTH = 6  # levels from the field up to the part that it shares with the text
_MAX_GAP_ABOVE, _MAX_GAP_BESIDE = 24, 200  # pixels


def captioned(controls: list[Control], blocks: list[Block]) -> tuple[Control, ...]:
    """Both lists are in reading order."""
    fields = [control for control in controls if control.is_field]
    texts = [one for one in blocks if len(one.text) <= _MAX_LENGTH and not one.in_control and not one.heading]
    return tuple(_with_caption(control, fields, texts) if control.is_field else control for control in controls)


def _with_caption(field: Control, fields: list[Control], texts: list[Block]) -> Control:
    near = [text for text in texts if _is_near(text, field)]
    if not near or field.multiline and field.name:
        return field
    label = max(near, key=lambda text: (field.kinship(text), -text.box.gap(field.box)))
    if label.node in field.path:  # inline text has the box of the element around both, so all of it is equally near
        peers = [one for one in fields if label.node in one.path]
        own = _inline_label(field, peers, [text for text in near if label.node in text.path]) or label
        # Of several lines above a lone box, the first may be its label and the last a hint, or the other way round.
        if len(peers) == 1 and not own.extent.shares_line(field.box):
            field = replace(field, name=field.name or label.text)
        label = own
    if not field.name:
        return replace(field, name=label.text)
    return field if label.text in field.labels else replace(field, caption=label.text)


def _is_near(text: Block, field: Control) -> bool:
    in_column = text.box.shares_column(field.box)
    comes_first = text.box.top < field.box.bottom and (text.box.left < field.box.right or field.role in TICK_ROLES)
    is_above_or_beside = comes_first and (in_column or text.box.bottom > field.box.top)
    is_close = is_above_or_beside and text.box.gap(field.box) <= (_MAX_GAP_ABOVE if in_column else _MAX_GAP_BESIDE)
    if not is_close:
        return False
    is_its_content = text.node == field.node or text.text == field.value
    return not is_its_content and len(field.path) - field.kinship(text) <= _MAX_DEPTH


def _inline_label(field: Control, peers: list[Control], texts: list[Block]) -> Block | None:
    """By reading order. Boxes with no words between them, such as the parts of a date, share a label."""
    texts = [text for text in texts if field.role in TICK_ROLES or any(map(str.isalpha, text.text))]
    before = next((text for text in reversed(texts) if text.order < field.order), None)
    after = next((text for text in texts if text.order > field.order), None)
    if field.role in TICK_ROLES:
        return after if _ticks_lead(field, peers, texts) else before
    boxes_lead = not peers[0].name and not any(text.order < peers[0].order for text in texts)
    return after if boxes_lead and len(peers) > 1 else before or after


def _ticks_lead(tick: Control, peers: list[Control], texts: list[Block]) -> bool:
    """Whether the ticks on this line stand before their labels. The two ends of their run tell."""
    on_line: list[Control | Block] = [one for one in peers if one.box.shares_line(tick.box)]
    on_line += [text for text in texts if text.extent.shares_line(tick.box)]
    on_line.sort(key=lambda item: item.order)
    at = on_line.index(tick) if tick in on_line else len(on_line)
    before = list(takewhile(_is_tick_or_text, reversed(on_line[:at])))
    after = list(takewhile(_is_tick_or_text, on_line[at + 1 :]))
    if not after or not isinstance(after[0], Block):
        return False
    starts_with_text = bool(before) and isinstance(before[-1], Block)
    a_box_follows = at + 1 + len(after) < len(on_line)  # and the last text is that box's
    return not starts_with_text or (isinstance(after[-1], Block) and not a_box_follows)


def _is_tick_or_text(item: Control | Block) -> bool:
    return isinstance(item, Block) or item.role in TICK_ROLES
