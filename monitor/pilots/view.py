"""Writes a page as the model reads it: a line for each element, with the words that tell like controls apart."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from monitor.domain.page import TICK_ROLES, Block, Control, HiddenText, Page, Picture
from monitor.domain.text import excerpt, has_text, tidy, words
from monitor.domain.url_secrets import without_tokens
from monitor.pilots.fingerprint import address_of
from monitor.pilots.meaning import concepts
from monitor.pilots.rows import context_of

_RECORD_TAGS = {"tr", "li", "article"}


def _namesakes(control: Control, page: Page) -> list[Control]:
    """Returns the controls with its role and name, itself too, in reading order."""
    return [other for other in page.controls if (other.role, other.name) == (control.role, control.name)]


def words_near(control: Control, page: Page) -> str:
    """Returns the words that tell it from its namesakes, or nothing rather than another record's."""
    namesakes = _namesakes(control, page)
    others = [other for other in namesakes if other.node not in control.path and control.node not in other.path]
    if not others:
        return context_of(control, page)
    depth = max(control.shared_depth(namesake) for namesake in others)
    shared, own = control.path[depth - 1], control.path[depth]
    peers = [namesake for namesake in namesakes if shared in namesake.path[:-1]]
    theirs = {namesake.path[depth] for namesake in peers} - {own}
    blocks = [
        block
        for block in page.blocks_in(shared)
        if words(block.text) and control.node not in block.path and block.text not in control.labels
    ]
    repeated = {block.text for block in blocks if theirs.intersection(block.path)}
    rows = [node for node in control.path[depth:] if node == control.row or page.nodes[node].tag in _RECORD_TAGS]
    for record in (*reversed(rows), own):
        if inside := [block for block in blocks if record in block.path]:
            return _title(control, inside, repeated)
    if rows:
        return ""
    return _in_a_run(control, peers, [block for block in blocks if not theirs.intersection(block.path)])


def _title(control: Control, record: list[Block], repeated: set[str]) -> str:
    distinctive = [block for block in record if block.text not in repeated] or record
    headings = [block for block in distinctive if block.heading and block.order < control.order]
    return (headings[-1] if headings else min(distinctive, key=lambda block: not block.heading)).text


def _in_a_run(control: Control, peers: list[Control], blocks: list[Block]) -> str:
    """Finds a record's words where it reaches to the next namesake. The first shows on which side they are."""
    first, at = peers[0], peers.index(control)
    beside_first = [block for block in blocks if block.extent.shares_line(first.box)]
    controls_lead = bool(beside_first) and beside_first[0].order > first.order
    namesakes_before = at + 1 if controls_lead else at
    run = [block for block in blocks if sum(peer.order < block.order for peer in peers) == namesakes_before]
    if not run:
        return ""
    if controls_lead:
        return run[0].text
    return max(run, key=lambda block: (block.extent.shares_line(control.box), block.heading, block.order)).text


Element = Control | Block | Picture
_MAX_TEXTS_IN_A_CELL = 3


class Row(NamedTuple):
    first: Element
    cells: list[list[Element]]


def data_rows(items: Sequence[Element]) -> dict[int, Row]:
    """Returns the rows of data by their nodes. Tables that only lay the page out are left out."""
    members: dict[int, list[Element]] = defaultdict(list)
    for item in sorted(items, key=lambda item: item.order):
        if item.row and item.cell:
            members[item.row].append(item)
    around_a_table = {node for row, (first, *_) in members.items() for node in first.path if node != row}
    rows = {node: _row(inside) for node, inside in members.items() if node not in around_a_table}
    return {node: row for node, row in rows.items() if sum(map(bool, row.cells)) > 1 and all(map(_is_data, row.cells))}


def _row(items: list[Element]) -> Row:
    width = max(item.cell for item in items)
    return Row(items[0], [[item for item in items if item.cell == cell] for cell in range(1, width + 1)])


def _is_data(cell: list[Element]) -> bool:
    texts = [item for item in cell if isinstance(item, Block)]
    return len(texts) <= _MAX_TEXTS_IN_A_CELL and not any(text.heading for text in texts)


