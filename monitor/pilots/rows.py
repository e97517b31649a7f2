"""The row or section that a control stands in."""

from monitor.domain.page import Block, Control, Page
from monitor.domain.text import excerpt, has_text, same_label, words

_ROW_TAGS = {"tr", "li", "section", "article", "fieldset", "form", "details", "table", "tbody"}
_CELL_TAGS = {"td", "th", "span"}


def naming(text: str, page: Page) -> list[Block]:
    exact = [block for block in page.blocks if same_label(block.text, text)]
    return exact or [block for block in page.blocks if has_text(block.text, text)]


def in_row(control: Control, text: str, page: Page) -> bool:
    return any(_governs(block, control, page) for block in naming(text, page))


def closeness(control: Control, text: str, page: Page) -> int:
    return max((control.kinship(block) for block in naming(text, page) if _governs(block, control, page)), default=0)


def _governs(block: Block, control: Control, page: Page) -> bool:
    """A row that has lost its button must not borrow the next row's."""
    fork = control.kinship(block)
    if fork >= min(len(block.path), len(control.path)):
        return fork > 0
    theirs, ours = page.nodes[block.path[fork]], page.nodes[control.path[fork]]
    # Text inside a row or section speaks for that one alone.
    enclosing = [page.nodes[node].tag for node in block.path[fork:]]
    if _ROW_TAGS.intersection(enclosing) and (not block.heading or theirs.tag in _ROW_TAGS):
        return False
    if block.heading:
        between = [one for one in page.blocks if one.heading and block.order < one.order < control.order]
        return block.order < control.order and not any(one.size >= block.size for one in between)
    if theirs.tag != ours.tag or ours.tag in _CELL_TAGS or theirs.classes.split()[:1] != ours.classes.split()[:1]:
        return True
    return all(one.in_control for one in page.blocks_in(control.path[fork]))


def context_of(control: Control, page: Page) -> str:
    """The first words of the smallest part of the page that says something besides the control's own name."""
    others = [block for block in page.blocks if control.node not in block.path and block.text not in control.labels]
    others = [block for block in others if words(block.text)]  # not a separator or a bullet
    others = [block for block in others if not block.in_control] or others
    depth = max((control.kinship(block) for block in others), default=0)
    return next((excerpt(block.text, 60) for block in others if control.kinship(block) == depth), "")
