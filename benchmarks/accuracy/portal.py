"""Serves a garden club's portal, whose failures look like successes."""

import time
from urllib.parse import parse_qs

from benchmarks.accuracy.case import page, send_json
from benchmarks.accuracy.excuses import EXCUSES
from benchmarks.accuracy.portal_labels import labels
from tests.support.bench import PASSWORD, USERNAME

SERVICE = "irrigation"


def routes(plan: dict) -> dict:
    portal = _Portal(plan)
    return {
        "/": portal.home,
        "/signin": portal.view("signin"),
        "/session": portal.sign_in,
        "/welcome": portal.view("guest"),
        "/plot": portal.view("plot"),
        "/save": portal.save,
        plan["analytics"]: portal.count,
        f"/api/{SERVICE}": portal.report,
        "/invoice": portal.invoice,
    }


class _Portal:
    def __init__(self, plan: dict) -> None:
        self.plan, self.kind, self.status = plan, plan["kind"], plan["status"]
        self.labels, self.excuses = labels(plan["lang"]), EXCUSES[plan["language"]]

    def view(self, name: str) -> str:
        if name == "signin":  # written out, as a server would, so that a download of it holds the form
            return (
                '<!doctype html><html lang="{lang}"><title>{signin}</title><h1>Greenrow</h1>'
                '<form method="post" action="/session"><p><label>{email} <input name="email"></label>'
                '<p><label>{password} <input name="password" type="password"></label><p><button>{signin}</button></form>'
            ).format(lang=self.plan["lang"], **self.labels)
        return page("portal.js", self.plan | {"view": name, "labels": self.labels, "crash": self.excuses.crash})

    def home(self, ask) -> None:
        if "member=1" not in ask.headers.get("Cookie", ""):
            ask.answer(302, headers={"Location": "/signin"})
        elif self.kind == "crash-page":
            ask.answer(self.status, self.view("crash"))
        else:
            ask.answer(200, self.view("member"))

    def sign_in(self, ask) -> None:
        time.sleep(self.plan["delay"])
        known = parse_qs(ask.body) == {"email": [USERNAME], "password": [PASSWORD]}
        if known and self.kind != "guest-page":
            ask.answer(303, headers={"Location": "/", "Set-Cookie": "member=1"})
        else:
            # The page moves on by itself, so the last document is a 200.
            ask.answer(401, "<script>location.replace('/welcome')</script>")

    def save(self, ask) -> None:
        time.sleep(self.plan["delay"])
        message = self.excuses.refusal
        first_try = "X-Retry" not in ask.headers
        if self.kind == "save-refused" or (self.kind == "save-retried" and first_try):
            send_json(ask, self.status, {"message": message})
        elif self.kind == "save-errors":
            shapes = (
                {"errors": [{"message": message}]},
                {"data": None, "errors": [{"message": message}]},
                {"error": message},
            )
            send_json(ask, 200, shapes[self.plan["variant"] % len(shapes)])
        elif self.kind == "save-204":
            ask.answer(204)
        else:
            send_json(ask, 200, {"data": {"crop": ask.body}, "errors": []})

    def count(self, ask) -> None:
        if self.kind != "analytics-down":
            ask.answer(204)
        elif self.status:
            ask.answer(self.status)
        else:
            ask.close_connection = True

    def report(self, ask) -> None:
        if self.kind == "json-page":
            send_json(ask, self.status, {"service": SERVICE, "detail": self.excuses.nothing_found[0]})
        else:
            send_json(ask, 200, {"service": SERVICE, "valves": 12})

    def invoice(self, ask) -> None:
        attached = {"Content-Type": "text/csv", "Content-Disposition": 'attachment; filename="invoice.csv"'}
        if self.kind != "login-download":
            ask.answer(200, "item,euros\nPlot 14,60\nWater,12\n", attached)
        elif self.plan["variant"] % 2:
            ask.answer(302, headers={"Location": "/signin"})
        else:
            ask.answer(200, self.view("signin"), attached)