PAGE_BYTES = 9000
_MOST_CONTROLS, _MOST_TEXTS = 15, 10  # of those that `find` has found
_LONGEST_VALUE = 200
_BEFORE_A_MATCH = 80  # characters of a long text
_LONG_VALUE = re.compile(r"(?<==)[^&#]{20,}")  # in a query, it may be a credential under any name
_Found = TypeVar("_Found")


def render(page: Page, limit: int = PAGE_BYTES) -> str:
    contents: list[Block | Picture] = [*_besides_labels(page), *page.pictures]
    rows = data_rows([*page.controls, *contents])
    loose = [part for part in contents if not (part.cell and part.row in rows)]
    loose = [part for part in loose if isinstance(part, Block) or part.name]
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
    return f"Page {quote(page.title, 80)} at {excerpt(without_tokens(page.url), 160)}{busy}"


def matching(page: Page, text: str, hidden: Sequence[HiddenText] = ()) -> str:
    """Returns the lines of whatever holds the text, even as part of a word."""
    controls = _holding(text, page.controls, _texts_of)
    listed = {control.node for control in controls}
    blocks = [block for block in page.blocks if not listed.intersection(block.path)]
    blocks = _holding(text, blocks, lambda block: [block.text])
    blocks = [replace(block, text=_from_match(block.text, text)) for block in blocks]
    pictures = _holding(text, page.pictures, lambda picture: [picture.name])
    unseen = _holding(text, list(dict.fromkeys(hidden)), lambda item: [item.text])
    lines = [_placed(control, page) for control in controls[:_MOST_CONTROLS]]
    lines += [_hidden(found, text, page) for found in unseen[:_MOST_TEXTS]]
    lines += [*map(describe, blocks[:_MOST_TEXTS]), *map(describe, pictures[:_MOST_TEXTS])]
    if left_out := len(controls) + len(unseen) + len(blocks) + len(pictures) - len(lines):
        lines.append(f"({left_out} more match; use more words)")
    return "\n".join(lines) or "Nothing on this page matches, shown or hidden."


def _texts_of(control: Control) -> tuple[str, ...]:
    return (*control.labels, control.caption, control.value, *control.options)


def _holding(text: str, items: Sequence[_Found], texts_of: Callable[[_Found], Sequence[str]]) -> list[_Found]:
    """Returns the items that hold the text, beginning with those that have it as whole words."""
    wanted = tidy(text)
    found = [item for item in items if wanted and any(wanted in tidy(own) for own in texts_of(item))]
    return sorted(found, key=lambda item: not any(has_text(own, text) for own in texts_of(item)))


def _from_match(text: str, wanted: str) -> str:
    text = without_tokens(text)  # before an address is cut in two
    start = tidy(text).find(tidy(wanted)) - _BEFORE_A_MATCH
    return f"…{text[start:]}" if start > 0 else text


def _hidden(hidden: HiddenText, wanted: str, page: Page) -> str:
    toggle = next((control for control in page.controls if control.node == hidden.toggle), None)
    behind = f" behind [{toggle.ref}] {named(toggle, page)}" if toggle else ""
    return f"hidden {hidden.kind} {quote(_from_match(hidden.text, wanted), 200)}{behind}"


def with_context(controls: Sequence[Control], page: Page) -> str:
    return "\n".join(_placed(control, page) for control in controls)


def named(control: Control, page: Page) -> str:
    """Names a control so that the model can know it when its page is no longer shown."""
    near = words_near(control, page) if len(_namesakes(control, page)) > 1 else ""
    return f"{control.role} {quote(control.name, 80)}" + (f" near {quote(near, 60)}" if near else "")


