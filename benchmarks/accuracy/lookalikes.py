"""Seeded states of the portal: failures that look like successes, and the other way round."""

import random
from functools import partial

from benchmarks.accuracy.case import Case, Flow
from benchmarks.accuracy.excuses import EXCUSES
from benchmarks.accuracy.portal import SERVICE, routes
from benchmarks.accuracy.portal_labels import BANNERS, LANGUAGES, labels

HARMLESS = ("analytics-down", "red-banner", "save-204", "save-retried")
FATAL = ("guest-page", "crash-page", "save-refused", "save-errors", "dead-button", "json-page", "login-download")
_FLOWS_FOR = {
    "guest-page": ("login",),
    "crash-page": ("login",),
    "dead-button": ("click",),  # an `expect` would give it away
    "red-banner": ("save",),  # with no `expect`, a person could not tell what a late banner is about either
    "json-page": ("report",),
    "login-download": ("download",),
}
_STATUSES = {
    "analytics-down": (0, 400, 403, 404, 500, 503),  # 0 drops the connection
    "save-retried": (401, 409, 429, 502, 503),
    "crash-page": (200, 200, 500, 503),
    "save-refused": (400, 401, 403, 409, 422),
    "json-page": (401, 404),
}
_CROP = "Rhubarb"


def case(seed: int, number: int, kind: str) -> Case:
    chance = random.Random(f"{seed} {kind} {number}")
    working, flow = _flow(seed, chance.choice(_FLOWS_FOR.get(kind, ("save", "click"))))
    plan = working | {
        "kind": kind,
        "language": chance.choice(list(EXCUSES)),
        "status": chance.choice(_STATUSES.get(kind, (200,))),
        "delay": round(chance.uniform(0, 1), 2),
        "backoff": round(chance.uniform(0.1, 0.8), 2),
        "variant": chance.randrange(6),
    }
    if kind in ("save-refused", "save-errors"):
        plan["optimistic"] = True
    if kind == "red-banner":
        plan["banner"] = chance.choice(BANNERS[plan["lang"]])
    return Case(kind, number, flow, partial(routes, plan), str(plan), kind in FATAL)


def _flow(seed: int, name: str) -> tuple[dict, Flow]:
    """The working portal that this flow is learned on is the same for all cases of a seed."""
    chance = random.Random(f"{seed} {name}")
    working = {
        "kind": "working",
        "lang": chance.choice(LANGUAGES),
        "analytics": chance.choice(["/collect", "/t/e", "/api/events", "/v1/pulse"]),
        "beacon": chance.random() < 0.5,
        "optimistic": chance.random() < 0.5,
        "language": "en",
        "status": 200,
        "delay": 0.05,
    }
    words = labels(working["lang"])
    click = f"- fill: {{{words['crop']}: {_CROP}}}\n- click: {words['save']}"
    steps = {
        "login": "- login",
        "click": click,
        "save": f"{click}\n- expect: {words['saved']}",
        "report": f"- goto: /api/{SERVICE}\n- expect: {SERVICE}",
        "download": f"- download: {words['invoice']}",
    }
    path, saves = "" if name == "login" else "/plot", [_CROP] if name in ("click", "save") else None
    return working, Flow(f"portal/{name}", steps[name], (partial(routes, working),), path, saves=saves)
