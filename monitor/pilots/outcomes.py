"""What the model is told of its own action. Earlier pages are not sent again, so this is all that it keeps of them."""

import json
from collections.abc import Sequence

from monitor.domain.page import Page
from monitor.domain.text import excerpt
from monitor.domain.traffic import Interaction, Request
from monitor.domain.url_secrets import without_tokens
from monitor.pilots.view import named

_SHOWN = 3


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
    if page.url != interaction.before.url:
        parts.append(f"The address is now {_quote(page.url, 120)}.")
    if new:
        more = f" and {len(new) - _SHOWN} more" if len(new) > _SHOWN else ""
        parts.append(f"New text: {', '.join(_quote(block.text) for block in new[:_SHOWN])}{more}.")
    if parts or interaction.tool in ("type_text", "select_option"):
        return " ".join(parts)
    return (
        "The page changed, with no new text." if page.changes != interaction.before.changes else "No text has changed."
    )


def _quote(text: str, limit: int = 80) -> str:
    return json.dumps(excerpt(without_tokens(text), limit), ensure_ascii=False)
