"""Joins the description of each frame into one `Page`, scrubbing as it goes.

A script in each frame describes it, because raw HTML can be huge and misses shadow roots.
A field with no label of its own goes by the text that stands beside or above it.
"""

import contextlib
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, takewhile

from monitor.browser.devtools import CommandFailed, Json, Unresponsive
from monitor.browser.frames import Focus, Frame, PageScripts
from monitor.browser.targets import Target
from monitor.domain import awake
from monitor.domain.page import (
    TICK_ROLES,
    Block,
    Box,
    BusyIndicator,
    Control,
    HiddenText,
    Item,
    Node,
    Page,
    Picture,
    Refusal,
)
from monitor.domain.scrub import Scrubber
from monitor.domain.url_secrets import without_query_tokens

_MAX_LENGTH = 80
_MAX_DEPTH = 6  # levels from the field up to the part that it shares with the text
_MAX_GAP_ABOVE, _MAX_GAP_BESIDE = 24, 200  # pixels


def captioned(controls: list[Control], blocks: list[Block]) -> tuple[Control, ...]:
    """Gives each field the text beside it as its name or caption. Both lists are in reading order."""
    fields = [control for control in controls if control.is_field]
    texts = [block for block in blocks if len(block.text) <= _MAX_LENGTH and not block.in_control and not block.heading]
    return tuple(
        _with_caption(control, fields, texts) if control.is_field else _with_menu_caption(control, texts)
        for control in controls
    )


def _with_menu_caption(button: Control, texts: list[Block]) -> Control:
    if not button.drops_down:
        return button
    return replace(button, menu_caption=_with_caption(replace(button, name=""), [button], texts).name)


def _with_caption(field: Control, fields: list[Control], texts: list[Block]) -> Control:
    near = [text for text in texts if _is_near(text, field)]
    if not near or field.multiline and field.name:
        return field
    label = max(near, key=lambda text: (field.shared_depth(text), -text.box.gap(field.box)))
    if label.node in field.path:  # inline text has the box of the element around both, so all of it is equally near
        peers = [peer for peer in fields if label.node in peer.path]
        own = _inline_label(field, peers, [text for text in near if label.node in text.path]) or label
        # Of several lines above a lone box, the first may be its label and the last a hint, or the other way round.
        if len(peers) == 1 and not own.extent.shares_line(field.box):
            field = replace(field, name=field.name or label.text)
        label = own
    if not field.name:
        return replace(field, name=label.text)
    return field if label.text in field.labels else replace(field, caption=label.text)


def _is_near(text: Block, field: Control) -> bool:
    in_column = text.box.shares_column(field.box)
    comes_first = text.box.top < field.box.bottom and (text.box.left < field.box.right or field.role in TICK_ROLES)
    is_above_or_beside = comes_first and (in_column or text.box.bottom > field.box.top)
    is_close = is_above_or_beside and text.box.gap(field.box) <= (_MAX_GAP_ABOVE if in_column else _MAX_GAP_BESIDE)
    if not is_close:
        return False
    is_its_content = text.node == field.node or text.text == field.value
    return not is_its_content and len(field.path) - field.shared_depth(text) <= _MAX_DEPTH


def _inline_label(field: Control, peers: list[Control], texts: list[Block]) -> Block | None:
    """Picks a label by reading order. Boxes with no words between them, such as a date's parts, share one."""
    texts = [text for text in texts if field.role in TICK_ROLES or any(map(str.isalpha, text.text))]
    before = next((text for text in reversed(texts) if text.order < field.order), None)
    after = next((text for text in texts if text.order > field.order), None)
    if field.role in TICK_ROLES:
        return after if _checkboxes_lead(field, peers, texts) else before
    boxes_lead = not peers[0].name and not any(text.order < peers[0].order for text in texts)
    return after if boxes_lead and len(peers) > 1 else before or after


