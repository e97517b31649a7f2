"""Describes one look at the browser: its controls, its text, and its signs of being busy.

Every string is scrubbed of secrets, except those named `raw`, which are only ever compared.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import hypot
from typing import NamedTuple

from monitor.domain.locators import NAME

TICK_ROLES = frozenset({"checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"})
PRESS_ROLES = frozenset({"button", "link", "clickable", "tab", "menuitem", "option", "treeitem"})
# What a flow may write as a `role`, and the roles of the controls that it then means.
ROLES = {
    "button": {"button", "clickable"},
    "link": {"link"},
    "tab": {"tab"},
    "menuitem": {"menuitem", "menuitemcheckbox", "menuitemradio"},
    "option": {"option"},
    "treeitem": {"treeitem"},
    "checkbox": {"checkbox"},
    "radio": {"radio"},
    "switch": {"switch"},
    "combobox": {"combobox", "listbox"},
    "textbox": {"textbox", "searchbox", "spinbutton"},
}
_SETTLED_AFTER = 0.15  # seconds without a change


class Box(NamedTuple):
    """A rectangle in the top window's pixels."""

    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0

    def gap(self, other: "Box") -> float:
        across = max(self.left - other.right, other.left - self.right, 0)
        return hypot(across, max(self.top - other.bottom, other.top - self.bottom, 0))

    def shares_column(self, other: "Box") -> bool:
        return self.left < other.right and other.left < self.right

    def shares_line(self, other: "Box") -> bool:
        """Says whether the middle of one is level with the other, since lines of text may overlap a little."""
        return any(a.top <= (b.top + b.bottom) / 2 <= a.bottom for a, b in ((self, other), (other, self)))


class Node(NamedTuple):
    tag: str
    classes: str
    box: Box
    role: str = ""  # as its markup states it
    framed: bool = False  # drawn with a border all round, or a shadow


@dataclass(frozen=True, kw_only=True)
class Item:
    path: tuple[int, ...]  # node numbers from the root to this element, through shadow roots and frames
    order: tuple[int, ...]  # sorts into reading order
    box: Box = Box()
    layer: int = 0  # the dialog or fixed element that it floats in, if any
    region: str = ""  # nav, aside, header, footer or log
    in_view: bool = True
    row: int = 0  # the innermost table row around it, if any
    cell: int = 0  # its place in that row, from 1

    @property
    def node(self) -> int:
        return self.path[-1]

    def shared_depth(self, other: "Item") -> int:
        """Counts the ancestors that the two share."""
        pairs = zip(self.path, other.path, strict=False)
        return next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(self.path), len(other.path)))


@dataclass(frozen=True, kw_only=True)
class Control(Item):
    ref: str
    role: str  # ARIA's, or `file`, `clickable`, `editor`, or `element` for what only a locator makes a control
    name: str = ""
    aliases: tuple[str, ...] = ()  # its visible text, placeholder and title, where they differ from its name
    caption: str = ""  # the text beside a field, where that is not one of its own labels
    menu_caption: str = ""  # the text beside a button that drops a list down
    tooltip: str = ""  # one that a script draws
    badge: str = ""  # a number in it that is drawn as one
    locators: tuple[str, ...] = ()  # those of the step's `testid=…` and `css=…` that reach it
    tag: str = ""
    type: str = ""
    id: str = ""
    field_name: str = ""
    test_id: str = ""
    autocomplete: str = ""
    hints: str = ""  # words from its attributes, classes and icon
    icon: str = ""  # a digest of its drawing
    icon_names: tuple[str, ...] = ()
    only_icon: bool = False  # it shows no words, whatever its name
    sprite: str = ""  # which picture of a shared sheet its icon is
    href: str = ""
    origin: str = ""
    form: int = 0
    value: str = ""
    raw_value: str = field(default="", repr=False)
    options: tuple[str, ...] = ()
    max_length: int = 0
    editable: bool = False
    multiline: bool = False
    submits: bool = False
    drops_down: bool = False  # it is a button, and its markup says that it opens something
    checked: bool = False  # or selected, pressed, current
    mixed: bool = False  # half ticked, as a box is that stands for several
    expanded: bool | None = None  # whether the menu or part that it opens is open, where it says
    required: bool = False
    invalid: bool = False
    disabled: bool = False
    read_only: bool = False  # for now: a click may unlock it, or open a picker
    covered: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.name, *self.aliases)))

    @property
    def is_field(self) -> bool:
        return self.editable or self.role in ("combobox", "file", *TICK_ROLES)

    @property
    def is_password(self) -> bool:
        return self.type == "password"


@dataclass(frozen=True, kw_only=True)
class Block(Item):
    """A paragraph, a line or a cell: text that is read in one go."""

    text: str
    raw: str = field(default="", repr=False)
    extent: Box = Box()  # of the words themselves, where their element holds more than them; else `box`
    size: float = 16
    bold: bool = False
    look: str = ""  # its colours and slant
    heading: bool = False
    in_control: bool = False
    announced: bool = False  # in an alert, a status region or a native dialog
    red: bool = False  # its letters or their background
    alarming: bool = False  # drawn or marked up as an error
    fold: int = 0  # the innermost part around it that can be folded away


