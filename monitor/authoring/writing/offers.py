"""Proposes an `expect` from what an action brought.

An offer holds now and did not before the action, so it fails if the action does nothing. It leaves out whatever looks
as if it could differ in another run or with another account. It is only a proposal, and is judged like any step.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from monitor.domain.page import Block, Page
from monitor.domain.placeholders import expand, names_in
from monitor.domain.text import has_text, words
from monitor.domain.traffic import Interaction
from monitor.engine.expectation import unmet
from monitor.engine.step import Expectation
from monitor.pilots.notices import is_progress
from monitor.steps.controls import Fill

if TYPE_CHECKING:
    from monitor.engine.run import Run

_MOST = 3
_SHORTEST, _LONGEST = 4, 70  # characters
_CHANGES = re.compile(
    r"\d|@|://|\{\{|\w{20}"
    r"|\b([bdfgklmnprstvz][aeiou]){5}\b"  # an earlier run's {{ code }}
    r"|(?i:\b(now|ago|today|tomorrow|yesterday|morning|afternoon|evening|night"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day)\b)"
)


def offers_for(actions: Sequence[Interaction], page: Page, run: "Run", errors: Sequence[Block]) -> list[str]:
    """Returns a few steps, each as a line of YAML, with the best first."""
    from monitor.authoring.plan import as_text

    attempt = run.attempt
    values = attempt.given | run.variables
    changing = [*attempt.fresh.values(), *run.variables.values()]
    account = [word for word in words((attempt.site.username or "").partition("@")[0]).split() if len(word) > 2]

    def is_stable(text: str) -> bool:
        return not _CHANGES.search(text) and not any(has_text(words(text), words(part)) for part in changing + account)

    def is_news(expectation: Expectation) -> bool:
        was_unmet = all(unmet(expectation, action.before, attempt.vault.reveal) for action in actions)
        return was_unmet and not unmet(expectation, page, attempt.vault.reveal)

    new = [block for block in page.blocks_new_since(actions[-1].before) if block not in errors]
    blocks = sorted(filter(_may_be_offered, new), key=_rank)
    # Right after it was typed, a box that shows its text proves nothing of the site.
    typed = [] if run.plan[run.position - 1].step.enters_data else list(_typed(run))
    typed.sort(key=lambda text: not names_in(text))  # one with a variable cannot be left from an earlier run
    texts = [text for text in typed if not names_in(expand(text, values))]
    texts += [text for block in blocks for text in _sentences(block.text) if is_stable(text)]
    fitting = (text for text in dict.fromkeys(texts) if _SHORTEST <= len(text) <= _LONGEST and words(text))
    offers: list[str] = []
    for text in fitting:
        if len(offers) < _MOST and is_news(Expectation(text=(expand(text, values),))):
            offers.append(as_text({"expect": text}))
    path = urlsplit(page.url).path.rstrip("/")
    if not offers and path and is_stable(path) and is_news(Expectation(url=path)):
        offers.append(as_text({"expect": {"url": path}}))
    return [offer for offer in offers if attempt.vault.for_output(offer) == offer]  # an address may hold a token


def _typed(run: "Run") -> Iterator[str]:
    """Yields what the steps have typed, as they wrote it. The site shows it back only if it has taken it."""
    for planned in reversed(run.plan[: run.position]):
        if isinstance(planned.step, Fill):
            yield from (text for _, text in planned.step.fields)


def _may_be_offered(block: Block) -> bool:
    """A table's rows and a conversation hold the account's data."""
    return not block.row and block.region != "log" and not is_progress(block.text)


def _rank(block: Block) -> tuple[bool, ...]:
    """A notice comes first, and then a heading. What starts in lower case is only a piece of a sentence."""
    is_a_piece, is_one_word = block.text[:1].islower(), " " not in block.text
    return not block.announced, is_a_piece, bool(block.region), not block.heading, not block.in_view, is_one_word


def _sentences(text: str) -> list[str]:
    return [sentence.strip(" .:") for sentence in re.split(r"(?<=[.!?])\s+", text)]
