"""What to say in each round of a chat."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.domain.steps import Chat, Expectation, Message
from monitor.rules.contrast import sum_question

KEPT_MESSAGE, KEPT_REPLY = 500, 2000  # characters, in a result
_DEFAULT_ROUNDS = (1, 2)


@dataclass(frozen=True, kw_only=True)
class Sum(Message):
    total: int


def messages_for(step: Chat) -> Sequence[Message | None]:
    """None stands for one that is made when its round begins, from the page as it is then."""
    count = random.randint(*(step.rounds or _DEFAULT_ROUNDS))
    if step.messages == "improvise" or not step.messages:
        return [None] * count
    if not step.rounds:
        return list(step.messages)
    decks = [random.sample(step.messages, len(step.messages)) for _ in range(count // len(step.messages) + 1)]
    return [message for deck in decks for message in deck][:count]


def fresh_sum(page_text: str) -> Sum:
    """An echo, a cached page or an HTTP status in an error cannot hold the answer."""
    total = random.choice([total for total in range(600, 1000) if str(total) not in page_text] or range(600, 1000))
    first = random.randint(101, total - 101)
    return Sum(say=sum_question(first, total - first), expect=Expectation(text=(str(total),)), total=total)
