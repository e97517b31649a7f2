"""Finding, on a page, our message and whatever has come in answer to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from rapidfuzz import fuzz

from monitor.domain.page import Block, Box, Control, Item, Page
from monitor.domain.text import has_text, tidy, words
from monitor.pilots import notices
from monitor.steps.chat.language import ends_sentence

CURSORS = "▌▍▋█●⬤|"
_PROSE_TAGS = re.compile(r"p|li|[uo]l|d[ltd]|h\d|pre|code|blockquote|t(able|head|body|r|d|h)|strong|em|b|i|a")
_TIME = re.compile(
    r"\d{1,2}:\d\d(:\d\d)?( ?[ap]\.?m\.?)?|\d{1,4}[/.-]\d\d?[/.-]\d{1,4}|\d+ ?\w+ ago|[\d.]+ ?(m?s|tokens?)\b"
    r"|\b(just now|now|today|yesterday|at|on|(mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_AUTHORS = re.compile(
    r"\b(you|me|user|assistant|(chat)?bot|ai|agent|system|model|support|sent|delivered|seen|read|said)\b"
)
_LABEL_CLASS = re.compile(r"(^|[\s_-])(name|author|sender|username|time|timestamp|stamp|meta|avatar|byline)($|[\s_-])")
_OVERLAP = 2  # pixels by which stacked lines may overlap
_COLUMN_MARGIN = 100  # pixels to the left of our message and its box
_SHORTEST_STUB = 10  # characters that are left of a message that the page has cut short
_AROUND_THE_ECHO = 40  # characters that a page may add to our message, such as an author and a time
_ECHO_LIKENESS = 92  # per cent
_LONGEST_LABEL = 120  # characters
_SMALL_PRINT, _USUAL_PRINT = 13.6, 15  # pixels
_SMALLER = 0.9  # of the size of our message
_LABEL_WORDS, _TITLE_WORDS = 5, 3  # at most
_BROKEN_REPLY_WORDS, _NOTE_WORDS = 3, 4  # at least
_MARKED = re.compile(r"(?<![a-z])(?<!has-)(?<!with-)(?<!no-)(reasoning|think(ing)?|thoughts?)(?![a-z])", re.IGNORECASE)
_OPENS, _CLOSES = re.compile(r"<think(ing)?>"), re.compile(r"</think(ing)?>")
_GREY = range(90, 200)  # each channel of text that is toned down


@dataclass
class Answer:
    """The text of one bubble or one pane."""

    blocks: list[Block] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks).rstrip(CURSORS + " ")

    @property
    def raw(self) -> str:
        return "\n".join(block.raw for block in self.blocks)


@dataclass(frozen=True)
class Conversation:
    """The part of a page where replies to one message can be."""

    page: Page
    box: Control | None
    echo: Block | None  # our own message, as the page shows it
    new: Sequence[Block]  # text that was not there before we sent, our message aside

    def holds(self, item: Item, *, side_by_side: bool = False) -> bool:
        anchor = self.echo or self.box
        if anchor is None:
            return False
        if item.layer not in (anchor.layer, self.box.layer if self.box else 0):
            return False
        if item.region != anchor.region and item.region in ("nav", "aside"):
            return False
        if not self.echo:
            return item.region not in ("header", "footer") or item.region == anchor.region
        return self._follows_echo(item, self.echo) and (side_by_side or item.box.shares_column(self._column()))

    def answers_in(self, blocks: Sequence[Block]) -> list[Answer]:
        """Groups blocks by the bubble or pane that they are in."""
        containers = set(map(self._container_of, blocks))
        answers: dict[int, Answer] = {}
        for block in blocks:
            outermost = next(node for node in block.path if node in containers)
            answers.setdefault(outermost, Answer()).blocks.append(block)
        return list(answers.values())

    def shape_of(self, block: Block) -> str:
        """Returns how a block is marked up, without the numbered class names that builds and lists generate."""
        depth = block.path.index(self._container_of(block)) + 1
        nodes = [self.page.nodes[node] for node in block.path[:depth][-3:] if node in self.page.nodes]
        return " > ".join(
            ".".join([node.tag, *sorted(name for name in node.classes.split() if not re.search(r"\d", name))[:12]])
            for node in nodes
        )

    def tag_of(self, node: int) -> str:
        return self.page.nodes[node].tag if node in self.page.nodes else ""

    def _container_of(self, block: Block) -> int:
        """Returns the nearest element that is not Markdown's own."""
        return next((node for node in reversed(block.path) if not _PROSE_TAGS.fullmatch(self.tag_of(node))), block.node)

    def _follows_echo(self, item: Item, echo: Block) -> bool:
        stacked = item.box.top >= echo.box.bottom - _OVERLAP or item.box.bottom <= echo.box.top + _OVERLAP
        later = item.box.top > echo.box.top if stacked else item.order > echo.order
        if not self.box:
            return later
        fork = min(echo.shared_depth(self.box), len(echo.path) - 1)
        box_is_below = self.box.box.top >= echo.box.top
        if echo.path[fork] in item.path:  # in the list of messages
            is_title = isinstance(item, Block) and item.heading
            return later or not box_is_below or (self._newest_first and not is_title)
        beside_the_list = item.shared_depth(self.box) == fork
        return later and beside_the_list and (not box_is_below or item.box.top < self.box.box.top)

    @cached_property
    def _newest_first(self) -> bool:
        """Whether our message went in at the top of the list, and nothing new has come below it."""
        echo, box = self.echo, self.box
        if not echo or not box:
            return False
        branch = echo.path[min(echo.shared_depth(box), len(echo.path) - 1)]
        listed = filter(_is_longer_than_a_title, self.page.blocks_in(branch))
        others, new = [block for block in listed if block is not echo], set(map(id, self.new))
        old_above = [block for block in others if id(block) not in new and block.box.bottom <= echo.box.top]
        new_below = [block for block in others if id(block) in new and block.box.top >= echo.box.bottom]
        return all(block.heading for block in old_above) and all(block.size < echo.size for block in new_below)

    def _column(self) -> Box:
        boxes = [item.box for item in (self.echo, self.box) if item]
        return Box(min(box.left for box in boxes) - _COLUMN_MARGIN, 0, max(box.right for box in boxes), 0)


