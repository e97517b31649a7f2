"""Finds the row, card or section that a text names, and what stands inside it.

Markup seldom says where a row ends, so this also goes by what is repeated and by how it is laid out. Where a control
could as well be a neighbour's or a toolbar's, it is outside: a missed control fails a step, and a wrong one does harm.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from monitor.domain.locators import is_locator
from monitor.domain.page import TICK_ROLES, Block, Box, Control, Item, Node, Page
from monitor.domain.text import excerpt, has_text, same_label, words

AnItem = TypeVar("AnItem", Control, Block)

# Tags and ARIA roles.
_ROWS = {"tr", "li", "article", "row", "listitem", "treeitem", "option"}
_CELLS = {"td", "th", "cell", "gridcell", "rowheader", "columnheader"}
_DIALOGS = {"dialog", "alertdialog"}
_SIDES = {"nav", "aside", "navigation", "complementary", "banner", "contentinfo"}
_PAGES = {"html", "body", "main"}
_SECTIONS = {"section", "fieldset", "form", "details", "table", "ul", "ol", "region", "tabpanel", "list", "grid"}
_PARTS = _ROWS | _DIALOGS | _SIDES | _PAGES | _SECTIONS
_TITLES = {"caption", "summary"}
_LINES_IN_A_CELL = 3  # at most; one with more lays out the page


def inside(text: str, items: Sequence[AnItem], page: Page) -> list[AnItem]:
    """Returns the items that stand in the smallest row, card or section that the text names."""
    return [item for item, depth in zip(items, _depths(text, items, page), strict=True) if depth]


def closest(text: str, controls: Sequence[Control], page: Page) -> list[Control]:
    """Returns the controls inside that share the smallest part of the page with the text."""
    depths = _depths(text, controls, page)
    deepest = max(depths, default=0)
    return [control for control, depth in zip(controls, depths, strict=True) if depth == deepest > 0]


def context_of(control: Control, page: Page) -> str:
    """Returns the first words of the smallest part of the page that says more than the control's own name."""
    others = [block for block in page.blocks if control.node not in block.path and block.text not in control.labels]
    others = [block for block in others if words(block.text)]  # not a separator or a bullet
    others = [block for block in others if not block.in_control] or others
    depth = max((control.shared_depth(block) for block in others), default=0)
    return next((excerpt(block.text, 60) for block in others if control.shared_depth(block) == depth), "")


def _depths(text: str, items: Sequence[Control | Block], page: Page) -> list[int]:
    """Counts the ancestors that each item shares with the text, or 0 for one outside what the text names."""
    if is_locator(text):
        parts = page.located.get(text, ())
        return [max((at for at, node in enumerate(item.path, 1) if node in parts), default=0) for item in items]
    blocks = [block for block in page.blocks if block.node in page.nodes and has_text(block.text, text)]
    blocks = [block for block in blocks if same_label(block.text, text)] or blocks
    blocks = [block for block in blocks if block.layer or not block.announced] or blocks  # not a notice about the row
    only_headings = all(_is_heading(block, page) for block in blocks)
    names = [_Name(block, page, takes_in_rows=only_headings) for block in blocks]
    # Where a row repeats the heading over it, the row is the smaller of the two.
    names = [name for name in names if not any(name.heads(other.block) and other.is_a_record for other in names)]
    return [max((item.shared_depth(name.block) for name in names if name.covers(item)), default=0) for item in items]


