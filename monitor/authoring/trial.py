"""Takes steps one at a time in a worker, on the same subgraphs as a run, to try a draft or to add a passkey.

A trial also finds out whether the draft's checks depend on its actions.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.authoring.guards import is_check, proves_itself
from monitor.browser.devtools import BrowserFailed, Unresponsive
from monitor.browser.window import Authenticator
from monitor.config.flow import Flow
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.result import Outcome
from monitor.domain.site import Passkey
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import triage
from monitor.engine.attempt import Attempt
from monitor.engine.attribution import requests_of
from monitor.engine.expectation import unmet
from monitor.engine.request_rules import refusal
from monitor.engine.run import Run
from monitor.engine.step import Step, expanded
from monitor.pilots import model, view
from monitor.steps.controls import Press
from monitor.steps.do import Do
from monitor.steps.expect import OPEN_THE_SITE, Expect, Judge
from monitor.steps.navigation import Goto

_POLL = 0.1  # seconds
_VIEW_BYTES = 7000


@dataclass
class Trial(Outcome):
    view: str = ""  # of the page where it ended, as a model reads it
    needless: str = ""  # the actions that it would pass without
    changes_data: bool = False


def try_flow(flow: Flow, seed_length: int, attempt: Attempt) -> Trial:
    """Takes a draft's steps and its cleanup. The first `seed_length` steps are the seed's."""
    trial = Trial()
    run, steps = Run(attempt, outcome=trial), flow.steps
    before: dict[int, Page] = {}  # the page ahead of each of the scenario's own actions
    pilot, skipped_until = attempt.pilot, 0
    if not seed_length and not proves_itself(steps[0]):
        run.take(OPEN_THE_SITE)
    for number, step in enumerate(steps if trial.passed else ()):
        if number < skipped_until:
            continue
        is_action = number >= seed_length and not is_check(step) and not proves_itself(step)
        if is_action and (page := _look(run)):
            before[number] = page
        # A model that quietly found the control would leave the wrong label in the flow.
        by_label = is_action and step.first_label is not None
        attempt.pilot = "builtin" if by_label and pilot == "auto" else pilot
        first_interaction = len(attempt.interactions)
        ran = run.take(*steps[number:])
        if ran.result.failed:
            break
        if ran.was_absent:
            skipped_until = number + 1 + step.skips
            before.pop(number, None)
            continue
        if isinstance(step, Goto) and number in before and ran.page.url == before[number].url:
            del before[number]  # it only says where the scenario starts
        if is_action and (step.enters_data or isinstance(step, Do | Press) or _wrote(attempt, first_interaction)):
            trial.changes_data = True
    attempt.pilot = pilot
    if not trial.passed:
        trial.view = _view(run)
    elif before:
        _find_needless(trial, steps, before, attempt)
    run.plan_ahead((), flow.cleanup)
    while run.position < len(run.plan) and not run.missing_variables():
        if run.take_next().result.failed:
            trial.view = trial.view or _view(run)
            break
    return trial


def _look(run: Run) -> Page | None:
    with contextlib.suppress(BrowserFailed, Unresponsive):  # the next step will say what is wrong
        return None if run.attempt.frozen else run.settled()
    return None


def _view(run: Run) -> str:
    may_show_a_secret = any(variable.secret for planned in run.plan for variable in planned.step.sets)
    if may_show_a_secret or not run.attempt.has_browser:
        return ""
    return view.render(_look(run) or Page(), _VIEW_BYTES)


def _wrote(attempt: Attempt, first_interaction: int) -> bool:
    interactions = attempt.interactions[first_interaction:]
    requests = requests_of(interactions, interactions, attempt.tab.requests, attempt.site)
    return any(request.writes for request in requests)


def _find_needless(trial: Trial, steps: Sequence[Step], before: dict[int, Page], attempt: Attempt) -> None:
    """Tries the checks with no action, then without the last checked one and the typing that leads up to it."""
    checked = [number for number in before if any(map(is_check, steps[number:]))]
    last = max(checked, default=min(before))
    while last - 1 in before and steps[last - 1].enters_data:
        last -= 1
    for start in sorted({min(before), last}):
        rest = steps[start:]
        try:
            idle = not any(map(proves_itself, rest)) and _all_hold(rest, before[start], attempt)
        except StepFailed as failed:
            trial.finding = failed.finding
            return
        if idle:
            trial.needless = ", ".join(f"`{steps[number].name}`" for number in before if number >= start)
            trial.view = view.render(before[start], _VIEW_BYTES)
            return


def _all_hold(steps: Sequence[Step], page: Page, attempt: Attempt) -> bool:
    checks = [expanded(step, attempt.given) for step in steps]
    if any(
        unmet(check.expectation, page, attempt.vault.reveal)
        for check in checks
        if isinstance(check, Expect) and not check.optional
    ):
        return False
    claims = [attempt.vault.scrub(check.claim) for check in checks if isinstance(check, Judge)]
    return all(model.judge_claim(attempt.need_model("`judge`"), claim, page, None)[0] for claim in claims)


@dataclass
class Enrolment(Outcome):
    passkey: Passkey | None = None


def enrol(flow: Flow, attempt: Attempt) -> Enrolment:
    enrolment = Enrolment()
    run, tab = Run(attempt, outcome=enrolment), attempt.tab
    authenticator = tab.authenticator or Authenticator(tab.connection, tab.window)
    run.plan_ahead(flow.steps)
    while run.position < len(run.plan):
        if run.take_next().result.failed:
            return enrolment
    give_up = awake.now() + attempt.step_timeout
    while not (made := _new_passkeys(authenticator, attempt)) and awake.now() < give_up:
        tab.wait(_POLL)
    page, last = run.settled(), attempt.interactions[-1]
    sent = [request for request in tab.requests if request.started >= last.at and request.writes]
    if not made:
        description = f"The site did not ask for a new passkey. It shows {triage.glimpse(page)}."
        enrolment.finding = Finding(Cause.EXPECTATION_FAILED, description)
    elif refused := [request for request in sent if request.failed and attempt.site.trusts(request.origin)]:
        enrolment.finding = refusal(refused[-1])
    else:
        enrolment.passkey = made[-1]
    return enrolment


def _new_passkeys(authenticator: Authenticator, attempt: Attempt) -> list[Passkey]:
    """Leaves out the profile's own passkey, with which it may have signed in."""
    old = attempt.site.passkey
    return [key for key in authenticator.passkeys() if not old or key.credential_id != old.credential_id]