def describe(item: Element) -> str:
    if isinstance(item, Picture):
        called = quote(item.name, 100) if item.name else f"markup={quote(item.hints, 80)}"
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
    parts = [f"[{item.ref}] {item.role} {quote(item.name, 100)}{_flags(states)}"]
    if item.value and not item.is_password:
        parts.append(f"value={quote(item.value, _LONGEST_VALUE)}")
    if item.options:
        options = ", ".join(quote(option, 60) for option in item.options[:12])
        parts.append(f"options=[{options}] of {len(item.options)}")
    if item.href:
        parts.append(f"to={quote(_address(item), 100)}")
    if item.aliases or item.caption:
        parts.append(f"also={quote((*item.aliases, item.caption)[0], 60)}")
    if not item.name and item.hints and item.role != "file":
        parts.append(f"markup={quote(_meaningful_first(item.hints), 80)}")
    return " ".join(parts)


def _besides_labels(page: Page) -> list[Block]:
    """Returns the text that no control's line says already. The same words elsewhere on the page are kept."""
    by_text: dict[str, list[Block]] = {}
    for block in page.blocks:
        by_text.setdefault(block.text, []).append(block)
    labels = set()
    for control in page.controls:
        alike = [block for label in control.labels for block in by_text.get(label, ())]
        own = [text for text in alike if control.node in text.path or (text.in_control and text.node in control.path)]
        if alike and not own and control.is_field:
            own = [max(alike, key=lambda block: (control.shared_depth(block), -block.extent.gap(control.box)))]
        if control.editable and len(control.value) <= _LONGEST_VALUE:  # a read-only box's value is text too
            own += [block for block in by_text.get(control.value, ()) if block.box.gap(control.box) == 0]
        labels |= {block.order for block in own}
    return [block for block in page.blocks if block.order not in labels or block.heading]


def _line(item: Element | Row, page: Page) -> str:
    if isinstance(item, Row):
        cells = [map(_in_a_cell, cell) for cell in item.cells]
        return " ".join(["row", *[part for cell in cells for part in (*cell, "|")][:-1]])
    if isinstance(item, Control) and item.name and len(_namesakes(item, page)) > 1:
        return _placed(item, page)
    return describe(item)


def _in_a_cell(item: Element) -> str:
    if isinstance(item, Control):
        return f"[{item.ref}]"
    return _text(item) if isinstance(item, Block) else describe(item)


def _placed(control: Control, page: Page) -> str:
    if near := words_near(control, page):
        return f"{describe(control)} near {quote(near, 60)}"
    namesakes = _namesakes(control, page)
    return describe(control) + (f" nth={namesakes.index(control) + 1}" if len(namesakes) > 1 else "")


def _text(block: Block) -> str:
    """Writes a block's text. Prices and warnings are red too, so whether it is an error is left to its words."""
    return quote(block.text, 400) + _flags({"red": block.red, "announced": block.announced})


def _flags(states: Mapping[str, object]) -> str:
    holding = ", ".join(state for state, holds in states.items() if holds)
    return f" ({holding})" if holding else ""


def _address(link: Control) -> str:
    path, mark, fragment = address_of(link).partition("#")
    query = urlsplit(link.href).query
    return _LONG_VALUE.sub("…", without_tokens(f"{path}{'?' if query else ''}{query}{mark}{fragment}"))


def _meaningful_first(hints: str) -> str:
    """Puts the class names that mean something first, since most are about looks."""
    return " ".join(sorted(hints.split(), key=lambda word: not concepts(word)))


def quote(text: str, limit: int = 80) -> str:
    """Quotes a text with escapes, so that a page cannot forge a line."""
    return json.dumps(excerpt(without_tokens(text), limit), ensure_ascii=False)


def _start(item: Element | Row) -> Element:
    return item.first if isinstance(item, Row) else item


def _priority(item: Element | Row) -> tuple[bool, int, float]:
    if isinstance(item, Control):
        rank = 0 if item.editable else 2 if item.role in ("link", "clickable") else 1
    else:
        parts = [part for cell in item.cells for part in cell] if isinstance(item, Row) else [item]
        texts = [part for part in parts if isinstance(part, Block)]
        stands_out = any(text.alarming or text.announced or text.heading for text in texts)
        rank = 1 if stands_out else 4 if isinstance(item, Picture) else 3
    start = _start(item)
    return not start.in_view and rank > 0, rank, max(-start.box.bottom, start.box.top - 860, 0)