class _Name:
    """One place where the page shows the text. A `fork` is the number of ancestors that an item shares with it."""

    def __init__(self, block: Block, page: Page, *, takes_in_rows: bool) -> None:
        self.block, self._page, self._takes_in_rows = block, page, takes_in_rows
        self._nodes = [page.nodes[node] for node in block.path]
        self._is_heading = _is_heading(block, page)
        # The smallest part that the markup itself draws round it. Nothing outside that counts.
        marked = [at for at, node in enumerate(self._nodes) if _is(node, _PARTS) or block.path[at] == block.layer]
        self._part = max(marked, default=0)
        self._is_in_a_row = _is(self._nodes[self._part], _ROWS)

    def covers(self, item: Control | Block) -> bool:
        fork = item.shared_depth(self.block)
        if item is self.block or (isinstance(item, Control) and item.node in self.block.path):
            return True
        if fork <= self._part or self._is_in_another_part(item, fork):
            return False
        if self._is_one_record(item, fork):
            return True
        if item.layer != self.block.layer or self._is_framed_off(item, fork):
            return False
        if self._is_heading:
            return self._heads(item, fork)
        return self._is_beside(item, fork) if self._is_level(item, fork) else self._is_over(item, fork)

    @property
    def is_a_record(self) -> bool:
        """Says whether it names a row with more in it, or one of a list, unlike a menu's entry or a field's label."""
        fields = [control for control in self._page.controls if control.is_field and control.role not in TICK_ROLES]
        if self._is_heading or any(same_label(self.block.text, field.name) for field in fields):
            return False
        if self._is_in_a_row:
            return not self.block.in_control or len(self._texts(self.block.path[self._part])) > 1
        peers = [peer for peers in self._peers.values() for peer in peers]
        is_listed = any(not peer.extent.shares_line(self.block.extent) for peer in peers)
        return is_listed and self._nodes[-1].tag != "p" and not self.block.in_control

    def heads(self, other: Block) -> bool:
        """Says whether it is a heading whose section has the other text in it."""
        if not self._is_heading or self._is_in_a_row or other.heading:
            return False
        fork = other.shared_depth(self.block)
        return fork > self._part and self._heads(other, fork)

    def _is_in_another_part(self, item: Control | Block, fork: int) -> bool:
        """Says whether the item is in another part. A heading takes in the rows below it, but a row takes in none."""
        in_the_page = _is(self._nodes[fork - 1], _PAGES)
        for number in item.path[fork:]:
            node = self._page.nodes[number]
            is_page_frame = _is(node, _SIDES | _DIALOGS) or (node.tag in ("header", "footer") and in_the_page)
            if is_page_frame and not self._is_in_a_row:
                return True
            if _is(node, _ROWS) and not self._takes_in_rows and self._texts(number, besides=item):
                return True
        return False

    def _is_one_record(self, item: Control | Block, fork: int) -> bool:
        """Says whether the markup, or a like record next to it, shows that the two belong together."""
        if fork < len(self._nodes) and _is(self._nodes[fork], _CELLS):
            texts = [text for text in self._texts(self.block.path[fork]) if not text.in_control]
            return self._leads(fork + 1) or (len(texts) <= _LINES_IN_A_CELL and not any(text.heading for text in texts))
        if self._is_in_a_row and self._leads(self._part + 1):
            return not self._is_a_list(item, fork)
        return self._leads(fork) and self._is_repeated(item, fork)

    def _is_repeated(self, item: Control | Block, fork: int) -> bool:
        others: Sequence[Item] = self._page.controls if isinstance(item, Control) else self._page.blocks
        for peer in self._peers.get(fork - 1, ()):
            record = peer.path[fork - 1 : fork]
            alike = [text for text in others if text.path[fork - 1 : fork] == record and self._match(text, item, fork)]
            if max((peer.shared_depth(other) for other in alike if other is not peer), default=0) == fork:
                return True
        return False

    def _is_a_list(self, item: Control | Block, fork: int) -> bool:
        """Says whether the item is on a line like the name's, and is not the only one of its kind."""
        return self._is_with_another_name(item, fork) and bool(self._duplicates(item, fork))

    def _is_framed_off(self, item: Control | Block, fork: int) -> bool:
        """Says whether one of the two is in a drawn box with other text: a card that the other is not in."""
        paths = [self.block.path] if self._is_heading else [self.block.path, item.path[:-1]]
        frames = [node for path in paths for node in path[fork:] if self._page.nodes[node].framed]
        return any([text for text in self._texts(node, besides=item) if text is not self.block] for node in frames)

    def _heads(self, item: Control | Block, fork: int) -> bool:
        """Says whether the item is in this heading's section, which ends at one as large, or with its card."""
        block = self.block
        rivals = [text for text in self._texts(block.path[fork - 1]) if text.heading and text is not block]
        rivals = [rival for rival in rivals if rival.size >= block.size]
        if any(item.shared_depth(rival) > fork or block.order < rival.order < item.order for rival in rivals):
            return False
        if any(block.shared_depth(rival) > fork for rival in rivals):
            return False
        if _extent(item).shares_line(block.extent) or (not rivals and self._is_level(item, fork)):
            return item.order > block.order or not any(rival.extent.shares_line(block.extent) for rival in rivals)
        if item.order < block.order:
            return False
        if fork == len(block.path):
            return True
        # It may be wrapped as a title bar is, but not with a body of its own, as a card is.
        if any(self._has_body(rival, fork) for rival in rivals if self._match(rival, block, fork)):
            return False
        return not (self._has_body(block, fork) and (rivals or self._buttons(block.path[fork])))

    def _has_body(self, heading: Block, fork: int) -> bool:
        branch = heading.path[min(fork, len(heading.path) - 1)]
        parts: list[Control | Block] = [*self._texts(branch), *self._page.controls_in(branch)]
        return any(_extent(part).top >= heading.extent.bottom for part in parts)

    def _is_level(self, item: Control | Block, fork: int) -> bool:
        """Says whether they are on one line, or in columns of a few lines that stand side by side."""
        if _extent(item).shares_line(self.block.extent):
            return True
        ours, theirs = self._box(self.block, fork), self._box(item, fork)
        is_short = fork == len(self.block.path) or len(self._texts(self.block.path[fork])) <= _LINES_IN_A_CELL
        return is_short and ours.shares_line(theirs) and not ours.shares_column(theirs)

    def _is_beside(self, item: Control | Block, fork: int) -> bool:
        """Says whether they are cells of one row, and neither is one of several records."""
        if self._is_with_another_name(item, fork) or self._is_listed(fork, counting_cells=False):
            return False
        columns = [part.path[fork] for part in (self.block, item) if fork < len(part.path)]
        headings = [text for column in columns for text in self._texts(column, besides=item) if text.heading]
        if any(item.shared_depth(heading) > fork or item.order < heading.order for heading in headings):
            return False
        duplicates = [other for other in self._duplicates(item, fork) if _extent(other).shares_line(_extent(item))]
        cells = [text for text in self._others(item, fork) if text.extent.shares_line(self.block.extent)]
        return not duplicates or not cells or self._is_next_in_run(item, cells, duplicates)

    def _is_over(self, item: Control | Block, fork: int) -> bool:
        """Says whether a text above the item is its card's or its run's, and not a row of its own."""
        block, around, part = self.block, self._nodes[fork - 1], self._nodes[self._part]
        if item.order < block.order or self._is_with_another_name(item, fork) or self._is_a_line_of_its_own(item, fork):
            return False
        peers, duplicates = self._peers.get(fork, []), self._duplicates(item, fork)
        wrappers = len(block.path) - fork - 1
        is_prose = self._nodes[-1].tag == "p"
        is_in_a_card = self._is_in_a_row or _is(part, _DIALOGS) or block.path[self._part] == block.layer
        is_in_a_card = is_in_a_card or around.framed or self._is_repeated(item, fork)
        if is_prose and is_in_a_card and not duplicates and wrappers <= 1:
            return True
        if self._is_listed(fork, counting_cells=True):
            return False
        if peers or duplicates:
            return self._is_next_in_run(item, peers, duplicates)
        if _is(around, _PAGES):
            return is_prose and wrappers <= 0 and len(item.path) == fork + 1
        return self._leads(fork) or (wrappers <= 0 and (is_prose or is_in_a_card))

    def _is_a_line_of_its_own(self, item: Control | Block, fork: int) -> bool:
        """Says whether either has more beside it, as in a row. A card's title is larger than what follows."""
        block, others = self.block, self._others(item, fork)
        later = [text for text in others if text.order > block.order and not text.in_control]
        if later and all(text.size < block.size and not text.extent.shares_line(block.extent) for text in later):
            return False
        has_buttons = fork < len(block.path) and bool(self._buttons(block.path[fork]))
        return has_buttons or any(
            text.extent.shares_line(box) for text in others for box in (block.extent, _extent(item))
        )

    def _is_next_in_run(self, item: Item, peers: Sequence[Block], duplicates: Sequence[Item]) -> bool:
        """Says whether the item is between this name and the next, where no element holds each record."""
        own, names = self.block.order, sorted([self.block.order, *(peer.order for peer in peers)])
        places = sorted(duplicate.order for duplicate in (item, *duplicates))
        controls_lead = places[0] < names[0] and places[-1] < names[-1]
        if not peers or controls_lead or item.order < own:
            return False
        if any(own < order < item.order for order in (*names, *places)):
            return False
        return any(names[0] < place < names[-1] for place in places)  # or it is one button below a whole list

    def _is_with_another_name(self, item: Control | Block, fork: int) -> bool:
        """Says whether the item stands with another record's name."""
        branch = item.path[fork : fork + 1]
        peers = [peer for peer in self._peers.get(fork, ()) if peer is not item and not _says_only(peer, item)]
        return bool(branch) and any(peer.path[fork : fork + 1] == branch for peer in peers)

    def _is_listed(self, fork: int, *, counting_cells: bool) -> bool:
        """Says whether the name is one of several in a list that the item is not in."""
        peers = [peer for depth, peers in self._peers.items() if depth > fork for peer in peers]
        return any(counting_cells or not peer.extent.shares_line(self.block.extent) for peer in peers)

    @cached_property
    def _peers(self) -> dict[int, list[Block]]:
        """Returns the texts that are built as this one is, and so may name other records, by their fork."""
        peers: dict[int, list[Block]] = {}
        for other in self._page.blocks:
            if other is self.block or other.size != self.block.size or len(other.path) != len(self.block.path):
                continue
            fork = other.shared_depth(self.block)
            if not self._match(other, self.block, fork) or _is(self._branch(other, fork), _CELLS):
                continue
            if other.extent.shares_line(self.block.extent):  # most such texts are only the next cell
                ours, theirs = (self._branch(part, fork).classes.split()[:1] for part in (self.block, other))
                if ours != theirs or other.in_control > self.block.in_control:
                    continue
            peers.setdefault(fork, []).append(other)
        return peers

    def _match(self, first: Item, other: Item, fork: int) -> bool:
        """Says whether the two are built alike from the fork down."""
        nodes, pairs = self._page.nodes, zip(first.path[fork:], other.path[fork:], strict=False)
        return len(first.path) == len(other.path) and all(_is_alike(nodes[a], nodes[b]) for a, b in pairs)

    def _leads(self, fork: int) -> bool:
        """Says whether the name is on the first line of text of the ancestor at this depth."""
        earlier = [text for text in self._texts(self.block.path[fork - 1]) if text.order < self.block.order]
        return all(text.in_control or text.extent.shares_line(self.block.extent) for text in earlier)

    def _duplicates(self, item: Control | Block, fork: int) -> list[Control | Block]:
        """Returns others that look as the item does, in the part that it shares with the name."""
        around = self.block.path[fork - 1]
        if isinstance(item, Block):
            return [text for text in self._texts(around) if text.text == item.text and text is not item]
        alike = [control for control in self._page.controls if (control.name, control.icon) == (item.name, item.icon)]
        apart = [other for other in alike if other.node not in item.path and item.node not in other.path]
        return [other for other in apart if around in other.path]

    def _others(self, item: Control | Block, fork: int) -> list[Block]:
        """Returns the rest of the text in the part that the two share, apart from the text on buttons."""
        texts = self._texts(self.block.path[fork - 1], besides=item)
        return [text for text in texts if text is not self.block and text.node not in self._button_nodes]

    @cached_property
    def _button_nodes(self) -> set[int]:
        buttons = {control.node for control in self._page.controls if control.role == "button"}
        return {block.node for block in self._page.blocks if buttons.intersection(block.path)}

    def _texts(self, node: int, besides: Control | Block | None = None) -> list[Block]:
        texts = self._texts_by_node.get(node, [])
        return [text for text in texts if not _says_only(text, besides)] if besides else texts

    @cached_property
    def _texts_by_node(self) -> dict[int, list[Block]]:
        found: dict[int, list[Block]] = {}
        for block in self._page.blocks:
            for node in block.path if words(block.text) else ():
                found.setdefault(node, []).append(block)
        return found

    def _buttons(self, node: int) -> list[Control]:
        buttons = [button for button in self._page.controls_in(node) if button.role == "button"]
        return [button for button in buttons if button.node not in self.block.path]

    def _branch(self, item: Item, fork: int) -> Node:
        return self._page.nodes[item.path[min(fork, len(item.path) - 1)]]

    def _box(self, item: Control | Block, fork: int) -> Box:
        return self._branch(item, fork).box if fork < len(item.path) else _extent(item)


def _is(node: Node, kinds: set[str]) -> bool:
    return (node.role or node.tag) in kinds or (node.tag in kinds and node.role not in ("none", "presentation"))


def _is_heading(block: Block, page: Page) -> bool:
    return block.heading or any(page.nodes[node].tag in _TITLES for node in block.path)


def _is_alike(first: Node, other: Node) -> bool:
    """Says whether two nodes are built alike. A row's state, such as selected, adds a class or changes one."""
    ours, theirs = set(first.classes.split()), set(other.classes.split())
    return first.tag == other.tag and 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _says_only(block: Block, item: Control | Block) -> bool:
    """Says whether the text is the item's own."""
    if isinstance(item, Block):
        return block is item
    return item.node in block.path or any(same_label(block.text, label) for label in item.labels)


def _extent(item: Control | Block) -> Box:
    return item.extent if isinstance(item, Block) else item.box
