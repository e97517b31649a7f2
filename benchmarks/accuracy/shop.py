"""Serves the shop, whose controls change."""

import re
from functools import partial

from benchmarks.accuracy.case import Case, Flow, page
from benchmarks.accuracy.changes import FLOWS, Change, unchanged
from tests.support.bench import PASSWORD, USERNAME


def routes(plan: dict) -> dict:
    return {
        "/": page("shop.js", plan),
        "/login": lambda ask: ask.answer(200 if ask.body == f"{USERNAME}\n{PASSWORD}" else 401),
        "/ask": lambda ask: ask.answer(200, f"That makes {sum(map(int, re.findall('[0-9]+', ask.body)))}."),
        "/save": lambda ask: ask.answer(200, "R-204"),  # whatever was sent, so a wrong heal can pass
    }


def case(number: int, change: Change) -> Case:
    chats = change.flow == "chat"
    flow = Flow(
        f"shop/{change.flow}",
        FLOWS[change.flow][0],
        lessons=(partial(routes, unchanged()),),
        path="" if chats else "/?guest",
        messages=1 if chats else 0,
        saves=["Ada,555,Deutsch,true"] if change.flow == "profile" else None,
    )
    about = f"{'+'.join(change.kinds)} {change.plan.get('victim', '')}".strip()
    return Case(change.kinds[0], number, flow, partial(routes, change.plan), about, change.fatal)