def _checkboxes_lead(checkbox: Control, peers: list[Control], texts: list[Block]) -> bool:
    """Says whether the checkboxes on this line stand before their labels, going by the two ends of their run."""
    on_line: list[Control | Block] = [peer for peer in peers if peer.box.shares_line(checkbox.box)]
    on_line += [text for text in texts if text.extent.shares_line(checkbox.box)]
    on_line.sort(key=lambda item: item.order)
    at = on_line.index(checkbox) if checkbox in on_line else len(on_line)
    before = list(takewhile(_is_checkbox_or_text, reversed(on_line[:at])))
    after = list(takewhile(_is_checkbox_or_text, on_line[at + 1 :]))
    if not after or not isinstance(after[0], Block):
        return False
    starts_with_text = bool(before) and isinstance(before[-1], Block)
    a_box_follows = at + 1 + len(after) < len(on_line)  # and the last text is that box's
    return not starts_with_text or (isinstance(after[-1], Block) and not a_box_follows)


def _is_checkbox_or_text(item: Control | Block) -> bool:
    return isinstance(item, Block) or item.role in TICK_ROLES


_MAX_FRAMES = 12
_FRAME_LIMIT = 3  # a stuck advert must not hold up the page around it
_SCRUBBED = ("id", "field_name", "test_id", "hints", "href", "tooltip", "badge", "sprite")


@dataclass
class _Parts:
    controls: list[Control] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    signs: list[BusyIndicator] = field(default_factory=list)
    nodes: dict[int, Node] = field(default_factory=dict)
    frames: list[Json] = field(default_factory=list)
    changes: list[int] = field(default_factory=list)
    clicked_ticks: set[int] = field(default_factory=set)
    refusals: list[Refusal] = field(default_factory=list)
    located: dict[str, frozenset[int]] = field(default_factory=dict)
    located_texts: dict[str, list[str]] = field(default_factory=dict)
    bad_locators: set[str] = field(default_factory=set)


