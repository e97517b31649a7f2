"""In a worker: taking the steps that add a passkey to the account, and keeping the one that the site asks for."""

from dataclasses import dataclass

from monitor.authoring.step_runner import POLL, StepRunner, note
from monitor.browser.authenticator import Authenticator
from monitor.checks import triage
from monitor.config.project import Flow
from monitor.domain import awake
from monitor.domain.access import Passkey
from monitor.domain.attempt import Outcome
from monitor.domain.verdict import Cause, Finding
from monitor.graph.context import Attempt
from monitor.rules.requests import refusal


@dataclass
class Enrolment(Outcome):
    passkey: Passkey | None = None


def enrol(flow: Flow, attempt: Attempt) -> Enrolment:
    runner, enrolment, tab = StepRunner(attempt), Enrolment(), attempt.tab
    authenticator = tab.authenticator or Authenticator(tab.connection, tab.window)
    for step, following in zip(flow.steps, [*flow.steps[1:], None], strict=True):
        if not note(enrolment, runner.take(step, following)):
            return enrolment
    give_up = awake.now() + attempt.step_timeout
    while not (made := _new_passkeys(authenticator, attempt)) and awake.now() < give_up:
        tab.wait(POLL)
    page, last = runner.settled(), attempt.interactions[-1]
    sent = [one for one in tab.requests if one.started >= last.at and one.writes]
    if not made:
        description = f"The site did not ask for a new passkey. It shows {triage.glimpse(page)}."
        enrolment.finding = Finding(Cause.EXPECTATION_FAILED, description)
    elif refused := [one for one in sent if one.failed and attempt.site.trusts(one.origin)]:
        enrolment.finding = refusal(refused[-1])
    else:
        enrolment.passkey = made[-1]
    return enrolment


def _new_passkeys(authenticator: Authenticator, attempt: Attempt) -> list[Passkey]:
    """The profile may have signed in with the one that it has."""
    old = attempt.site.passkey
    return [one for one in authenticator.passkeys() if not old or one.credential_id != old.credential_id]
