"""A page as the model reads it: a line per element."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar
from urllib.parse import urlsplit

from monitor.checks.meaning import concepts
from monitor.domain.page import TICK_ROLES, Block, Control, HiddenText, Page, Picture
from monitor.domain.text import excerpt, has_text, tidy
from monitor.domain.url_secrets import without_tokens
from monitor.pilots.fingerprint import address_of
from monitor.pilots.nearby import twins_of, words_near
from monitor.pilots.tables import Element, Row, data_rows

PAGE_BYTES = 9000
_MOST_CONTROLS, _MOST_TEXTS = 15, 10  # of those that `find` has found
_LONGEST_VALUE = 200
_BEFORE_A_MATCH = 80  # characters of a long text
_LONG_VALUE = re.compile(r"(?<==)[^&#]{20,}")  # in a query, it may be a credential under any name
_Found = TypeVar("_Found")


def render(page: Page, limit: int = PAGE_BYTES) -> str:
    contents: list[Block | Picture] = [*_besides_labels(page), *page.pictures]
    rows = data_rows([*page.controls, *contents])
    loose = [one for one in contents if not (one.cell and one.row in rows)]
    loose = [one for one in loose if isinstance(one, Block) or one.name]
    items: list[Element | Row] = [*page.controls, *loose, *rows.values()]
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


def matching(page: Page, text: str, hidden: Sequence[HiddenText] = ()) -> str:
    """The lines of whatever holds the text, even as part of a word."""
    controls = _holding(text, page.controls, lambda one: (*one.labels, one.caption, one.value, *one.options))
    listed = {control.node for control in controls}
    blocks = [block for block in page.blocks if not listed.intersection(block.path)]
    blocks = [replace(one, text=_from_match(one.text, text)) for one in _holding(text, blocks, lambda one: [one.text])]
    pictures = _holding(text, page.pictures, lambda one: [one.name])
    unseen = _holding(text, list(dict.fromkeys(hidden)), lambda one: [one.text])
    lines = [_placed(control, page) for control in controls[:_MOST_CONTROLS]]
    lines += [_hidden(one, text, page) for one in unseen[:_MOST_TEXTS]]
    lines += [*map(describe, blocks[:_MOST_TEXTS]), *map(describe, pictures[:_MOST_TEXTS])]
    if left_out := len(controls) + len(unseen) + len(blocks) + len(pictures) - len(lines):
        lines.append(f"({left_out} more match; use more words)")
    return "\n".join(lines) or "Nothing on this page matches, shown or hidden."


def _holding(text: str, items: Sequence[_Found], texts_of: Callable[[_Found], Sequence[str]]) -> list[_Found]:
    """Those with the text as whole words come first."""
    wanted = tidy(text)
    found = [item for item in items if wanted and any(wanted in tidy(one) for one in texts_of(item))]
    return sorted(found, key=lambda item: not any(has_text(one, text) for one in texts_of(item)))


def _from_match(text: str, wanted: str) -> str:
    text = without_tokens(text)  # before an address is cut in two
    start = tidy(text).find(tidy(wanted)) - _BEFORE_A_MATCH
    return f"…{text[start:]}" if start > 0 else text


def _hidden(hidden: HiddenText, wanted: str, page: Page) -> str:
    toggle = next((control for control in page.controls if control.node == hidden.toggle), None)
    behind = f" behind [{toggle.ref}] {named(toggle, page)}" if toggle else ""
    return f"hidden {hidden.kind} {_quote(_from_match(hidden.text, wanted), 200)}{behind}"


def with_context(controls: Sequence[Control], page: Page) -> str:
    return "\n".join(_placed(control, page) for control in controls)


def named(control: Control, page: Page) -> str:
    """For when its page is no longer shown."""
    near = words_near(control, page) if len(twins_of(control, page)) > 1 else ""
    return f"{control.role} {_quote(control.name, 80)}" + (f" near {_quote(near, 60)}" if near else "")


def describe(item: Element) -> str:
    if isinstance(item, Picture):
        called = _quote(item.name, 100) if item.name else f"markup={_quote(item.hints, 80)}"
        return f"image {called}{_flags({'not loaded': item.broken})}"
    if isinstance(item, Block):
        return f"{'heading' if item.heading else 'text'} {_text(item)}"
    states = {
        "password": item.is_password and "password" not in item.name.lower(),
        "filled": item.is_password and item.value,
        "checked" if item.role in TICK_ROLES else "selected": item.checked,
        "collapsed": item.expanded is False,
        "expanded": item.expanded,
        "read-only": item.read_only,
        "required": item.required,
        "invalid": item.invalid,
        "disabled": item.disabled,
        "covered": item.covered and not item.disabled,
        "in overlay": item.layer and not item.covered and item.region not in ("nav", "header", "aside"),
    }
    parts = [f"[{item.ref}] {item.role} {_quote(item.name, 100)}{_flags(states)}"]
    if item.value and not item.is_password:
        parts.append(f"value={_quote(item.value, _LONGEST_VALUE)}")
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
        if control.editable and len(control.value) <= _LONGEST_VALUE:  # a read-only box's value is text too
            own += [one for one in by_text.get(control.value, ()) if one.box.gap(control.box) == 0]
        labels |= {block.order for block in own}
    return [block for block in page.blocks if block.order not in labels or block.heading]


def _line(item: Element | Row, page: Page) -> str:
    if isinstance(item, Row):
        cells = [map(_in_a_cell, cell) for cell in item.cells]
        return " ".join(["row", *[part for cell in cells for part in (*cell, "|")][:-1]])
    if isinstance(item, Control) and item.name and len(twins_of(item, page)) > 1:
        return _placed(item, page)
    return describe(item)


def _in_a_cell(item: Element) -> str:
    if isinstance(item, Control):
        return f"[{item.ref}]"
    return _text(item) if isinstance(item, Block) else describe(item)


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


def _start(item: Element | Row) -> Element:
    return item.first if isinstance(item, Row) else item


def _priority(item: Element | Row) -> tuple[bool, int, float]:
    if isinstance(item, Control):
        rank = 0 if item.editable else 2 if item.role in ("link", "clickable") else 1
    else:
        parts = [one for cell in item.cells for one in cell] if isinstance(item, Row) else [item]
        stands_out = any(isinstance(one, Block) and (one.alarming or one.announced or one.heading) for one in parts)
        rank = 1 if stands_out else 4 if isinstance(item, Picture) else 3
    start = _start(item)
    return not start.in_view and rank > 0, rank, max(-start.box.bottom, start.box.top - 860, 0)
