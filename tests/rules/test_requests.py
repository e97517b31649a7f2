from dataclasses import replace

import pytest

from monitor.domain.script import Purpose, StepScript
from monitor.domain.site import Site
from monitor.engine import request_rules
from monitor.engine.attribution import requests_of
from monitor.engine.rules import Observation, weigh
from monitor.steps.controls import no_reaction
from monitor.steps.download import Downloading, File, file_arrived, file_is_a_page, no_file
from tests.rules.recorded import ORIGIN, click, control, look, request, text, verdict

SAVE = control("Save")
SAVED = (text("Saved"), SAVE)
RULES = (
    *request_rules.SITE_FAILURES,
    request_rules.request_unanswered,
    request_rules.app_shows_missing_page,
    no_reaction,
)
PAGE = {"top": True, "kind": "document"}


def after_a_click(*traffic, shows=SAVED, at=20, changes=(1, 1), sends=None):
    interaction = click(SAVE, look(SAVE, at=9))
    caused = requests_of([interaction], [interaction], traffic, Site(url=ORIGIN))
    page = look(*shows, at=at, changes=changes)
    script = StepScript(step="save", key="1", sends=sends)
    seen = Observation(
        page=page, interactions=[interaction], requests=caused, own=caused, traffic=traffic, script=script
    )
    return verdict(weigh(RULES, seen))


@pytest.mark.parametrize(
    ("traffic", "expected"),
    [
        ([request("POST /notes")], "assumed"),
        ([request("POST /notes", 204)], "assumed"),
        ([request("POST /notes", 500)], "failed: server_error"),
        ([request("POST /notes", 429)], "failed: rate_limited"),
        ([request("POST /notes", 403)], "failed: request_refused"),
        ([request("POST /notes", error_inside_at=10.2)], "failed: request_refused"),
        ([request("POST /notes", None, error="net::ERR_CONNECTION_RESET", ended=10.2)], "failed: unreachable"),
        ([request("POST /notes", None)], "waiting: timeout"),
        ([request("POST /notes", 401), request("POST /token", at=10.3), request("POST /notes", at=12)], "assumed"),
        ([request("POST /notes", 401), request("POST /token", at=10.3)], "failed: request_refused"),
        ([request("POST /notes", 503), request("POST /notes", 503, at=12)], "failed: server_error"),
        ([request("POST /notes"), request("POST /analytics", 503)], "assumed"),
        ([request("POST /orders/track", 500)], "failed: server_error"),
        ([request("POST /notes"), request("POST /other", 500, at=15)], "assumed"),
    ],
)
def test_the_outcome_of_its_own_requests_outweighs_what_the_page_says(traffic, expected):
    assert after_a_click(*traffic) == expected


NOTE = request("POST /n", 503, body='{"pressed": 1}')
TEXT = request("POST /notes", at=10.11, body="Plan")


@pytest.mark.parametrize(
    ("traffic", "entered", "counts"),
    [
        ([NOTE, TEXT], [Purpose.FILL], False),
        ([NOTE, TEXT], [Purpose.FILL, Purpose.TICK], True),
        ([NOTE], [Purpose.FILL], True),
        ([NOTE, replace(TEXT, status=500)], [Purpose.FILL], True),
        ([replace(NOTE, body=""), TEXT], [Purpose.FILL], True),  # it may hold the text, unread
        ([replace(TEXT, started=10.05), NOTE], [Purpose.FILL], True),  # a draft, and then the real work
        ([NOTE, replace(TEXT, started=10.4)], [Purpose.FILL], True),  # the real work, and then a draft
    ],
)
def test_a_failed_write_is_excused_only_when_all_that_was_entered_went_straight_after_it(traffic, entered, counts):
    interaction = click(SAVE, look(SAVE, at=9), job=Purpose.CLICK, carried=("Plan",))
    interactions = [
        *(replace(interaction, at=number, job=job, carried=()) for number, job in enumerate(entered)),
        interaction,
    ]
    assert ("/n" in [one.path for one in requests_of(interactions, [interaction], traffic, Site(url=ORIGIN))]) == counts


def test_success_with_another_body_is_no_retry():
    refused = request("POST /graph", 403, body='{"operation": "saveNote", "title": "Plan"}')
    other = request("POST /graph", at=10.4, body='{"operation": "unreadCount"}')
    assert after_a_click(refused, other) == "failed: request_refused"


def test_the_page_gets_a_moment_to_try_again():
    assert after_a_click(request("POST /notes", 401), at=11) == "waiting: request_refused"


def test_analytics_are_no_reaction():
    assert after_a_click(request("POST /analytics"), shows=[SAVE], changes=(1, 0)) == "waiting: control_dead"


@pytest.mark.parametrize(
    ("routes", "expected"),
    [(["/t", "/notes"], "assumed"), (["/t", "/memos"], "assumed"), (["/t"], "waiting: control_dead")],
)
def test_a_click_that_shows_nothing_must_still_do_its_work(routes, expected):
    traffic = [request(f"POST {route}") for route in routes]
    assert after_a_click(*traffic, shows=[SAVE], sends=("POST /t", "POST /notes")) == expected


@pytest.mark.parametrize(
    ("document", "shows", "expected"),
    [
        (request("GET /me", 401, **PAGE), '{"plan": "Gold"}', "failed: server_error"),
        (request("GET /me", 404, **PAGE), "Our plans", "failed: server_error"),
        (request("GET /me", 404, is_shell=True, **PAGE), "Our plans", "assumed"),
        (request("GET /me", 404, is_shell=True, **PAGE), "Page not found", "doubted: server_error"),
    ],
)
def test_a_page_that_was_refused_fails_unless_it_is_an_apps_shell(document, shows, expected):
    assert after_a_click(document, shows=[text(shows)]) == expected


@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [
        ("march.pdf", b"%PDF-1.7", "proved"),
        ("march.html", b"<!doctype html><h1>March</h1>", "proved"),
        ("march.json", b'{"errors": 0, "rows": [1]}', "proved"),
        ("march.pdf", None, "assumed"),
        ("march.pdf", b"", "waiting: control_dead"),
        ("march.pdf", b"\n<!DOCTYPE html><h1>Oops</h1>", "failed: expectation_failed"),
        ("march.html", b"<html><input type='password'>", "failed: expectation_failed"),
        ("march.csv", b'{"error": "expired"}', "failed: expectation_failed"),
    ],
)
def test_a_download_must_be_the_file(name, start, expected):
    seen = Downloading(page=look(SAVE), interactions=[click(SAVE, look(SAVE))], files=[File(name, start)])
    assert verdict(weigh((file_is_a_page, no_file, file_arrived), seen)) == expected
