"""Holding an `expect` against a page or a reply."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

from rapidfuzz import fuzz, process

from monitor.domain.page import Block, Page
from monitor.domain.text import SearchTooSlow, first_match, has_text, quoted, tidy, whole, words
from monitor.domain.traffic import NAVIGATIONS, Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import Observation, Pending, Reveal, proof
from monitor.engine.step import Expectation
from monitor.pilots import notices

_MOST = 0.6
DENIAL = r"(\b(not|cannot|never|no longer|nicht)|n't)( yet)?( be| been)? "
MOST_QUOTED = 3  # new blocks of text; of more, a glimpse of the page is given


def unmet(expectation: Expectation, page: Page, reveal: Reveal, text: str | None = None) -> str | None:
    """What is still wanted, in words; None when all of it holds. `text` narrows it from the page to a reply."""
    text = page.raw_text if text is None else text
    for wanted in expectation.text:
        if not _affirms(text, reveal(wanted)):
            return quoted(wanted)
    if expectation.any and not any(_affirms(text, reveal(one)) for one in expectation.any):
        return " or ".join(map(quoted, expectation.any))
    for pattern in expectation.matches:
        try:
            if first_match(revealed_pattern(pattern, reveal), text) is None:
                return f"text matching /{pattern}/"
        except SearchTooSlow as error:
            return f"text matching /{pattern}/ ({error})"
    if expectation.url and not _in_url(page.raw_url, reveal(expectation.url)):
        return f"an address with {quoted(expectation.url)}"
    if expectation.title and not has_text(page.raw_title, reveal(expectation.title)):
        return f"the title {quoted(expectation.title)}"
    for unwanted in expectation.no_text:
        if not text.strip() or has_text(text, reveal(unwanted)):
            return f"text without {quoted(unwanted)}"
    return None


def near_miss(expectation: Expectation, page: Page) -> str | None:
    """For the description alone: the page's text that is most like the first one that is missing."""
    missing = next((wanted for wanted in expectation.text if not has_text(page.text, wanted)), "")
    shown = [block.text for block in page.blocks]
    found = missing and process.extractOne(missing, shown, scorer=fuzz.ratio, processor=tidy, score_cutoff=65)
    return found[0] if found else None


def quotes_most_of(expectation: Expectation, text: str, reveal: Reveal) -> bool:
    """Whether one of the expected texts makes up most of a sentence of this one."""
    wanted = [one for one in map(reveal, (*expectation.text, *expectation.any)) if has_text(text, one)]
    with suppress(SearchTooSlow):
        wanted += [found for one in expectation.matches if (found := first_match(revealed_pattern(one, reveal), text))]
    sentences = [text, *re.split(r"(?<=[.!?])\s+|(?<=[。！？])", text)]
    return any(
        has_text(sentence, one) and len(words(one)) > _MOST * len(words(sentence))
        for sentence in sentences
        for one in wanted
    )


def is_positive(expectation: Expectation) -> bool:
    """Whether it asks for something to be said, and not only for something to be absent."""
    return bool(expectation.text or expectation.any or expectation.matches)


def _affirms(text: str, wanted: str) -> bool:
    """The text "could not be saved" has the word "saved", and says the opposite."""
    denied = re.compile(DENIAL + re.escape(tidy(wanted)))
    return has_text("\n".join(denied.sub("|", tidy(line)) for line in text.split("\n")), wanted)


def revealed_pattern(pattern: str, reveal: Reveal) -> str:
    return re.sub(r"\{\{[^{}]*\}\}", lambda found: re.escape(reveal(found[0])), pattern)


def _in_url(url: str, wanted: str) -> bool:
    """`/login?next=/billing` is not the billing page, so the query counts only when one is asked for."""
    searched = url if re.search(r"[?=]", wanted) else re.sub(r"\?[^#]*", "", url)
    ends = r"(?![\w-])" if wanted[-1].isalnum() else ""
    return re.search(whole(re.escape(unquote(wanted))) + ends, unquote(searched), re.IGNORECASE) is not None


def only_in_an_error(seen: Observation, expectation: Expectation, action: Interaction, cause: Cause) -> Pending | None:
    """The error "unable to be saved" has the word "saved". A flow that means the error quotes most of its sentence."""
    errors = [
        one for one in _errors_brought(action, seen.page) if not quotes_most_of(expectation, one.raw, seen.reveal)
    ]
    if not errors:
        return None
    rest = "\n".join([*(block.raw for block in seen.page.blocks if block not in errors), seen.page.raw_omitted])
    if not (wanted := unmet(replace(expectation, no_text=()), seen.page, seen.reveal, rest)):
        return None
    shown = quoted(" / ".join(block.text for block in errors[:MOST_QUOTED]), 200)
    description = (
        f"Expected {wanted}, but that is only inside an error: {shown}. If the error is meant, quote all of it."
    )
    return Pending(Finding(cause, description, wanted, shown))


def _errors_brought(action: Interaction, page: Page) -> list[Block]:
    """On a page that was merely opened, and in a heading, red may be the site's own colour."""
    only_opened = action.tool in NAVIGATIONS or bool(action.control and action.control.href)

    def is_error(block: Block) -> bool:
        if block.red and (only_opened or block.heading or block.in_control) and not block.announced:
            return notices.is_failure(block.text)
        return block.alarming or (block.announced and notices.is_failure(block.text))

    return list(filter(is_error, page.blocks_new_since(action.before)))


@proof
def expected_text_appeared(seen: Observation) -> str | None:
    """It did not hold before the last action, so that action brought it about."""
    expectation = seen.expectation
    if not expectation or unmet(expectation, seen.page, seen.reveal):
        return None
    before = page_before(seen)
    is_reloaded = seen.page.changes[:1] != before.changes[:1] and is_positive(expectation)
    if is_reloaded and seen.interactions[-1].tool in NAVIGATIONS:
        return "The page that was opened shows what was expected."
    if before.blank and not (is_positive(expectation) or expectation.url or expectation.title):
        return None
    return "What was expected was not so before, and is now." if unmet(expectation, before, seen.reveal) else None


def page_before(seen: Observation) -> Page:
    return seen.interactions[-1].before if seen.interactions else Page()
