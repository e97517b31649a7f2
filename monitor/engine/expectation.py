"""Comparing an `expect` with a page or a reply, and the proofs that a met one gives."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from urllib.parse import unquote

from rapidfuzz import fuzz, process

from monitor.domain.page import Block, Page
from monitor.domain.result import FiredRule, StepResult
from monitor.domain.text import (
    SearchTooSlow,
    first_match,
    has_text,
    places_of,
    quoted,
    texts_matching,
    tidy,
    whole,
    words,
)
from monitor.domain.traffic import NAVIGATIONS, Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.engine.plan import EXPECT_NEXT
from monitor.engine.rules import Observation, Pending, Reveal, proof
from monitor.engine.step import Expectation
from monitor.pilots import notices

_MOST_OF_A_SENTENCE = 0.6
DENIAL = r"(\b(not|cannot|never|no longer|nicht)|n't)( yet)?( be| been)? "
MOST_QUOTED = 3  # new blocks of text; of more, a glimpse of the page is given


def unmet(expectation: Expectation, page: Page, reveal: Reveal, text: str | None = None) -> str | None:
    """Says what is still wanted, or returns None if all of it holds. `text` narrows the page to a reply."""
    if not expectation.within:
        text = page.raw_text if text is None else text
        return _unmet_text(expectation, text.split("\n"), reveal) or _unmet_place(expectation, page, reveal)
    if not (elements := page.located_texts.get(expectation.within)):
        return f"something that matches {expectation.within}"
    if wanted := _unmet_text(expectation, elements, reveal):
        return f"{wanted} within {expectation.within}"
    return _unmet_place(expectation, page, reveal)


def each_unmet(expectation: Expectation, page: Page, reveal: Reveal, text: str | None = None) -> list[str]:
    """Says all that is still wanted, where `unmet` stops at the first."""
    bare = replace(expectation, text=(), no_text=(), matches=(), any=(), url=None, title=None)
    singles = [
        *(replace(bare, text=(wanted,)) for wanted in expectation.text),
        replace(bare, any=expectation.any),
        *(replace(bare, matches=(pattern,)) for pattern in expectation.matches),
        *(replace(bare, no_text=(unwanted,)) for unwanted in expectation.no_text),
        replace(bare, url=expectation.url),
        replace(bare, title=expectation.title),
    ]
    return list(dict.fromkeys(filter(None, (unmet(single, page, reveal, text) for single in singles))))


def _unmet_text(expectation: Expectation, parts: list[str], reveal: Reveal) -> str | None:
    """`parts` are the lines of a page, or the texts of the elements that `within` matches."""
    text, needed = "\n".join(parts), expectation.at_least or 1

    def times_alone(choices: Sequence[str]) -> int:
        wanted = {tidy(reveal(choice)) for choice in choices}
        return sum(tidy(part) in wanted for part in parts)

    for choices in filter(None, [*((wanted,) for wanted in expectation.text), expectation.any]):
        found = times_alone(choices) if expectation.exact else _times_affirmed(text, list(map(reveal, choices)))
        if found < needed:
            return _exactly(expectation) + " or ".join(map(quoted, choices)) + _how_often(found, needed)
    for pattern in expectation.matches:
        try:
            found = sum(1 for _ in islice(texts_matching(revealed_pattern(pattern, reveal), text), needed))
        except SearchTooSlow as error:
            return f"text matching /{pattern}/ ({error})"
        if found < needed:
            return f"text matching /{pattern}/{_how_often(found, needed)}"
    for unwanted in expectation.no_text:
        is_there = times_alone([unwanted]) if expectation.exact else has_text(text, reveal(unwanted))
        if is_there or not (text.strip() or expectation.within):
            return f"text without {quoted(unwanted)}"
    return None


def _unmet_place(expectation: Expectation, page: Page, reveal: Reveal) -> str | None:
    url, title = expectation.url, expectation.title
    if url and not (_is_url if expectation.exact else _in_url)(page.raw_url, reveal(url)):
        return f"an address {'that is exactly' if expectation.exact else 'with'} {quoted(url)}"
    if title and not (_is_same if expectation.exact else has_text)(page.raw_title, reveal(title)):
        return f"the title {_exactly(expectation)}{quoted(title)}"
    return None


def _exactly(expectation: Expectation) -> str:
    return "exactly " if expectation.exact else ""


def _is_same(text: str, wanted: str) -> bool:
    return tidy(text) == tidy(wanted)


def _is_url(url: str, wanted: str) -> bool:
    """Whether it is the whole address, or all that follows the host."""
    return unquote(wanted) in (unquote(url), unquote(re.sub(r"^\w+://[^/]*", "", url)))


def near_miss(expectation: Expectation, page: Page) -> str | None:
    """Returns the page's text that is most like the first missing one. It serves only the description."""
    missing = next((wanted for wanted in expectation.text if not has_text(page.text, wanted)), "")
    shown = [block.text for block in page.blocks]
    found = missing and process.extractOne(missing, shown, scorer=fuzz.ratio, processor=tidy, score_cutoff=65)
    return found[0] if found else None


def is_positive(expectation: Expectation) -> bool:
    """Whether it asks for something to be said, and not only for something to be absent."""
    return bool(expectation.text or expectation.any or expectation.matches)


def revealed_pattern(pattern: str, reveal: Reveal) -> str:
    return re.sub(r"\{\{[^{}]*\}\}", lambda found: re.escape(reveal(found[0])), pattern)