def conversation_on(page: Page, before: Page, message: str, box: Control | None) -> Conversation:
    new = [block for block in page.blocks_new_since(before) if not box or block.node != box.node]
    copies = _copies_of(message, new)
    likeliest = min(copies, key=lambda run: _unlikeliness(run[0], box), default=None)
    if likeliest and _unlikeliness(likeliest[0], box)[0]:
        likeliest = None  # only a title in a list of conversations
    ours = {id(block) for run in copies for block in run}
    # "You asked: ..." after our message is a reply that quotes it.
    quoting = [run[0] for run in copies if likeliest and run is not likeliest and _says_more(run, message)]
    rest = [block for block in new if id(block) not in ours or block in quoting]
    return Conversation(page, box, likeliest[-1] if likeliest else None, rest)


def _copies_of(message: str, blocks: Sequence[Block]) -> list[list[Block]]:
    """Returns the runs of blocks that show the message, which Markdown may have split, restyled or cut short."""
    wanted, runs, start = words(message) or tidy(message), [], 0
    while start < len(blocks):
        run, joined = list[Block](), ""
        for block in islice(blocks, start, None):
            longer = f"{joined} {words(block.text) or tidy(block.text)}".strip()
            if not wanted.startswith(longer):
                break
            run, joined = [*run, block], longer
        shown = words(blocks[start].text)
        if joined != wanted:
            shortened = len(joined) >= _SHORTEST_STUB and tidy(run[-1].text).endswith("...")
            inside = f" {wanted} " in f" {shown} " and len(shown) <= len(wanted) + _AROUND_THE_ECHO
            run = run if shortened else [blocks[start]] if inside or fuzz.ratio(shown, wanted) >= _ECHO_LIKENESS else []
        runs += [run] if run else []
        start += len(run) or 1
    return runs


def _says_more(run: list[Block], message: str) -> bool:
    extra = f" {words(_without_labels(run[0].text))} ".replace(f" {words(_without_labels(message))} ", " ", 1)
    return len(run) == 1 and f" {words(message)} " in f" {words(run[0].text)} " and bool(extra.strip())


def _unlikeliness(block: Block, box: Control | None) -> tuple[bool, bool, bool, tuple[int, ...]]:
    aside = box is not None and block.region in ("nav", "aside") and block.region != box.region
    elsewhere = box is not None and not block.box.shares_column(box.box)
    return aside, elsewhere, block.heading or block.in_control or block.region == "header", block.order


def _without_labels(text: str) -> str:
    return _AUTHORS.sub("", _TIME.sub("", tidy(text)))


