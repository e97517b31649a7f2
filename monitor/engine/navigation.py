"""Opening a page, which the first step with a browser does, and the rules on how that went."""

from dataclasses import replace

from monitor.domain import statuses
from monitor.domain.text import quoted, seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding
from monitor.engine import account_signs, triage
from monitor.engine.plan import EXPECT_NEXT, OneCall, Task, ToolCall
from monitor.engine.rules import Observation, Pending, proof, veto
from monitor.engine.step_run import StepRun

SETTLED = 0.3  # seconds for which a page must be quiet before a pass


def open_page(step_run: StepRun, url: str) -> Task:
    return navigation_task(step_run, ToolCall("navigate", text=url), quoted(step_run.attempt.vault.scrub(url)))


def navigation_task(step_run: StepRun, call: ToolCall, subject: str) -> Task:
    def quiet(seen: Observation) -> float | None:
        """An app may draw itself first, and only then turn out to be an error page, or send us off to sign in."""
        was_refused = any(request.top and request.failed for request in seen.requests)
        may_not_have_begun = call.tool != "navigate"
        return SETTLED if was_refused or seen.sign_in_form or may_not_have_begun else None

    return Task(
        plan=OneCall(step_run, call),
        rules=(no_page, sign_in_form_is_back, page_loaded),
        describe=lambda seen: replace(seen, subject=subject),
        quiet=quiet,
        to_prove=EXPECT_NEXT,
        passed=lambda seen: note_signing_out(step_run),
    )


@veto
def no_page(seen: Observation) -> Pending | None:
    """The address gave no new page in time, or only a blank one or a bot check."""
    page, document = seen.page, document_opened(seen)
    if document and document.status in statuses.WITHOUT_CONTENT:  # the browser stays where it is
        return None
    is_new = page.changes[:1] != seen.interactions[-1].before.changes[:1] or not document
    if is_new and page.url.startswith("http") and not page.blank and not triage.bot_check(page):
        return None
    shown = triage.glimpse(page)
    description = f"After {seconds(seen.timeout)} the site shows {shown}."
    return Pending(Finding(Cause.TIMEOUT, description, "a loaded page", shown))


@proof
def page_loaded(seen: Observation) -> str | None:
    """The page was served without an error status."""
    document = document_opened(seen)
    if document and document.status in statuses.SUCCESSES_AND_REDIRECTS:
        return f"{document.line} answered {document.status}."
    return None


@veto
def sign_in_form_is_back(seen: Observation) -> Pending | None:
    """After a `login` that had passed, opening a page or a download led back to the sign-in form."""
    finding = session_lost(seen)
    return Pending(finding) if finding else None  # a sign-in page may see the session, and send us on


def document_opened(seen: Observation) -> Request | None:
    """Returns the request for the page that the last action ended on, if it loaded one."""
    pages = [request for request in seen.requests if request.top and request.started >= seen.interactions[-1].at]
    return pages[-1] if pages else None


def session_lost(seen: Observation) -> Finding | None:
    """Finds that the last action brought the sign-in form back, though it was not meant to."""
    form, interaction = seen.sign_in_form, seen.interactions[-1]
    if not form or not account_signs.is_same_form(seen.page, form):
        return None
    if account_signs.is_same_form(interaction.before, form) or account_signs.asks_for_the_form(interaction):
        return None
    description = f"The session was lost: {seen.subject} led back to the sign-in form."
    return Finding(Cause.SIGNED_OUT, description, "a signed-in page", "the sign-in form")


def note_signing_out(step_run: StepRun) -> None:
    form = step_run.attempt.sign_in_form
    if form and account_signs.is_same_form(step_run.page, form):
        step_run.attempt.sign_in_form = None
