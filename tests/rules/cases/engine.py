from dataclasses import replace

from monitor.domain.page import Page
from monitor.domain.result import FiredRule, StepResult
from monitor.domain.script import Anomaly, Baseline, ScriptError
from monitor.domain.site import Site
from monitor.domain.traffic import Hold, Interaction
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.engine import expectation, navigation, page_rules, request_rules
from monitor.engine.attribution import OutsideWrite, PageTraffic
from monitor.engine.page_rules import PageState, SeenAnomaly
from monitor.engine.rules import Observation
from monitor.engine.step import Expectation
from monitor.engine.step_run import Failure, turned_away
from tests.rules.cases import Case
from tests.rules.recorded import ORIGIN, SIGN_IN_FORM, SIGN_IN_PAGE, click, control, look, request, text

SAVE = control("Save")
NOTES = look(text("Notes"), SAVE)
SAVED = look(text("Notes"), text("Saved"), SAVE)
ARTICLE = look(text("Billing"), text("March"), text("April"), text("May"))
APOLOGY = look(text("Something went wrong", alarming=True))
LOGO = Anomaly("GET /logo.png (missing)", "GET /logo.png answered 404 (image)")
NO_BUTTON = Finding(Cause.CONTROL_MISSING, "Could not find Save.")


def saving(*requests, page=NOTES, before=NOTES, **more):
    sent = {"requests": requests, "own": requests, "traffic": requests}
    return Observation(page=page, interactions=[click(SAVE, before)], **sent, **more)


def opening(page, status=200, path="/billing", is_shell=False, **more):
    document = request(f"GET {path}", status, top=True, kind="document", is_shell=is_shell)
    action = Interaction(tool="navigate", at=10, before=NOTES, text=path)
    return Observation(page=replace(page, changes=(2, 0)), interactions=[action], requests=[document], **more)


def on_trial(held):
    hold = Hold(control="Remove", home=ORIGIN, held=[held])
    hold.end()
    return saving(hold=hold)


def loading(*requests, page=NOTES, worked=(), **more):
    sent, baseline = PageTraffic(set_off=list(requests)), Baseline(working=worked)
    return PageState(page=page, site=Site(url=ORIGIN), baseline=baseline, sent=sent, traffic=requests, **more)


def script(name, status=200):
    return request(f"GET /{name}.js", status, kind="script")


def failed_metrics(is_only_write):
    return loading(outside_writes=[OutsideWrite(request("POST /api/metrics", 500), is_only_write, False)])


def passed_expect(*rules):
    fired = [FiredRule(name=rule.name, kind=rule.kind, detail="") for rule in rules]
    return StepResult(name="expect: Saved", verdict=Verdict.HEALTHY, rules=fired)


def reported_as(cause):
    return Failure(NO_BUTTON, StepResult(name="click: Save", verdict=cause.verdict, cause=cause, description="Why."))


CASES = [
    Case(
        request_rules.stand_in_does_something_else,
        fires=on_trial(request("POST /api/delete", None)),
        quiet=on_trial(request("POST /api/telemetry", None)),
    ),
    Case(
        request_rules.request_failed,
        fires=saving(request("POST /api/notes", 500)),
        quiet=saving(request("POST /api/notes", 500), request("POST /api/notes", at=11)),
    ),
    Case(
        request_rules.request_refused,
        fires=saving(request("POST /api/notes", 401)),
        quiet=saving(request("POST /api/notes", 401), request("POST /api/notes", at=11)),
    ),
    Case(request_rules.error_page, fires=opening(ARTICLE, 404), quiet=opening(ARTICLE, 404, is_shell=True)),
    Case(
        request_rules.app_shows_missing_page,
        fires=opening(look(text("Page not found")), 404, is_shell=True),
        quiet=opening(ARTICLE, 404, is_shell=True),
    ),
    Case(
        request_rules.request_unanswered,
        fires=saving(request("POST /api/notes", None)),
        quiet=saving(request("POST /api/notes", ended=19.9)),
    ),
    Case(navigation.no_page, fires=opening(look()), quiet=opening(Page(), 204)),
    Case(navigation.page_loaded, fires=opening(ARTICLE), quiet=opening(ARTICLE, 404, is_shell=True)),
    Case(
        navigation.sign_in_form_is_back,
        fires=opening(SIGN_IN_PAGE, sign_in_form=SIGN_IN_FORM),
        quiet=opening(SIGN_IN_PAGE, path="/logout", sign_in_form=SIGN_IN_FORM),
    ),
    Case(
        expectation.expected_text_appeared,
        fires=saving(page=SAVED, expectation=Expectation(text=("Saved",))),
        quiet=saving(page=SAVED, before=SAVED, expectation=Expectation(text=("Saved",))),
    ),
    Case(expectation.later_expect, fires=passed_expect(expectation.expected_text_appeared), quiet=passed_expect()),
    Case(
        page_rules.data_failed,
        fires=loading(request("GET /api/notes", 500)),
        quiet=loading(request("GET /api/notes", 501)),
    ),
    Case(page_rules.outside_write_failed, fires=failed_metrics(True), quiet=failed_metrics(False)),
    Case(
        page_rules.code_failed,
        fires=loading(script("app"), script("charts", 404), worked=("GET /charts.js",)),
        quiet=loading(script("app"), script("charts", 404), worked=("GET /app.js",)),
    ),
    Case(
        page_rules.page_crashed,
        fires=loading(page=APOLOGY, errors=[ScriptError("TypeError: x is null", f"{ORIGIN}/app.js", 11, True)]),
        quiet=loading(page=APOLOGY),
    ),
    Case(
        page_rules.request_hangs,
        fires=loading(request("GET /api/notes", None), worked=("GET /api/notes",)),
        quiet=loading(request("GET /api/notes", None)),
    ),
    Case(
        page_rules.new_on_the_page,
        fires=SeenAnomaly(LOGO, Baseline(), is_first_pass=False),
        quiet=SeenAnomaly(LOGO, Baseline(), is_first_pass=True),
    ),
    Case(turned_away, fires=reported_as(Cause.BOT_CHECK), quiet=reported_as(Cause.CONTROL_MISSING)),
]
