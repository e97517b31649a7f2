"""Rules for `expect` and `judge`."""

from dataclasses import replace

from monitor.checks import triage
from monitor.checks.expect import is_positive, near_miss, quotes_most_of, unmet
from monitor.domain.page import Block, Page
from monitor.domain.steps import Expectation
from monitor.domain.text import excerpt, quoted
from monitor.domain.traffic import NAVIGATIONS, Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.pilots import notices
from monitor.rules.observation import Observation
from monitor.rules.ruling import Pending, hint, proof, veto

_MOST_QUOTED = 3  # new blocks of text; of more, a glimpse of the page is given


@veto
def expect_unmet(seen: Observation) -> Pending | None:
    page, expectation = seen.page, seen.expectation
    if not expectation:
        return None
    if not (wanted := unmet(expectation, page, seen.reveal)):
        actions = seen.interactions
        return only_in_an_error(seen, expectation, actions[-1], Cause.EXPECTATION_FAILED) if actions else None
    news = [block.text for block in page.blocks_new_since(_before(seen)) if not block.in_control]
    shown = quoted(" / ".join(news), 140) if 0 < len(news) <= _MOST_QUOTED else triage.glimpse(page)
    if wanted.startswith(("an address", "the title")):
        shown = f"{quoted(page.title, 60)} at {excerpt(page.url, 100)}"
    close = near_miss(expectation, page)
    closest = f" The closest is {quoted(close, 80)}." if close and close not in shown else ""
    description = f"Expected {wanted}, but the site shows {shown}.{closest}"
    return Pending(Finding(Cause.EXPECTATION_FAILED, description, wanted, shown))


@proof
def expected_text_appeared(seen: Observation) -> str | None:
    """It did not hold before the last action, so that action brought it about."""
    expectation = seen.expectation
    if not expectation or unmet(expectation, seen.page, seen.reveal):
        return None
    before = _before(seen)
    is_reloaded = seen.page.changes[:1] != before.changes[:1] and is_positive(expectation)
    if is_reloaded and seen.interactions[-1].tool in NAVIGATIONS:
        return "The page that was opened shows what was expected."
    if before.blank and not (is_positive(expectation) or expectation.url or expectation.title):
        return None
    return "What was expected was not so before, and is now." if unmet(expectation, before, seen.reveal) else None


@veto
def nothing_to_judge(seen: Observation) -> Pending | None:
    if not seen.page.blank:
        return None
    return Pending(Finding(Cause.EXPECTATION_FAILED, "There was only a blank page to judge.", "a page", "a blank page"))


@veto
def judged_false(seen: Observation) -> Finding | None:
    if not seen.opinion or seen.opinion[0]:
        return None
    why = seen.opinion[1]
    return Finding(Cause.REPORTED, f"The model judged {quoted(seen.text)} to be false: {why}", seen.text, why)


@hint
def judged_true(seen: Observation) -> str | None:
    """A model can fail a step, but its word is no proof."""
    return f"The model agreed: {seen.opinion[1]}" if seen.opinion and seen.opinion[0] else None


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
    shown = quoted(" / ".join(block.text for block in errors[:_MOST_QUOTED]), 200)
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


def _before(seen: Observation) -> Page:
    return seen.interactions[-1].before if seen.interactions else Page()
