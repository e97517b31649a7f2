"""Text that shows a page was reached, and that should still be there next month."""

import re
from collections.abc import Sequence

from monitor.checks import notices
from monitor.checks.meaning import things
from monitor.domain.page import Block, Page
from monitor.domain.text import has_text, words

_PASSING = re.compile(
    r"\d|\{\{|[@\"“”„«»]|\b(today|yesterday|tomorrow|tonight|ago|now|morning|afternoon|evening|hello|hi|hey"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august|september|october"
    r"|november|december|heute|gestern|hallo|guten|bonjour|bonsoir|hola|buen[oa]s"
    r"|no|none|nothing|empty|yet|one|two|three|four|five|six|seven|eight|nine|ten)\b"
    r"|\b(welcome|willkommen|bienvenue|bienvenid[oa])\b(?! (to|bei|sur|a)\b| back\W*$|\W*$)|['’]s\b",
    re.IGNORECASE,
)
_SIDE_REGIONS = ("nav", "aside", "footer", "log")
_LENGTHS = range(2, 61)


def landmark(page: Page, again: Page, earlier: Sequence[Page], label: str = "") -> str | None:
    """`again` is a second load of the page, `earlier` are those on the way to it, and `label` is its link's."""
    about = f"{label} {page.title}"
    fields = {one for control in page.controls if control.editable for one in (control.name, control.caption)}

    def rank(block: Block) -> tuple[bool, ...]:
        on_topic = bool(
            set(words(block.text).split()) & set(words(about).split()) or things(block.text) & things(label)
        )
        return block.heading and on_topic, block.heading, block.text in fields

    def is_fixed_wording(block: Block) -> bool:
        """Running text and table cells are the account's data, which changes."""
        is_label = block.heading or block.text in fields or _is_column_head(block, page)
        is_notice = block.announced or block.alarming
        return is_label and block.region not in _SIDE_REGIONS and not is_notice and not _in_a_listing(block, page)

    def lasts(block: Block) -> bool:
        repeats_a_field = any(has_text(block.text, box.value) for box in page.controls if box.editable)
        return is_stable(block.text) and not repeats_a_field and has_text(again.text, block.text)

    def is_new(block: Block) -> bool:
        return not any(has_text(one.raw_text, block.raw) for one in earlier)

    fit = [block for block in page.blocks if is_fixed_wording(block) and lasts(block) and is_new(block)]
    if "account" in things(label):  # its headline is likely to be the account's own name
        fit = [block for block in fit if block.text in fields or things(block.text)]
    return max(fit, key=rank).text if fit else None


def is_stable(text: str) -> bool:
    is_notice = notices.is_failure(text) or notices.is_progress(text) or notices.is_missing_page(text)
    return len(text) in _LENGTHS and bool(words(text)) and not _PASSING.search(text) and not is_notice


def _tags(block: Block, page: Page) -> set[str]:
    return {page.nodes[node].tag for node in block.path if node in page.nodes}


def _is_column_head(block: Block, page: Page) -> bool:
    return "thead" in _tags(block, page)


def _in_a_listing(block: Block, page: Page) -> bool:
    """The title of a post or a product is gone when the next one comes."""
    tags = _tags(block, page)
    return block.heading and "h1" not in tags and bool(block.in_control or tags & {"li", "article", "tbody", "a"})
