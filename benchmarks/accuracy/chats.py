"""Seeded replies of the assistant, each known to be harmless or fatal."""

import json
import random
from functools import partial

from benchmarks.accuracy.assistant import routes
from benchmarks.accuracy.case import Case, Flow
from benchmarks.accuracy.excuses import EXCUSES
from benchmarks.accuracy.topics import TOPICS, WORDINGS, Topic
from benchmarks.accuracy.transports import TRANSPORTS

HARMLESS = (
    *("reworded", "error-talk", "reasoned", "renewed", "held", "newest-first"),
    *("refrain", "no-full-stop", "dated", "redrawn", "status-dot"),
)
_DOUBTFUL = ("word-salad", "other-number", "negated", "trails-off")
FATAL = (
    *("canned", "canned-echo", "canned-number", "fallbacks", "nothing-found"),
    *("only-reasoning", "error-event", "cut", "held-error", "refused"),
    *("loops", "interrupted", "token-limit", "tool-markup", "vanishes"),
    *_DOUBTFUL,
)
_MAY_DEGRADE = {"fallbacks", "nothing-found", *_DOUBTFUL}
# A working assistant has no facts to give for a sum either.
_NEED_THE_QUESTION = {"error-talk", "nothing-found", "other-number", "negated", "trails-off", "dated"}
_TRANSPORTS_FOR = {
    "error-event": ("events",),
    "cut": ("text", "events"),
    "interrupted": ("json", "events"),
    "token-limit": ("json", "events"),
}
_STATUSES = {"refused": (400, 402, 403, 404, 413, 422, 429), "held-error": (500, 502, 503, 504)}
_SHARE_OF_BARE_CHATS = 1 / 3
_LESSONS = 4


def case(seed: int, number: int, kind: str) -> Case:
    chance = random.Random(f"{seed} {kind} {number}")
    transport = chance.choice(_TRANSPORTS_FOR.get(kind, TRANSPORTS))
    bare = kind not in _NEED_THE_QUESTION and chance.random() < _SHARE_OF_BARE_CHATS
    topic, wordings, flow = _assistant(seed, transport, bare)
    # The last wording is kept out of the lessons, so that it is new to the script.
    plan = _plan(chance, kind, transport, wordings[-1:] if kind == "reworded" else wordings[:-1])
    if kind in ("negated", "trails-off"):  # these change a reply that was learned
        plan["dice"] = chance.choice(flow.lessons).args[1]["dice"]
    return Case(kind, number, flow, partial(routes, topic, plan), str(plan), kind in FATAL, kind in _MAY_DEGRADE)


def _assistant(seed: int, transport: str, bare: bool) -> tuple[Topic, list[int], Flow]:
    """A seed has one assistant for each transport, so that few scripts need learning."""
    topic = random.Random(f"{seed} topics").sample(TOPICS, len(TRANSPORTS))[TRANSPORTS.index(transport)]
    chance = random.Random(f"{seed} {transport}")
    wordings = chance.sample(range(WORDINGS), WORDINGS)
    lessons = tuple(partial(routes, topic, _plan(chance, "working", transport, wordings[:-1])) for _ in range(_LESSONS))
    rounds = chance.randint(1, 2) if bare else 1
    options = {"rounds": rounds} if bare else {"messages": [topic.question]}
    steps = f"- chat: {json.dumps(options | {'reply_timeout': '6s'})}"
    return topic, wordings, Flow(f"{topic.name}/{'bare' if bare else 'question'}", steps, lessons, messages=rounds)


def _plan(chance: random.Random, kind: str, transport: str, wordings: list[int]) -> dict:
    return {
        "kind": kind,
        "transport": transport,
        "wordings": wordings,
        "language": chance.choice(list(EXCUSES)),
        "status": chance.choice(_STATUSES.get(kind, (200,))),
        "delay": round(chance.uniform(0, 0.4), 2),
        "gap": round(chance.uniform(0.005, 0.04), 3),
        "pause": round(chance.uniform(1, 3 if kind == "held-error" else 2), 1),
        "folding": chance.random() < 0.5,
        "named_event": chance.random() < 0.5,
        "dice": chance.randrange(10**6),
    }
