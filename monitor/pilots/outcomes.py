"""What the model is told of its own action. Earlier pages are not sent again, so this is all that it keeps of them."""

import json
from collections.abc import Sequence

from monitor.domain.page import TICK_ROLES, Block, Control, Page
from monitor.domain.text import excerpt
from monitor.domain.traffic import Interaction, Request
from monitor.domain.url_secrets import without_tokens
from monitor.pilots.view import named

_SHOWN = 3
_SETS_A_VALUE = ("type_text", "select_option")


def action(interaction: Interaction) -> str:
    control = named(interaction.control, interaction.before) if interaction.control else ""
    return {
        "type_text": f"Typed {_quote(interaction.text)} into {control}.",
        "select_option": f"Chose {_quote(interaction.text)} in {control}.",
        "press_key": f"Pressed {_quote(interaction.text)}.",
        "navigate": f"Opened {_quote(interaction.text)}.",
    }.get(interaction.tool, f"Clicked {control}.")


def effect(interaction: Interaction, page: Page, caused: Sequence[Request]) -> str:
    writes = [one for one in caused if one.writes and one.status][:_SHOWN]
    parts = [f"{without_tokens(one.line)} answered {one.status}." for one in writes]
    new = sorted(page.blocks_new_since(interaction.before), key=lambda one: not (one.announced or one.heading))
    values = {control.value for control in page.controls if control.read_only}
    new = [block for block in new if block.text not in values]
    if page.url != interaction.before.url:
        parts.append(f"The address is now {_quote(page.url, 120)}.")
    parts += _changes_to_controls(interaction, page)[:_SHOWN]
    if new:
        parts.append(f"New text: {_listed(new)}.")
    elif gone := interaction.before.blocks_new_since(page):
        parts.append(f"Text that has gone: {_listed(gone)}.")
    if parts or interaction.tool in _SETS_A_VALUE:
        return " ".join(parts)
    has_changed = page.changes != interaction.before.changes
    return "The page changed, with no new text." if has_changed else "Nothing on the page has changed."


def _changes_to_controls(interaction: Interaction, page: Page) -> list[str]:
    """A sentence for each control whose value or state is new, the one that was used first."""
    used, sentences = interaction.control and interaction.control.ref, []
    for control in sorted(page.controls, key=lambda one: one.ref != used):
        before = interaction.before.control(control.ref)
        was_set = control.ref == used and interaction.tool in _SETS_A_VALUE
        if before and (change := _change(before, control, interaction.text if was_set else None)):
            sentences.append(f"The {named(control, page)} {change}.")
    return sentences


def _change(before: Control, now: Control, given: str | None) -> str:
    """`given` is what the action put into it, which is told again only if the box made something else of it."""
    if given and not now.value and now.editable:
        return "is empty"
    if now.raw_value != before.raw_value and now.value != given:
        if now.is_password and now.value:
            return "" if given else "is now filled"
        return f"now holds {_quote(now.value)}" if now.value else "is now empty"
    if now.checked != before.checked:
        return f"is {'now' if now.checked else 'no longer'} {'checked' if now.role in TICK_ROLES else 'selected'}"
    if bool(now.expanded) != bool(before.expanded):
        return f"is now {'expanded' if now.expanded else 'collapsed'}"
    if now.disabled != before.disabled:
        return f"is now {'disabled' if now.disabled else 'enabled'}"
    return ""


def _listed(blocks: Sequence[Block]) -> str:
    more = f" and {len(blocks) - _SHOWN} more" if len(blocks) > _SHOWN else ""
    return ", ".join(_quote(block.text) for block in blocks[:_SHOWN]) + more


def _quote(text: str, limit: int = 80) -> str:
    return json.dumps(excerpt(without_tokens(text), limit), ensure_ascii=False)
