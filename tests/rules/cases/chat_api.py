"""The rules on an API's echo, and on a reply that no longer streams."""

from dataclasses import replace

from monitor.domain.arrival import Arrival
from monitor.domain.script import Streamed, Streaming
from monitor.steps.chat import api, pace
from tests.rules.assistants import QUESTION
from tests.rules.cases import Case
from tests.rules.cases.chat import ANSWER, from_api

STREAMED = Streaming(good=(Streamed(words=40, began_ms=500, words_per_second=20),))

CASES = [
    Case(
        api.reply_is_an_echo,
        fires=replace(from_api(QUESTION.upper()), sent=(QUESTION,)),
        quiet=replace(from_api(f"{QUESTION} {ANSWER}"), sent=(QUESTION,)),
    ),
    Case(
        pace.no_longer_streams,
        fires=pace.Pace(Arrival(words=40, began=2.5, moments=1), STREAMED),
        quiet=pace.Pace(Arrival(words=40, began=0.5, moments=1), STREAMED),
    ),
]
