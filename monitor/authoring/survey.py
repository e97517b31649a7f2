"""Takes a first look at a site in a worker, to learn which flows `synthmon init` should write.

A look that meets trouble learns nothing, since a broken site shows no form and no chat either.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from monitor.authoring.exploration import is_stable, landmark
from monitor.authoring.explorer import TRIAL_CHAT, error_heading, finds
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.result import Outcome
from monitor.domain.script import Purpose
from monitor.domain.text import quoted
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import triage
from monitor.engine.attempt import Attempt
from monitor.engine.run import Run
from monitor.net.client import Outgoing, TooLarge, Untrusted, chunks_of
from monitor.net.reach import NoAnswer
from monitor.pilots import notices
from monitor.steps.expect import OPEN_THE_SITE
from monitor.steps.login import Login
from monitor.steps.navigation import Reload
from monitor.steps.request.sending import absolute_url, unanswered

_TO_APPEAR = 2.5  # seconds that a page gets to draw a form or a chat late
# What health endpoints answer under `status`, by the common conventions.
_UP = ("ok", "up", "pass", "healthy")
_DOWN = ("error", "down", "fail", "unhealthy", "out_of_service")
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


@dataclass
class Survey(Outcome):
    seen: bool = False  # if not, `finding` says why, and the fields below mean nothing
    json: dict[str, Any] | None = None  # what a `request` can expect, if the address answers JSON
    shows_form: bool = False  # for signing in
    offers_sign_in: bool = False  # with that form, or a way to one
    has_chat: bool = False
    expect: dict[str, str] | None = None  # what a check of the page can expect


def look_as_visitor(attempt: Attempt) -> Survey:
    survey = Survey()
    run = Run(attempt, outcome=survey)
    if not run.take(OPEN_THE_SITE).result.got_through:
        return survey
    documents = [request for request in attempt.tab.requests if request.top]
    if documents and documents[-1].media.partition(";")[0].strip().endswith(("/json", "+json")):
        try:
            survey.json, survey.seen = _json_expectation(_read_json(attempt)), True
        except StepFailed as failed:
            survey.finding = failed.finding
    elif page := _sound_page(run, survey):
        survey.shows_form = _shows_form(page)
        survey.offers_sign_in = survey.shows_form or finds(Purpose.ENTRY, page)
        if not survey.shows_form:
            was_reloaded = run.take(Reload(name="reload")).result.got_through
            if not was_reloaded or not (again := _sound_page(run, survey, like=page)):
                return survey
            survey.expect = _expectation(page, again)
            # Where there is a sign-in, a launcher is tried once there is an account.
            survey.has_chat = finds(Purpose.MESSAGE, again) if survey.offers_sign_in else _has_chat(run, again)
        survey.seen = True
    return survey


def look_signed_in(attempt: Attempt) -> Survey:
    survey = Survey(offers_sign_in=True)
    run = Run(attempt, outcome=survey)
    if run.take(Login(name="login"), TRIAL_CHAT).result.got_through and (page := _sound_page(run, survey)):
        survey.has_chat, survey.seen = _has_chat(run, page), True
    return survey


def _sound_page(run: Run, survey: Survey, like: Page | None = None) -> Page | None:
    """Returns the page once it is drawn, or None with a finding if it is an error page that came with a good status."""
    began = awake.now()
    while not (_shows_form(page := run.settled()) or finds(Purpose.MESSAGE, page)):
        patience = run.attempt.step_timeout if _is_loading(page) else _TO_APPEAR
        if awake.now() - began > patience or (like and page.text == like.text):
            break
        run.attempt.tab.wait(0.2)
    if challenge := triage.bot_check(page):
        survey.finding = triage.challenged(challenge)
    elif triage.looks_broken(page) or error_heading(page) or _is_loading(page):
        survey.finding = Finding(Cause.BROKEN_PAGE, f"The site shows {triage.glimpse(page)}.")
    else:
        return page
    return None


def _is_loading(page: Page) -> bool:
    is_bare = len(page.controls) < triage.APP_CONTROLS and not any(control.editable for control in page.controls)
    says_wait = any(notices.is_progress(block.text) for block in page.blocks if not block.in_control)
    return is_bare and len(page.blocks) < triage.FEW_BLOCKS and (says_wait or bool(page.signs))


def _shows_form(page: Page) -> bool:
    return finds(Purpose.PASSWORD, page) or finds(Purpose.USERNAME, page)


def _has_chat(run: Run, page: Page) -> bool:
    """A chat that is there and fails is still a chat. Only a message shows what is behind a launcher."""
    if finds(Purpose.MESSAGE, page):
        return True
    return finds(Purpose.LAUNCHER, page) and run.take(TRIAL_CHAT).result.cause != Cause.CONTROL_MISSING


def _expectation(page: Page, again: Page) -> dict[str, str] | None:
    if text := landmark(page, again, ()):
        return {"text": text}
    return {"title": page.title} if page.title == again.title and is_stable(page.title) else None


def _read_json(attempt: Attempt) -> Any:
    """Asks as a `request` would, since a browser lays JSON out in its own way. Raises StepFailed."""
    client, limit = attempt.client, attempt.step_timeout
    try:
        with client.open(Outgoing(method="GET", url=absolute_url("#", attempt)), limit) as response:
            if not response.is_success:
                raise StepFailed(Finding(Cause.REQUEST_REFUSED, f"The address answered {response.status_code}."))
            return json.loads(b"".join(chunks_of(response)))
    except NoAnswer as error:
        raise StepFailed(unanswered(error, client.requests[-1], limit, attempt)) from None
    except TooLarge:
        raise StepFailed(Finding(Cause.TOO_LARGE, "The answer is too large to check; ask for less.")) from None
    except (Untrusted, ValueError, RecursionError):
        raise StepFailed(Finding(Cause.BROKEN_PAGE, "The answer says that it is JSON, and cannot be read.")) from None


def _json_expectation(answer: Any) -> dict[str, Any]:
    """Expects a `status` that says that all is well, or else the answer's shape. Raises StepFailed."""
    fields = answer if isinstance(answer, dict) else {}
    status = str(fields.get("status"))
    if status.lower() in _DOWN:
        raise StepFailed(Finding(Cause.REPORTED, f"The address answers with the status {quoted(status)}."))
    if status.lower() in _UP:
        return {"status": status}
    if flag := next((name for name in _UP if isinstance(fields.get(name), bool)), None):
        return {flag: True}
    if name := next((name for name in fields if re.fullmatch(r"[A-Za-z_]{1,30}", name)), None):  # others may be ids
        return {f"contains(keys(@), '{name}')": True}
    return {"type(@)": _JSON_TYPES.get(type(answer), "number")}
