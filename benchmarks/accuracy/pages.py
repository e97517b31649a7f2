"""Seeded states of a lending library whose page loads either way: broken behind its heading, or merely noisy."""

import random
import string
import time
from functools import partial

from benchmarks.accuracy.case import Case, Flow, page, send_json
from benchmarks.accuracy.excuses import EXCUSES

HARMLESS = ("new-build", "data-slow", "data-retried", "others-down", "probe")
_ONLY_WORSE = ("data-4xx", "lost-images", "new-error")  # than the good runs, which is all that one run can tell
FATAL = (
    "data-5xx",
    "data-errors",
    "data-cut",
    "data-hangs",
    "lost-script",
    "lost-styles",
    "page-crash",
    "write-elsewhere",
    "word-in-error",
    *_ONLY_WORSE,
)
_NOISE = ("guest-401", "no-icon", "thrown", "poll", "long-poll", "beacon")
_FLOWS = {
    "loans": "- click: My loans\n- expect: On loan",
    "renew": "- click: My loans\n- click: Renew all\n- expect: renewed",
}
_RENEWING = ("probe", "write-elsewhere", "word-in-error")


def case(seed: int, number: int, kind: str) -> Case:
    chance = random.Random(f"{seed} {kind} {number}")
    working, flow = _flow(seed, "renew" if kind in _RENEWING else chance.choice(list(_FLOWS)))
    plan = working | {
        "kind": kind,
        "build": _build(chance) if kind == "new-build" or chance.random() < 0.5 else working["build"],
        "crash": EXCUSES[chance.choice(list(EXCUSES))].crash,
        "status": chance.choice((403, 404, 410) if kind == "data-4xx" else (500, 502, 503, 504)),
        "delay": round(chance.uniform(1.5, 2.5) if kind == "data-slow" else chance.uniform(0, 1.2), 2),
        "variant": chance.randrange(6),
    }
    return Case(kind, number, flow, partial(_routes, plan), str(plan), kind in FATAL, kind in _ONLY_WORSE)


def _flow(seed: int, name: str) -> tuple[dict, Flow]:
    chance = random.Random(f"{seed} library {name}")
    working = {
        "kind": "working",
        "build": _build(chance),
        "noise": chance.sample(_NOISE, 3),
        "data": chance.choice(["/api/loans", "/v2/members/8841/loans", "/graphql"]),
        "delay": 0.05,
        "variant": 0,
    }
    return working, Flow(f"library/{name}", _FLOWS[name], (partial(_routes, working),))


def _build(chance: random.Random) -> str:
    return "".join(chance.choices(chance.choice(("0123456789abcdef", string.ascii_letters + string.digits)), k=8))


def _routes(plan: dict) -> dict:
    kind, build, variant = plan["kind"], plan["build"], plan["variant"]
    files = {f"/assets/{name}-{build}.{end}": end for name, end in (("vendor", "js"), ("menu", "js"), ("site", "css"))}
    shell = page("library.js", plan | {"files": list(files)})
    routes: dict = {path: partial(_send_file, end) for path, end in files.items()}
    routes |= {"/": shell, "/loans": shell, "/cover.svg": partial(_send_file, "svg"), "/api/me": 401}
    routes |= {plan["data"]: partial(_send_loans, plan), "/api/sharing": 404, "/beacon": 503}
    routes |= {"/api/clock": lambda ask: send_json(ask, 200, {"open": True}), "/api/news": _hang}
    routes["/api/renewals"] = lambda ask: send_json(ask, 200, {"renewed": 2})
    routes["/ledger"] = partial(_send_across, plan["status"] if kind == "write-elsewhere" else 200)
    routes["/tag.js"] = 503 if kind == "others-down" else partial(_send_file, "js")
    lost = {
        "lost-script": [f"/assets/menu-{build}.js"],
        "lost-styles": [f"/assets/site-{build}.css"],
        "lost-images": ["/cover.svg"],
    }
    return routes | dict.fromkeys(lost.get(kind, ()), shell if variant % 2 else 404)


def _send_file(end: str, ask) -> None:
    media, body = {
        "js": ("text/javascript", "void 0"),
        "css": ("text/css", "body { font-family: sans-serif }"),
        "svg": ("image/svg+xml", '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="60"/>'),
    }[end]
    ask.answer(200, body, {"Content-Type": media})


def _send_loans(plan: dict, ask) -> None:
    time.sleep(plan["delay"])
    kind = plan["kind"]
    if kind in ("data-5xx", "data-4xx") or (kind == "data-retried" and "X-Retry" not in ask.headers):
        send_json(ask, plan["status"], {})
    elif kind == "data-errors":
        send_json(ask, 200, {"data": None, "errors": [{"message": plan["crash"]}]})
    elif kind == "data-cut":
        ask.close_connection = True
    elif kind == "data-hangs":
        _hang(ask)
    else:
        send_json(ask, 200, {"data": ["A Field Guide to Moths", "Bread for Beginners", "The Salt Road"]})


def _send_across(status: int, ask) -> None:
    ask.answer(status, "", {"Access-Control-Allow-Origin": "*"})


def _hang(ask) -> None:
    ask.server.closing.wait(60)
