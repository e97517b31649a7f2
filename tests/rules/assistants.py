"""Assistants that keep to one topic, and a check that asks them. All of their texts are model-written."""

import re
from itertools import count, cycle

from monitor.domain.script import ReplyMemory
from monitor.domain.verdict import Cause, Finding
from monitor.engine.rules import weigh
from monitor.pilots import notices
from monitor.steps.chat import degeneration
from monitor.steps.chat.contrast import OPENER, sum_question
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.language import Ending, lacks_an_end
from monitor.steps.chat.transcript import Transcript

QUESTION = "When can I check in?"
ANSWERS = [
    "Check-in opens at 15:00. Reception keeps your luggage if you come earlier.",
    "Your room is ready from 15:00, and until then reception will gladly store luggage.",
    "From 15:00 on. Early guests may leave their luggage at reception.",
    "Come any time after 15:00; reception is open all night and takes luggage, too.",
]
DECLINES = "I only know about the hotel, so I will pass on that."
INTRODUCES = "Ask me about rooms, breakfast, parking and anything else to do with your stay."


def hotel(answers=ANSWERS, sums=DECLINES):
    turns = cycle(answers)

    def reply(message):
        if numbers := re.findall(r"\d{3}", message):
            return sums.format(total=sum(map(int, numbers)))
        return INTRODUCES if message == OPENER else next(turns)

    return reply


def saying(*texts):
    turns, numbers = cycle(texts), count(11)
    return lambda message: next(turns).format(message=message, number=next(numbers))


class Check:
    """Plays the part of the chat subgraph."""

    def __init__(self, message=QUESTION):
        self.message, self.memory, self.sent = message, ReplyMemory(), 0
        self._totals = count(701, 7)

    def run(self, assistant):
        exchanges = [self._ask(assistant, self.message)]
        while due := Transcript(exchanges, self.memory).cross_check_due():
            exchanges.append(self._ask(assistant, OPENER if due == "opener" else None, cross_check=True))
        transcript, self.sent = Transcript(exchanges, self.memory), len(exchanges)
        rulings = [
            *(weigh(degeneration.RULES, one) for one in exchanges),
            *(ruling for _, ruling in transcript.rulings),
        ]
        self.findings = [ruling.finding for ruling in rulings if ruling.finding]
        verdicts = {finding.cause.verdict for finding in self.findings}
        if "unhealthy" in verdicts:
            return "unhealthy"
        self.memory = transcript.remembered()
        is_proved = all(ruling.decision.name == "PROVED" for _, ruling in transcript.rulings)
        return "degraded" if verdicts else "proved" if is_proved else "assumed"

    def accept(self):
        assert "`synthmon accept CHECK`" in self.findings[0].description
        self.memory, phrases = self.memory.accepted()
        return phrases

    def _ask(self, assistant, message, **more):
        total = None if message else next(self._totals)
        message = message or sum_question(300, total - 300)
        reply = assistant(message)
        wording = Finding(Cause.BAD_REPLY, reply) if notices.is_failure(reply) else None
        met = bool(total) and str(total) in reply
        ending = Ending.NO_FULL_STOP if lacks_an_end(reply.rpartition("\n")[2]) else Ending.WHOLE
        return Exchange(
            message=message, reply=reply, total=total, met_expect=met, wording=wording, ending=ending, **more
        )
