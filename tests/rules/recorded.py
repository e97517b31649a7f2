"""Observations written down, so that rules can be tried without a browser. The action is at second 10."""

from itertools import count

from monitor.domain.page import Block, Control, Page
from monitor.domain.traffic import Interaction, Request
from monitor.engine.account_signs import known_form

ORIGIN = "https://shop.example"
_nodes = count(2)


def _place():
    node = next(_nodes)
    return {"path": (1, node), "order": (node,)}


def text(words, **looks):
    return Block(text=words, raw=words, **_place(), **looks)


def control(name, role="button", **details):
    place = _place()
    return Control(ref=f"e{place['path'][-1]}", role=role, name=name, origin=ORIGIN, **place, **details)


def look(*items, at=20, path="/", changes=(1, 0)):
    blocks = tuple(item for item in items if isinstance(item, Block))
    controls = tuple(item for item in items if isinstance(item, Control))
    return Page(url=ORIGIN + path, origin=ORIGIN, blocks=blocks, controls=controls, at=at, quiet=5, changes=changes)


def request(line, status=200, at=10.1, **details):
    method, path = line.split()
    answer = {"status": status, "ended": at + 0.1 if status else None}
    return Request(method=method, url=ORIGIN + path, origin=ORIGIN, started=at, **answer | details)


def click(button, before, **details):
    return Interaction(tool="click", at=10, before=before, control=button, **details)


def verdict(ruling):
    """The cause if there is one, else the decision."""
    decision = ruling.decision.name.lower()
    return f"{decision}: {ruling.finding.cause}" if ruling.finding else decision


SIGN_IN_PAGE = look(control("Password", "textbox", type="password", editable=True), control("Sign in"))
SIGN_IN_FORM = known_form(SIGN_IN_PAGE)
