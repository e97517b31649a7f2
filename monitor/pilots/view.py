"""A page as the model reads it: a line per element."""

import json
from collections import Counter
from collections.abc import Sequence

from monitor.checks.meaning import concepts
from monitor.domain.page import TICK_ROLES, Block, Control, Page
from monitor.domain.text import excerpt, has_text
from monitor.pilots.fingerprint import address_of
from monitor.pilots.rows import context_of

PAGE_BYTES = 9000


def render(page: Page, limit: int = PAGE_BYTES) -> str:
    labels = {label for control in page.controls for label in control.labels}
    blocks = [block for block in page.blocks if block.text not in labels or block.heading or block.alarming]
    twins = Counter((control.role, control.name) for control in page.controls)
    items: list[Control | Block] = [*page.controls, *blocks]
    kept, room = [], limit
    for item in sorted(items, key=_priority):
        has_twin = isinstance(item, Control) and item.name and twins[item.role, item.name] > 1
        line = with_context([item], page) if has_twin and isinstance(item, Control) else describe(item)
        room -= len(json.dumps(line))
        if room < 0:
            break
        kept.append((item.order, line))
    left_out = len(items) - len(kept) + page.omitted
    lines = [line for _, line in sorted(kept)] or ["(the page is blank)"]
    return "\n".join([headline(page), *lines, *[f"({left_out} more not shown; use find)"] * bool(left_out)])


def headline(page: Page) -> str:
    busy = " (still loading)" if page.loading else ""
    return f"Page {_quote(page.title, 80)} at {excerpt(page.url, 160)}{busy}"


def matching(page: Page, text: str) -> str:
    controls = [one for one in page.controls if any(has_text(label, text) for label in (*one.labels, one.caption))]
    blocks = [block for block in page.blocks if has_text(block.text, text) and not block.in_control]
    return "\n".join([with_context(controls[:15], page), *map(describe, blocks[:10])]).strip() or "Nothing matches."


def with_context(controls: Sequence[Control], page: Page) -> str:
    return "\n".join(f"{describe(control)} near {_quote(context_of(control, page), 60)}" for control in controls)


def describe(item: Control | Block) -> str:
    if isinstance(item, Block):
        kind = "error" if item.alarming else "heading" if item.heading else "text"
        return f"{kind} {_quote(item.text, 400)}"
    states = {
        "password": item.is_password and "password" not in item.name.lower(),
        "filled": item.is_password and item.value,
        "checked" if item.role in TICK_ROLES else "selected": item.checked,
        "disabled": item.disabled,
        "covered": item.covered and not item.disabled,
        "in overlay": item.layer and not item.covered and item.region not in ("nav", "header", "aside"),
    }
    parts = [f"[{item.ref}] {item.role} {_quote(item.name, 100)}"]
    if flags := ", ".join(state for state, holds in states.items() if holds):
        parts.append(f"({flags})")
    if item.value and not item.is_password:
        parts.append(f"value={_quote(item.value, 200)}")
    if item.options:
        parts.append(f"options=[{', '.join(_quote(one, 60) for one in item.options[:12])}] of {len(item.options)}")
    if item.href:
        parts.append(f"to={_quote(address_of(item), 60)}")
    if item.aliases or item.caption:
        parts.append(f"also={_quote((*item.aliases, item.caption)[0], 60)}")
    if not item.name and item.hints and item.role != "file":
        parts.append(f"markup={_quote(_telling(item.hints), 80)}")
    return " ".join(parts)


def _telling(hints: str) -> str:
    """Most class names are about looks, so those that mean something come first."""
    return " ".join(sorted(hints.split(), key=lambda word: not concepts(word)))


def _quote(text: str, limit: int) -> str:
    """Escaped, so that a page cannot forge a line."""
    return json.dumps(excerpt(text, limit), ensure_ascii=False)


def _priority(item: Control | Block) -> tuple[bool, int, float]:
    if isinstance(item, Control):
        rank = 0 if item.editable else 2 if item.role in ("link", "clickable") else 1
    else:
        rank = 1 if item.alarming or item.announced or item.heading else 3
    return not item.in_view and rank > 0, rank, max(-item.box.bottom, item.box.top - 860, 0)