def only_in_an_error(seen: Observation, expectation: Expectation, action: Interaction, cause: Cause) -> Pending | None:
    """Finds an `expect` that only a new error meets, as "unable to be saved" meets "saved".

    A flow that means the error quotes most of its sentence.
    """
    brought = errors_brought(action, seen.page)
    errors = [block for block in brought if not _quotes_most_of(expectation, block.raw, seen.reveal)]
    if not errors:
        return None
    rest = "\n".join([*(block.raw for block in seen.page.blocks if block not in errors), seen.page.raw_omitted])
    anywhere = replace(expectation, no_text=(), within=None, exact=False)
    if not (wanted := unmet(anywhere, seen.page, seen.reveal, rest)):
        return None
    shown = quoted(" / ".join(block.text for block in errors[:MOST_QUOTED]), 200)
    description = f"Expected {wanted}, but that is only inside an error: {shown}."
    description += " If the error is meant, quote all of it."
    return Pending(Finding(cause, description, wanted, shown))


def page_before(seen: Observation) -> Page:
    return seen.interactions[-1].before if seen.interactions else Page()


@proof
def expected_text_appeared(seen: Observation) -> str | None:
    """The expected text appeared after the last action, or is on a page that was just opened."""
    expectation = seen.expectation
    if not expectation or unmet(expectation, seen.page, seen.reveal):
        return None
    before = page_before(seen)
    is_reloaded = seen.page.changes[:1] != before.changes[:1] and is_positive(expectation)
    if is_reloaded and seen.interactions[-1].tool in NAVIGATIONS:
        return "The page that was opened shows what was expected."
    if before.blank and not (is_positive(expectation) or expectation.url or expectation.title):
        return None
    if expectation.within:  # the page before was not searched for the element, so all of it has to count
        expectation = replace(expectation, within=None, exact=False, no_text=())
    return (
        "The expectation was not met before the last action, and is met now."
        if unmet(expectation, before, seen.reveal)
        else None
    )


@proof
def later_expect(last: StepResult) -> str | None:
    """A later `expect` passed, and it would have failed before the actions that led up to it."""
    return f"`{last.name}` came true." if last.verdict.ok and _saw_expected_text(last) else None


def prove_by_expect(results: Sequence[StepResult]) -> None:
    """Marks as proved the actions that led up to the last step, if that saw something new."""
    last = results[-1]
    if not (detail := later_expect.test(last)):
        return
    for result in reversed([result for result in results[:-1] if not result.was_absent]):
        if result.to_prove == EXPECT_NEXT and result.cleanup == last.cleanup:
            result.proof, result.to_prove = "proved", None
            result.rules.append(FiredRule(name=later_expect.name, kind=later_expect.kind, detail=str(detail)))
        elif result.proof != "proved" or _saw_expected_text(result):
            return


def _saw_expected_text(result: StepResult) -> bool:
    return any(rule.name == expected_text_appeared.name for rule in result.rules)


def _quotes_most_of(expectation: Expectation, text: str, reveal: Reveal) -> bool:
    """Whether one of the expected texts makes up most of a sentence of this one."""
    wanted = [part for part in map(reveal, (*expectation.text, *expectation.any)) if has_text(text, part)]
    with suppress(SearchTooSlow):
        patterns = [revealed_pattern(pattern, reveal) for pattern in expectation.matches]
        wanted += [found for pattern in patterns if (found := first_match(pattern, text))]
    sentences = [text, *re.split(r"(?<=[.!?])\s+|(?<=[。！？])", text)]
    return any(
        has_text(sentence, part) and len(words(part)) > _MOST_OF_A_SENTENCE * len(words(sentence))
        for sentence in sentences
        for part in wanted
    )


def _times_affirmed(text: str, choices: Sequence[str]) -> int:
    """Counts where the text says one of these, and does not deny it as "could not be saved" does."""
    lines, places = [tidy(line) for line in text.split("\n")], list[tuple[int, int]]()
    for wanted in choices:
        denied = re.compile(DENIAL + re.escape(tidy(wanted)))
        places += places_of("\n".join(denied.sub(lambda found: "|" * len(found[0]), line) for line in lines), wanted)
    count = end = 0
    for start, stop in sorted(places):  # one place counts once, though it holds both "Paid" and "Paid in full"
        count, end = count + (start >= end), max(end, stop)
    return count


def _how_often(found: int, needed: int) -> str:
    return f" at least {needed} times (found {found})" if needed > 1 else ""


def _in_url(url: str, wanted: str) -> bool:
    """Whether the address has it. The query counts only if asked for: `/login?next=/billing` is not billing."""
    searched = url if re.search(r"[?=]", wanted) else re.sub(r"\?[^#]*", "", url)
    ends = r"(?![\w-])" if wanted[-1].isalnum() else ""
    return re.search(whole(re.escape(unquote(wanted))) + ends, unquote(searched), re.IGNORECASE) is not None


def errors_brought(action: Interaction, page: Page) -> list[Block]:
    """Returns the new errors. On a page that was merely opened, and in a heading, red may be the site's colour."""
    only_opened = action.tool in NAVIGATIONS or bool(action.control and action.control.href)

    def is_error(block: Block) -> bool:
        if block.red and (only_opened or block.heading or block.in_control) and not block.announced:
            return notices.is_failure(block.text)
        return block.alarming or (block.announced and notices.is_failure(block.text))

    return list(filter(is_error, page.blocks_new_since(action.before)))