@dataclass(frozen=True, kw_only=True)
class Picture(Item):
    """An image or an icon outside any control. Its name is not visible text, so only the model is shown it."""

    name: str = ""
    hints: str = ""  # words from its classes and its file's name
    broken: bool = False


class HiddenText(NamedTuple):
    """Text that is in the page, and that a person cannot see now."""

    text: str
    kind: str  # `link`, `button` or `text`
    toggle: int = 0  # the node of the control that says that it shows it


@dataclass(frozen=True, kw_only=True)
class BusyIndicator(Item):
    """Something that says "working on it"."""

    kind: str  # `animation` or `busy`
    shape: str


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """The first field that the browser's own validation objected to, after the last click or Enter in a frame."""

    node: int
    at: float  # on the frame's own clock; it tells one refusal from the next
    label: str = field(default="", compare=False)  # the one that its markup gives it, if any
    field_name: str = field(default="", compare=False)
    message: str = field(default="", compare=False)  # the browser's
    raw_message: str = field(default="", repr=False)
    is_empty: bool = False
    was_submitting: bool = False  # otherwise the page's script asked for the validation
    is_own_form: bool = False  # otherwise what was pressed is in no form


@dataclass(frozen=True, kw_only=True)
class Page:
    url: str = ""
    origin: str = ""
    title: str = ""
    language: str = ""
    controls: tuple[Control, ...] = ()
    blocks: tuple[Block, ...] = ()
    pictures: tuple[Picture, ...] = ()
    signs: tuple[BusyIndicator, ...] = ()
    nodes: dict[int, Node] = field(default_factory=dict, repr=False)
    located: dict[str, frozenset[int]] = field(
        default_factory=dict
    )  # the nodes that each of the step's locators matches
    # The raw text of each visible element that a locator matches.
    located_texts: dict[str, list[str]] = field(default_factory=dict, repr=False)
    bad_locators: frozenset[str] = frozenset()  # those that the browser cannot read
    omitted: int = 0  # controls and blocks past the cap
    raw_url: str = field(default="", repr=False)
    raw_title: str = field(default="", repr=False)
    raw_omitted: str = field(default="", repr=False)
    loading: bool = False  # the document, or a request that began moments ago
    quiet: float = 0  # seconds since the page last changed, clocks and tickers aside
    clicked_ticks: frozenset[int] = frozenset()  # the checkboxes that a click has reached, those that are gone too
    refusals: tuple[Refusal, ...] = ()
    changes: tuple[int, ...] = ()  # differs between two looks when the page changed in between
    at: float = 0  # on the `awake` clock

    @property
    def settled(self) -> bool:
        return not self.loading and self.quiet >= _SETTLED_AFTER

    @property
    def blank(self) -> bool:
        return not self.blocks and not self.controls

    @cached_property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)

    @cached_property
    def raw_text(self) -> str:
        return "\n".join([*(block.raw for block in self.blocks), self.raw_omitted])

    @cached_property
    def dialog_layers(self) -> frozenset[int]:
        """The layers that lie over the whole page, or that are marked up as dialogs and cover some of it."""
        in_view = [control for control in self.controls if control.in_view]
        on_top = {control.layer for control in in_view if control.layer and not control.covered}
        covered = [control.covered for control in in_view if not control.layer]
        if covered and not any(covered):
            return frozenset()
        nodes = {layer: self.nodes[layer] for layer in on_top if layer in self.nodes}
        marked = {layer for layer, node in nodes.items() if node.tag == "dialog" or node.role.endswith("dialog")}
        return frozenset(marked or (on_top if covered and all(covered) else ()))

    def control(self, ref: str) -> Control | None:
        return next((control for control in self.controls if control.ref == ref), None)

    def blocks_in(self, node: int) -> list[Block]:
        return [block for block in self.blocks if node in block.path]

    def controls_in(self, node: int) -> list[Control]:
        return [control for control in self.controls if node in control.path]

    def blocks_new_since(self, before: "Page") -> list[Block]:
        """Returns the new blocks. Pages redraw old text in new elements, so it counts, and later copies are new."""
        kept = {(b.node, b.text) for b in before.blocks} & {(b.node, b.text) for b in self.blocks}
        unmatched = Counter(block.text for block in before.blocks if (block.node, block.text) not in kept)
        new = []
        for block in self.blocks:
            if (block.node, block.text) in kept:
                continue
            if unmatched[block.text]:
                unmatched[block.text] -= 1
            else:
                new.append(block)
        return new

    def controls_new_since(self, before: "Page") -> list[Control]:
        known = {(control.role, control.name, control.icon) for control in before.controls}
        return [control for control in self.controls if (control.role, control.name, control.icon) not in known]


@dataclass(frozen=True, kw_only=True)
class Target:
    """A control, by what a person would call it."""

    text: str = field(metadata=NAME)
    within: str | None = field(default=None, metadata=NAME)
    nth: int | None = None  # counted from 1
    role: str | None = None  # a key of ROLES
    exact: bool = False  # a name that only contains the text does not fit
    otherwise: tuple[str, ...] = field(default=(), metadata=NAME)  # the names of controls that will do as well

    @property
    def choices(self) -> list["Target"]:
        return [replace(self, text=text, otherwise=()) for text in (self.text, *self.otherwise)]
