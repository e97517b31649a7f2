"""The rows of a page's data tables, cell by cell."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from monitor.domain.page import Block, Control, Picture

Element = Control | Block | Picture
_MAX_TEXTS_IN_A_CELL = 3


class Row(NamedTuple):
    first: Element
    cells: list[list[Element]]


def data_rows(items: Sequence[Element]) -> dict[int, Row]:
    """By node. Tables that only lay the page out are left out."""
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
