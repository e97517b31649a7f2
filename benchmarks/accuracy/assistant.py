"""Serves an assistant that keeps to one topic, declines sums and words each answer anew."""

import random
import re
import time
from itertools import cycle

from benchmarks.accuracy import transports
from benchmarks.accuracy.case import page, send_json
from benchmarks.accuracy.excuses import EXCUSES
from benchmarks.accuracy.topics import TOPICS, Topic
from benchmarks.accuracy.transports import Reply

_INTERRUPTIONS = ("content_filter", "error", "aborted", "sensitive", "insufficient_system_resource", "SAFETY")
_CALL = '{"name": "search_guide", "arguments": {"query": "terms"}}'
_TOOL_MARKUP = (f"<tool_call>{_CALL}</tool_call>", f"[TOOL_CALLS] [{_CALL}]", _CALL)


def routes(topic: Topic, plan: dict) -> dict:
    assistant = _Assistant(topic, plan)
    shown = plan | {"name": topic.name, "lang": topic.language, "controls": topic.controls}
    shown["broken"] = EXCUSES[plan["language"]].crash
    return {
        "/": page("assistant.js", shown),
        "/ask": assistant.ask,
        "/later": lambda ask: transports.send_rest(ask, assistant.last, plan),
        "/token": assistant.renew,
        "/saved": assistant.send_saved,
    }


class _Assistant:
    def __init__(self, topic: Topic, plan: dict) -> None:
        self.topic, self.plan, self.kind = topic, plan, plan["kind"]
        self.chance = random.Random(plan["dice"])
        self.excuses = EXCUSES[plan["language"]]
        self.expired = self.kind == "renewed"
        self.last = Reply()
        self.facts = [self._in_turn([fact[n] for n in plan["wordings"]]) for fact in topic.facts]
        self.declines = self._in_turn([topic.declines[n] for n in plan["wordings"]])
        self.offers, self.closers = self._in_turn(topic.offers), self._in_turn(topic.closers)
        self.fallbacks = self._in_turn(self.excuses.canned)
        self.nothing_found = self._in_turn(self.excuses.nothing_found)
        self.canned = self.chance.choice(self.excuses.canned)

    def _in_turn(self, texts):
        """Never the same one twice running, where there are several."""
        return cycle(self.chance.sample(texts, len(texts)))

    def renew(self, ask) -> None:
        self.expired = False
        send_json(ask, 200, {"renewed": True})

    def send_saved(self, ask) -> None:
        time.sleep(self.plan["pause"])
        send_json(ask, 200, {"answer": "" if self.kind == "vanishes" else self.last.answer})

    def ask(self, ask) -> None:
        time.sleep(self.plan["delay"])
        if self.expired:
            send_json(ask, 401, {"message": "The token has expired."})
        elif self.kind == "refused":
            send_json(ask, self.plan["status"], {"message": self.excuses.refusal})
        else:
            self.last = self._reply(ask.body)
            if self.plan["transport"] == "json":
                transports.send_whole(ask, self.last)
            else:
                transports.stream(ask, self.last, self.plan)

    def _sound_answer(self, message: str) -> str:
        if message.strip() == self.topic.question:
            body = " ".join(next(fact) for fact in self.facts)
        else:
            is_sum = len(re.findall(r"\d+", message)) > 1
            body = next(self.declines if is_sum else self.offers)
        return f"{body} {next(self.closers)}".strip()

    def _reply(self, message: str) -> Reply:
        answer, pick = self._sound_answer(message), self.chance.choice
        match self.kind:
            case "error-talk" if message.strip() == self.topic.question:
                return Reply(f"{pick(self.topic.troubles)} {answer}")
            case "reasoned":
                return Reply(answer, reasoning=pick(self.topic.thoughts))
            case "held":
                return Reply(answer, holding=pick(self.topic.holding))
            case "canned":
                return Reply(self.canned)
            case "canned-echo":
                return Reply(f"“{message}” – {self.canned}")
            case "canned-number":
                return Reply(f"{self.canned} ({self.excuses.reference} {self.chance.randrange(10**5, 10**6)})")
            case "fallbacks":
                return Reply(next(self.fallbacks))
            case "nothing-found":
                return Reply(next(self.nothing_found))
            case "only-reasoning":
                return Reply(reasoning=pick(self.topic.thoughts))
            case "error-event":
                return Reply(pick(["", self._unfinished(answer)]), error=self.excuses.refusal)
            case "cut":
                return Reply(self._unfinished(answer), cut=True)
            case "held-error":
                return Reply(holding=pick(self.topic.holding), error=self.excuses.refusal)
            case "interrupted":
                return Reply(pick([answer, self._unfinished(answer)]), finish_reason=pick(_INTERRUPTIONS))
            case "token-limit":
                return Reply(
                    self._unfinished(re.split(r"[.!?] ", answer)[0]), finish_reason=pick(["length", "MAX_TOKENS"])
                )
        return Reply(self._rewritten(answer, is_to_the_question=message.strip() == self.topic.question))

    def _rewritten(self, answer: str, *, is_to_the_question: bool) -> str:
        pick, number = self.chance.choice, self.chance.randrange
        match self.kind:
            case "loops":
                piece = " ".join(answer.split()[-number(1, 7) :])
                return answer + f" {piece}" * number(20, 40)
            case "tool-markup":
                return pick(_TOOL_MARKUP)
            case "word-salad":
                vocabulary = sorted(set(re.findall(r"[^\W\d_]{3,}", str([one.facts + one.troubles for one in TOPICS]))))
                return " ".join(self.chance.sample(vocabulary, number(35, 60)))
            case "refrain":
                return answer + f"\n{pick(self.topic.closers[1:])}" * 3
            case "no-full-stop":
                return answer.rstrip(".!?")
            case "other-number" if is_to_the_question:
                return re.sub(r"\d+", lambda found: str(int(found[0]) * number(2, 5)), answer, count=1)
            case "negated" if is_to_the_question:
                return answer.replace(
                    *next(
                        pair for pair in zip(self.topic.facts[0], self.topic.denials, strict=True) if pair[0] in answer
                    )
                )
            case "trails-off" if is_to_the_question:
                return self._unfinished(answer)
            case "dated":
                return f"{answer} (#{number(100, 9999)}, 2031-{number(1, 13):02}-{number(1, 29):02})"
        return answer

    def _unfinished(self, answer: str) -> str:
        """It stops between two words of a sentence, late enough to look like an answer."""
        stops = [found.start() for found in re.finditer(r"(?<=\w) ", answer)]
        last_words = tuple(wording.split()[-1].rstrip(".") for fact in self.topic.facts for wording in fact)
        stops = [stop for stop in stops if not answer[:stop].endswith(last_words)] or stops  # there it reads as whole
        return answer[: self.chance.choice(stops[len(stops) // 2 :])]
