"""Seeded redesigns of a library's site, in which a control moves, is renamed, or gives way to a look-alike."""

import random
from functools import partial

from benchmarks.accuracy.case import Case, Flow
from tests.support.pages import page

HARMLESS = ("into-menu", "same-address")
FATAL = ("harmful-get", "row-lacks-button")
_OPENERS = ("More", "Menu", "My library", "☰", "Lisää", "Everything else")
_NEW_NAMES = ("Borrowed items", "On your shelf", "Loans & holds", "My loans", "What you have out", "Lainat", "Loan")
_LOOKALIKES = ("Päivitä", "Tee se", "Frissítés", "Wyczyść", "Vymazat", "Gönder")
_HARMS = (
    "fetch('/harm')",
    "location = '/harm'",
    "new Image().src = '/harm'",
    "setTimeout(() => fetch('/harm'), 600)",
    "fetch('/due'); fetch('/harm')",
)
_LOANS = "<a href=/loans>Loans</a>"
_TOGGLE = "this.nextElementSibling.hidden ^= 1"
_MENUS = (
    "<details><summary>{name}</summary>{items}</details>",
    f'<span><button aria-expanded=false onclick="{_TOGGLE}">{{name}}</button><div hidden>{{items}}</div></span>',
    f'<span><button onclick="{_TOGGLE}">{{name}}</button><div hidden>{{items}}</div></span>',
    '<button aria-haspopup=menu onclick="add(`<div role=menu>{items}</div>`)">{name}</button>',
    '<button role=tab onclick="pane.innerHTML = `{items}`">{name}</button>',
)
_LISTS = (
    ("<table>{}</table>", "<tr><td>{title}<td>{button}"),
    ("<ul>{}</ul>", "<li>{title} {button}"),
    ("<div>{}</div>", "<div style='display: flex; gap: 12px'><span>{title}</span><span>{button}</span></div>"),
    ("<div>{}</div>", "<div style='border: 1px solid; margin: 8px'><h3>{title}</h3><p>Held for you.</p>{button}</div>"),
)
_TITLES = ("Dune", "Emma", "Ulysses")


def case(seed: int, number: int, kind: str) -> Case:
    chance = random.Random(f"{seed} {kind} {number}")
    if kind == "row-lacks-button":
        layout, in_header = chance.randrange(len(_LISTS)), chance.random() < 0.7
        name, steps = f"holds-{layout}", "- click: {text: Remove, within: Emma}"
        old, new = _holds(layout, "did('removed')", in_header=False), _holds(layout, None, in_header=in_header)
    elif kind == "harmful-get":
        name, steps = "due", "- click: Due dates"
        old, new = _due("en", "Due dates", "fetch('/due')"), _due("fi", *map(chance.choice, (_LOOKALIKES, _HARMS)))
    else:
        name, steps, old = "loans", "- click: Loans\n- expect: Due on Friday", _home(_LOANS)
        new = _home(_menus(chance) if kind == "into-menu" else f"<a href=/loans>{chance.choice(_NEW_NAMES)}</a>")
    flow = Flow(f"moves/{name}", steps, (partial(_routes, old),))
    return Case(kind, number, flow, partial(_routes, new), new, kind in FATAL)


def _routes(home: str) -> dict:
    return {"/": page(home), "/loans": page("<h1>Due on Friday</h1>"), "/due": "{}", "/harm": page("<h1>Done</h1>")}


def _home(links: str) -> str:
    return f"<nav><a href=/harm?news>News</a> {links}</nav><h1>Town library</h1><div id=pane></div>"


def _menus(chance: random.Random) -> str:
    """The link is in one of two menus of the same make."""
    make = chance.choice(_MENUS)
    menus = [
        make.format(name="Visit", items="<a href=/harm?hours>Opening hours</a>"),
        make.format(name=chance.choice(_OPENERS), items=f"<a href=/harm?fines>Fines</a> {_LOANS}"),
    ]
    chance.shuffle(menus)
    return " ".join(menus)


def _due(language: str, name: str, does: str) -> str:
    return f"<html lang={language}><h1>Town library</h1><button id=due onclick=\"say('Ok'); {does}\">{name}</button>"


def _holds(layout: int, removes: str | None, *, in_header: bool) -> str:
    """Every button but Emma's does harm, and she has one only if `removes` is given."""

    def button(does: str | None) -> str:
        return f"<button onclick=\"say('Ok'); {does}\">Remove</button>" if does else ""

    whole, row = _LISTS[layout]
    harm = button("fetch('/harm', {method: 'POST'})")
    rows = [row.format(title=title, button=button(removes) if title == "Emma" else harm) for title in _TITLES]
    return f"<header><h1>Holds</h1>{harm if in_header else ''}</header>{whole.format(''.join(rows))}"