class Snapshots:
    def __init__(self, scripts: PageScripts, scrub: Scrubber) -> None:
        self._scripts, self._scrub = scripts, scrub
        self._refs: dict[int, str] = {}
        self._frames: dict[int, Frame] = {}
        self._stuck: set[str] = set()
        self.shown: list[Frame] = []  # those in the last snapshot

    def frame_of(self, item: Item) -> Frame:
        return self._frames[Frame.document_of(item.node)]

    def take(self, window: Target, focus: Focus) -> Page:
        parts, scrub = _Parts(), self._scrub
        self.shown = []
        self._read(window.id, window, focus, parts, None, Item(path=(), order=()), covered=False)
        top = parts.frames[0]
        blocks = _scrubbed_blocks(sorted(parts.blocks, key=lambda block: block.order), scrub)
        controls = _scrubbed_controls(sorted(parts.controls, key=lambda control: control.order), scrub)
        return Page(
            url=without_query_tokens(scrub(top["url"])),
            origin=top["origin"],
            title=scrub(top["title"]),
            language=top["language"][:2].lower(),
            controls=captioned(controls, blocks),
            blocks=tuple(blocks),
            pictures=_scrubbed_pictures(sorted(parts.pictures, key=lambda picture: picture.order), scrub),
            signs=tuple(parts.signs),
            nodes=parts.nodes,
            located=parts.located,
            located_texts=parts.located_texts,
            bad_locators=frozenset(parts.bad_locators),
            omitted=sum(frame["omitted"] for frame in parts.frames),
            raw_url=top["url"],
            raw_title=top["title"],
            raw_omitted="\n".join(frame["omitted_text"] for frame in parts.frames),
            loading=top["loading"],
            quiet=min(frame["quiet"] for frame in parts.frames),
            clicked_ticks=frozenset(parts.clicked_ticks),
            refusals=tuple(parts.refusals),
            changes=tuple(parts.changes),
            at=awake.now(),
        )

    def css_for(self, control: Control) -> str:
        """Returns a selector that matches only this control, or its tag if the page has moved on."""
        frame, css = self.frame_of(control), ""
        with contextlib.suppress(CommandFailed):
            css = self._scripts.call(frame, "selectorOf", frame.local(control.node))
        return self._scrub(css) or control.tag

    def hidden_texts(self) -> list[HiddenText]:
        """Returns the texts that cannot be seen in the frames of the last snapshot."""
        found = []
        for frame in self.shown:
            with contextlib.suppress(CommandFailed):
                texts = self._scripts.call(frame, "hiddenTexts")
                found += [HiddenText(text["text"], text["kind"], frame.node(text["toggle"])) for text in texts]
        self._scrub.learn_from(hidden.text for hidden in found)
        scrubbed = self._scrub.pieces([hidden.text for hidden in found])
        return [hidden._replace(text=text) for hidden, text in zip(found, scrubbed, strict=True)]

    def _read(
        self,
        frame_id: str,
        target: Target,
        focus: Focus,
        parts: _Parts,
        parent: Frame | None,
        holder: Item,
        *,
        covered: bool,
    ) -> None:
        document, found, children = self._scripts.snapshot(target, frame_id, focus, _FRAME_LIMIT if parent else None)
        frame = self._frames[document] = Frame(target, frame_id, document, parent, holder.node if parent else 0)
        self.shown.append(frame)
        parts.frames.append(found)
        self._scrub.learn_from(
            item.get("text") or item.get("value", "") for item in chain(found["blocks"], found["controls"])
        )
        parts.changes += [document, found["changes"]]
        parts.clicked_ticks.update(map(frame.node, found["clicked_ticks"]))
        if found["refusal"]:
            parts.refusals.append(_scrubbed_refusal(found["refusal"], frame, self._scrub))
        place = _Placer(frame, holder, found["nodes"])
        scrub = lru_cache(maxsize=None)(self._scrub)  # class lists repeat
        for number, (_, tag, classes, box, role, framed) in found["nodes"].items():
            parts.nodes[frame.node(int(number))] = Node(tag, scrub(classes), place.box(box), scrub(role), framed)
        locators = [locator for locator, _ in focus.selectors]
        for locator, numbers, texts in zip(locators, found["located"], found["located_texts"], strict=True):
            parts.located_texts.setdefault(locator, []).extend(texts)
            parts.located[locator] = parts.located.get(locator, frozenset()).union(map(frame.node, numbers or ()))
            if numbers is None:
                parts.bad_locators.add(locator)
        for item in found["controls"]:
            placed = place.take(item)
            item["locators"] = tuple(locators[index] for index in item.pop("located"))
            item["icon_names"] = tuple(map(scrub, item["icon_names"]))
            ref = self._refs.setdefault(placed["path"][-1], f"e{len(self._refs) + 1}")
            item |= {key: scrub(item[key]) for key in _SCRUBBED} | {"raw_value": item["value"]}
            item |= {"aliases": tuple(item["aliases"]), "options": tuple(self._scrub.pieces(item["options"]))}
            item |= {"form": frame.node(item["form"]), "covered": covered or item["covered"]}
            if item["type"] == "password" and item["value"]:
                item["value"] = "•••"
            parts.controls.append(Control(ref=ref, origin=found["origin"], **placed, **item))
        for item in found["blocks"]:
            placed = place.take(item)
            item |= {"raw": item["text"], "fold": frame.node(item["fold"])}
            item["extent"] = place.box(item["extent"]) if item["extent"] else placed["box"]
            parts.blocks.append(Block(**placed, **item))
        for item in found["pictures"]:
            placed = place.take(item)
            parts.pictures.append(Picture(**placed, **item | {"hints": scrub(item["hints"])}))
        for item in found["signs"]:
            placed = place.take(item)
            node = parts.nodes[placed["path"][-1]]
            parts.signs.append(BusyIndicator(**placed, kind=item["kind"], shape=f"{node.tag} {node.classes}".strip()))
        for item, child in zip(found["frames"], children, strict=True):
            inner = Item(**place.take(item))
            if child not in self._stuck and len(parts.frames) < _MAX_FRAMES:
                try:
                    with contextlib.suppress(CommandFailed):
                        self._read(
                            child,
                            self._scripts.target_of(child, frame),
                            focus,
                            parts,
                            frame,
                            inner,
                            covered=covered or item["covered"],
                        )
                except Unresponsive:
                    self._stuck.add(child)


