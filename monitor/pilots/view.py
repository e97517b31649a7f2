"""A page as the model reads it: a line per element."""

import json
import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from monitor.checks.meaning import concepts
from monitor.domain.page import TICK_ROLES, Block, Control, Page
from monitor.domain.text import excerpt, has_text
from monitor.domain.url_secrets import without_tokens
from monitor.pilots.fingerprint import address_of
from monitor.pilots.nearby import twins_of, words_near
from monitor.pilots.tables import Row, data_rows

PAGE_BYTES = 9000
_LONG_VALUE = re.compile(r"(?<==)[^&#]{20,}")  # in a query, it may be a credential under any name


def render(page: Page, limit: int = PAGE_BYTES) -> str:
    blocks = _besides_labels(page)
    rows = data_rows([*page.controls, *blocks])
    loose = [block for block in blocks if not (block.cell and block.row in rows)]
    items: list[Control | Block | Row] = [*page.controls, *loose, *rows.values()]
    kept, room = [], limit
    for item in sorted(items, key=_priority):
        line = _line(item, page)
        room -= len(json.dumps(line))
        if room < 0:
            break
        is_row = isinstance(item, Row)  # which goes before the controls in it
        kept.append((_start(item).order, not is_row, line))
    left_out = len(items) - len(kept) + page.omitted
    lines = [line for *_, line in sorted(kept)] or ["(the page is blank)"]
    more = [f"({left_out} more not shown; use find)"] if left_out else []
    return "\n".join([headline(page), *lines, *more])


def headline(page: Page) -> str:
    busy = " (still loading)" if page.loading else ""
    return f"Page {_quote(page.title, 80)} at {excerpt(without_tokens(page.url), 160)}{busy}"


def matching(page: Page, text: str) -> str:
    controls = [one for one in page.controls if any(has_text(label, text) for label in (*one.labels, one.caption))]
    blocks = [block for block in page.blocks if has_text(block.text, text) and not block.in_control]
    return "\n".join([with_context(controls[:15], page), *map(describe, blocks[:10])]).strip() or "Nothing matches."


def with_context(controls: Sequence[Control], page: Page) -> str:
    return "\n".join(_placed(control, page) for control in controls)


def named(control: Control, page: Page) -> str:
    """For when its page is no longer shown."""
    near = words_near(control, page) if len(twins_of(control, page)) > 1 else ""
    return f"{control.role} {_quote(control.name, 80)}" + (f" near {_quote(near, 60)}" if near else "")


def describe(item: Control | Block) -> str:
    if isinstance(item, Block):
        return f"{'heading' if item.heading else 'text'} {_text(item)}"
    states = {
        "password": item.is_password and "password" not in item.name.lower(),
        "filled": item.is_password and item.value,
        "checked" if item.role in TICK_ROLES else "selected": item.checked,
        "required": item.required,
        "invalid": item.invalid,
        "disabled": item.disabled,
        "covered": item.covered and not item.disabled,
        "in overlay": item.layer and not item.covered and item.region not in ("nav", "header", "aside"),
    }
    parts = [f"[{item.ref}] {item.role} {_quote(item.name, 100)}{_flags(states)}"]
    if item.value and not item.is_password:
        parts.append(f"value={_quote(item.value, 200)}")
    if item.options:
        parts.append(f"options=[{', '.join(_quote(one, 60) for one in item.options[:12])}] of {len(item.options)}")
    if item.href:
        parts.append(f"to={_quote(_address(item), 100)}")
    if item.aliases or item.caption:
        parts.append(f"also={_quote((*item.aliases, item.caption)[0], 60)}")
    if not item.name and item.hints and item.role != "file":
        parts.append(f"markup={_quote(_telling(item.hints), 80)}")
    return " ".join(parts)


def _besides_labels(page: Page) -> list[Block]:
    """The text that no control's line says already. The same words elsewhere on the page are kept."""
    by_text: dict[str, list[Block]] = {}
    for block in page.blocks:
        by_text.setdefault(block.text, []).append(block)
    labels = set()
    for control in page.controls:
        alike = [block for label in control.labels for block in by_text.get(label, ())]
        own = [one for one in alike if control.node in one.path or (one.in_control and one.node in control.path)]
        if alike and not own and control.is_field:
            own = [max(alike, key=lambda one: (control.kinship(one), -one.extent.gap(control.box)))]
        labels |= {block.order for block in own}
    return [block for block in page.blocks if block.order not in labels or block.heading]


def _line(item: Control | Block | Row, page: Page) -> str:
    if isinstance(item, Row):
        cells = [[_text(one) if isinstance(one, Block) else f"[{one.ref}]" for one in cell] for cell in item.cells]
        return " ".join(["row", *[part for cell in cells for part in (*cell, "|")][:-1]])
    if isinstance(item, Control) and item.name and len(twins_of(item, page)) > 1:
        return _placed(item, page)
    return describe(item)


def _placed(control: Control, page: Page) -> str:
    if near := words_near(control, page):
        return f"{describe(control)} near {_quote(near, 60)}"
    twins = twins_of(control, page)
    return describe(control) + (f" nth={twins.index(control) + 1}" if len(twins) > 1 else "")


def _text(block: Block) -> str:
    """Prices and warnings are red too, so whether it is an error is left to its words."""
    return _quote(block.text, 400) + _flags({"red": block.red, "announced": block.announced})


def _flags(states: Mapping[str, object]) -> str:
    holding = ", ".join(state for state, holds in states.items() if holds)
    return f" ({holding})" if holding else ""


def _address(link: Control) -> str:
    path, mark, fragment = address_of(link).partition("#")
    query = urlsplit(link.href).query
    return _LONG_VALUE.sub("…", without_tokens(f"{path}{'?' if query else ''}{query}{mark}{fragment}"))


def _telling(hints: str) -> str:
    """Most class names are about looks, so those that mean something come first."""
    return " ".join(sorted(hints.split(), key=lambda word: not concepts(word)))


def _quote(text: str, limit: int) -> str:
    """Escaped, so that a page cannot forge a line."""
    return json.dumps(excerpt(without_tokens(text), limit), ensure_ascii=False)


def _start(item: Control | Block | Row) -> Control | Block:
    return item.first if isinstance(item, Row) else item


def _priority(item: Control | Block | Row) -> tuple[bool, int, float]:
    if isinstance(item, Control):
        rank = 0 if item.editable else 2 if item.role in ("link", "clickable") else 1
    else:
        parts = [one for cell in item.cells for one in cell] if isinstance(item, Row) else [item]
        stands_out = any(isinstance(one, Block) and (one.alarming or one.announced or one.heading) for one in parts)
        rank = 1 if stands_out else 3
    start = _start(item)
    return not start.in_view and rank > 0, rank, max(-start.box.bottom, start.box.top - 860, 0)