def is_label(block: Block, conversation: Conversation, before: Page) -> bool:
    """Whether a block is an author, a time, a button or small print, which even an empty bubble shows."""
    echo, page = conversation.echo, conversation.page
    if block.in_control and not (echo and echo.in_control) or notices.is_disclaimer(block.text):
        return True
    if block.region == "footer" and not (echo and echo.region == "footer"):
        return True
    if len(block.text) > _LONGEST_LABEL:
        return False
    if not words(_without_labels(block.text)) and not _TIME.fullmatch(tidy(block.text)):
        return bool(words(block.text)) or not block.text.strip(CURSORS + ".…·• ")
    if block.size < min(_SMALL_PRINT, _SMALLER * (echo.size if echo else _USUAL_PRINT)):
        return True
    around = [page.nodes[node] for node in block.path[-2:] if node in page.nodes and not (echo and node in echo.path)]
    short = _is_short_phrase(block)
    if short and any(node.tag in ("time", "header") or _LABEL_CLASS.search(node.classes) for node in around):
        return True
    pickers = [control for control in before.controls if not control.editable and not control.href]
    picked = (text for picker in pickers for text in (*picker.labels, picker.value))
    is_code_name = short and re.search(r"[^\W\d] ?[-\d]", block.text)
    if is_code_name and any(has_text(text, block.text) for text in picked):
        return True  # the model's name, as its picker shows it
    return short and (block.bold or block.heading) and any(old.text == block.text for old in before.blocks)


def heads_suggestions(block: Block, page: Page) -> bool:
    """Whether a block is a heading, such as "Related", over a list of questions to click."""
    if _is_longer_than_a_title(block) or ends_sentence(block.text) or len(block.path) < 2:
        return False
    others = [other for other in page.blocks_in(block.path[-2]) if other is not block]
    return any(" " in other.text for other in others) and all(other.in_control for other in others)


def note_after_break(conversation: Conversation, reply: Sequence[Block]) -> Block | None:
    """Returns the small print under a reply that stops in mid-sentence, which is the reason, whatever its words."""
    last = reply[-1]
    if len(last.text.split()) < _BROKEN_REPLY_WORDS:
        return None
    notes = [block for block in conversation.new if block.order > last.order and conversation.holds(block)]
    notes = [block for block in notes if not block.in_control and not notices.is_disclaimer(block.text)]
    return next(filter(_reads_as_a_note, notes), None)


def _reads_as_a_note(block: Block) -> bool:
    return len(re.findall(r"\b[a-z]{2,}\b", _without_labels(block.text))) >= _NOTE_WORDS


def is_filler(block: Block) -> bool:
    """Whether a block could be a name, a time or "Thinking...". Only an `expect` tells it from a terse reply."""
    bare = not words(_without_labels(block.text)) or len(words(block.text)) < 2 and not block.text.isdigit()
    if bare or notices.is_progress(block.text):
        return True
    return _is_short_phrase(block) and (block.bold or block.heading or block.text[-1] == ":")


def without_reasoning(blocks: Sequence[Block], conversation: Conversation) -> list[Block]:
    """Drops the model's reasoning. A part that folds away counts only ahead of the answer: later, it holds sources."""
    kept: list[Block] = []
    in_tags = False
    for block in blocks:
        in_tags |= bool(_OPENS.search(block.text))
        if _CLOSES.search(block.text):
            in_tags = False
            after = replace(block, text=_CLOSES.split(block.text)[-1].strip(), raw=_CLOSES.split(block.raw)[-1].strip())
            kept = [after] if after.text else []
        elif not in_tags and (kept or not _is_set_apart(block, conversation)):
            kept.append(block)
    return kept


def _is_set_apart(block: Block, conversation: Conversation) -> bool:
    ours = conversation.echo or conversation.box
    wrappers = block.path[block.shared_depth(ours) :] if ours else ()
    if block.fold in wrappers:
        return True
    nodes = conversation.page.nodes
    is_marked = any(_MARKED.search(nodes[node].classes) for node in wrappers if node in nodes)
    return is_marked and _is_toned_down(block, conversation.echo)


def _is_toned_down(block: Block, echo: Block | None) -> bool:
    """Whether text is grey, italic or small. A class will not do, since a bubble may keep its class from waiting."""
    channels = [int(number) for number in re.findall(r"\d+", block.look)[:3]]
    is_grey = block.look.startswith("rgb") and all(channel in _GREY for channel in channels)
    return is_grey or "italic" in block.look or (echo is not None and block.size < echo.size)


def _is_short_phrase(block: Block) -> bool:
    return len(block.text.split()) <= _LABEL_WORDS and not ends_sentence(block.text)


def _is_longer_than_a_title(block: Block) -> bool:
    return len(block.text.split()) > _TITLE_WORDS