def _scrubbed_refusal(found: Json, frame: Frame, scrub: Scrubber) -> Refusal:
    """Leaves the message out if the field holds a secret, since the browser may quote a part of it, or its length."""
    holds_a_secret = scrub(found["value"]) != found["value"]
    return Refusal(
        node=frame.node(found["node"]),
        at=found["at"],
        label=scrub(found["label"]),
        field_name=scrub(found["field_name"]),
        message="" if holds_a_secret else scrub(found["message"]),
        raw_message=found["message"],
        is_empty=not found["value"],
        was_submitting=found["was_submitting"],
        is_own_form=found["is_own_form"],
    )


def _scrubbed_blocks(blocks: list[Block], scrub: Scrubber) -> list[Block]:
    """Scrubs all the blocks at once, since a key may have a line or a cell for each of its groups."""
    texts = zip(blocks, scrub.pieces([block.raw for block in blocks]), strict=True)
    return [block if text == block.text else replace(block, text=text) for block, text in texts]


def _scrubbed_controls(controls: list[Control], scrub: Scrubber) -> list[Control]:
    """Scrubs all the controls at once, since a key may have a box or a button for each of its groups."""
    names = scrub.pieces([control.name for control in controls])
    values = scrub.pieces([control.value for control in controls])
    all_aliases = iter(scrub.pieces([alias for control in controls for alias in control.aliases]))
    scrubbed = []
    for control, name, value in zip(controls, names, values, strict=True):
        aliases = tuple(next(all_aliases) for _ in control.aliases)
        is_same = (name, value, aliases) == (control.name, control.value, control.aliases)
        scrubbed.append(control if is_same else replace(control, name=name, value=value, aliases=aliases))
    return scrubbed


def _scrubbed_pictures(pictures: list[Picture], scrub: Scrubber) -> tuple[Picture, ...]:
    names = [picture.name for picture in pictures]
    scrub.learn_from(names)
    return tuple(replace(picture, name=name) for picture, name in zip(pictures, scrub.pieces(names), strict=True))


class _Placer:
    """Puts a frame's items where its iframe is, in the page's tree, order and pixels."""

    def __init__(self, frame: Frame, holder: Item, nodes: Json) -> None:
        self._frame, self._holder, self._nodes = frame, holder, nodes
        self._paths: dict[int, tuple[int, ...]] = {0: holder.path}

    def box(self, box: list[float]) -> Box:
        left, top = self._holder.box.left, self._holder.box.top
        return Box(box[0] + left, box[1] + top, box[2] + left, box[3] + top)

    def take(self, item: Json) -> Json:
        """Removes the keys that every `Item` has, and returns them in the page's terms."""
        return {
            "path": self._path(item.pop("node")),
            "order": (*self._holder.order, item.pop("order")),
            "box": self.box(item.pop("box")),
            "layer": self._frame.node(item.pop("layer")) or self._holder.layer,
            "region": item.pop("region") or self._holder.region,
            "in_view": item.pop("in_view") and self._holder.in_view,
            "row": self._frame.node(item.pop("row")),
            "cell": item.pop("cell"),
        }

    def _path(self, number: int) -> tuple[int, ...]:
        if number not in self._paths:
            self._paths[number] = (*self._path(self._nodes[str(number)][0]), self._frame.node(number))
        return self._paths[number]
