"""Holding an `expect` against a page or a reply."""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from rapidfuzz import fuzz, process

from monitor.domain.page import Page
from monitor.domain.steps import Expectation
from monitor.domain.text import SearchTooSlow, first_match, has_text, quoted, tidy, whole, words

_MOST = 0.6
Reveal = Callable[[str], str]
DENIAL = r"(\b(not|cannot|never|no longer|nicht)|n't)( yet)?( be| been)? "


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
