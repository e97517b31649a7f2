"""What to say in each round of a chat."""

import random
from collections.abc import Iterator

from monitor.domain.steps import Chat, Expectation, Message
from monitor.graph.context import Work
from monitor.pilots.opinions import improvise

_DEFAULT_ROUNDS = (1, 2)


def messages_for(step: Chat, work: Work) -> Iterator[Message]:
    """Each is made when its round begins, from the page as it is then."""
    count = random.randint(*(step.rounds or _DEFAULT_ROUNDS))
    if step.messages == "improvise":
        model = work.attempt.need_model("`messages: improvise`")
        yield from (Message(say=improvise(model, work.page, work.rounds)) for _ in range(count))
    elif not step.messages:
        yield from (sum_probe(work.page.raw_text) for _ in range(count))
    elif step.rounds:
        drawn = [
            one
            for _ in range(count // len(step.messages) + 1)
            for one in random.sample(step.messages, len(step.messages))
        ]
        yield from drawn[:count]
    else:
        yield from step.messages


def sum_probe(page_text: str) -> Message:
    """An echo, a cached page or an HTTP status in an error cannot hold the answer."""
    total = random.choice([total for total in range(600, 1000) if str(total) not in page_text] or range(600, 1000))
    first = random.randint(101, total - 101)
    say = f"What is {first} plus {total - first}? Please answer in digits."
    return Message(say=say, expect=Expectation(text=(str(total),)))
