"""Rules on what came of opening a page, using a control or doing a task."""

import re
from http import HTTPStatus

from monitor.checks import effect, login, reaction, triage
from monitor.domain import statuses, streams
from monitor.domain.page import Control
from monitor.domain.placeholders import names_in
from monitor.domain.streams import holds_only_errors
from monitor.domain.text import quoted, seconds
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding
from monitor.pilots import notices
from monitor.rules.observation import File, Observation
from monitor.rules.ruling import Pending, hint, proof, veto

_HTML_BY_NAME = re.compile(r"\.(x?html?|xls|doc)$", re.IGNORECASE)  # office programs open HTML under their own names


@veto
def no_page(seen: Observation) -> Pending | None:
    page, document = seen.page, _document(seen)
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
    document = _document(seen)
    if document and document.status in statuses.SUCCESSES_AND_REDIRECTS:
        return f"{document.line} answered {document.status}."
    return None


@veto
def sign_in_form_is_back(seen: Observation) -> Pending | None:
    """An address that needs the session led to the form that made it."""
    finding = _signed_out(seen)
    return Pending(finding) if finding else None  # a sign-in page may see the session, and send us on


@hint
def click_signed_out(seen: Observation) -> Finding | str | None:
    """A control that we cannot read may be meant to sign out, which the next step can tell."""
    finding = _signed_out(seen)
    return finding if seen.is_last or not finding else finding.description


@veto
def no_reaction(seen: Observation) -> Pending | None:
    known = seen.script.sends if seen.script else None
    if reaction.reacted(seen.interactions[-1], seen.page, seen.traffic, known or ()):
        return None
    return _dead(seen, f"Nothing happens when {seen.subject} is clicked.")


@hint
def new_error_on_page(seen: Observation) -> str | None:
    new = [block for block in seen.page.blocks_new_since(seen.interactions[-1].before) if block.announced]
    return next((f"It shows {quoted(one.text)}" for one in new if one.alarming or notices.is_failure(one.text)), None)


@veto
def text_not_kept(seen: Observation) -> Pending | None:
    box = _used(seen)
    if not box:  # a box may give way to the next as soon as it is full
        return None
    kept = bool(box.value) if "totp" in names_in(seen.text) else reaction.holds(box, seen.reveal(seen.text))
    return None if kept else _dead(seen, f"{seen.subject} does not keep what is typed into it.")


@veto
def choice_not_shown(seen: Observation) -> Pending | None:
    picker = _used(seen) or seen.interactions[-1].control
    if picker and reaction.shows_choice(picker, seen.interactions[-1].text, seen.page):
        return None
    return _dead(seen, f"{seen.subject} does not show {quoted(seen.text)} after it was chosen.")


@veto
def not_ticked(seen: Observation) -> Pending | None:
    """A box may leave the page once it is ticked, as a finished task does, but so it does when a link is followed."""
    if box := _used(seen):
        return None if box.checked else _dead(seen, f"{seen.subject} does not stay ticked.")
    if reaction.was_ticked(seen.interactions[-1], seen.page, seen.own):
        return None
    return _dead(seen, f"{seen.subject} left the page without having been ticked.")


@proof
def control_holds_value(seen: Observation) -> str | None:
    """The vetoes above have looked at the value."""
    return f"{seen.subject} holds what it was given." if _used(seen) else None


@veto
def file_not_taken(seen: Observation) -> Pending | None:
    taken = reaction.reacted(seen.interactions[-1], seen.page, seen.traffic)
    return None if taken else _dead(seen, f"{seen.subject} did not take the file.")


@veto
def no_file(seen: Observation) -> Pending | None:
    if any(file.start != b"" for file in seen.files) or shown_file(seen):
        return None
    return _dead(seen, f"{seen.subject} gave {'an empty' if seen.files else 'no'} file.")


@veto
def file_is_a_page(seen: Observation) -> Finding | None:
    """Such as the sign-in page or an error, saved under the file's name."""
    for file in seen.files:
        if what := _instead_of_a_file(file):
            description = f"{seen.subject} gave {what} instead of the file."
            return Finding(Cause.EXPECTATION_FAILED, description, "the file", what)
    return None


@proof
def file_arrived(seen: Observation) -> str | None:
    if request := shown_file(seen):
        return f"{request.line} answered with {request.media}."
    return "A file arrived, and is not empty." if any(file.start for file in seen.files) else None


@veto
def effect_missing(seen: Observation) -> Pending | None:
    """A `do` step must leave the traces that it left when it was learned."""
    last, learned = seen.interactions[-1], seen.script and seen.script.effect
    is_dead = not reaction.reacted(last, seen.page, seen.traffic)
    if last.tool == "click" and is_dead:
        wanted: str | None = "the page should react to the last click"
    else:
        wanted = effect.missing(learned, seen.interactions[0].before, seen.page, seen.requests) if learned else None
    if not wanted:
        return None
    what = (
        f"{seen.subject} no longer has its effect: {wanted}" if learned else f"Nothing happened on doing {seen.subject}"
    )
    cause, shown = Cause.CONTROL_DEAD if is_dead else Cause.EXPECTATION_FAILED, triage.glimpse(seen.page)
    return Pending(Finding(cause, f"{what}. The site shows {shown}.", wanted, shown))


def shown_file(seen: Observation) -> Request | None:
    """One that the browser opens instead of saving, as it does a PDF."""
    document = _document(seen)
    if not document or seen.files:
        return None
    came_whole = document.status == HTTPStatus.OK and not document.error and not document.failed
    is_file = document.media == "application/pdf" or document.media.startswith(("image/", "audio/", "video/"))
    return document if came_whole and is_file and document.size != 0 else None


def _document(seen: Observation) -> Request | None:
    return next((one for one in reversed(seen.requests) if one.top and one.started >= seen.interactions[-1].at), None)


def _used(seen: Observation) -> Control | None:
    used = seen.interactions[-1].control
    return used and reaction.redrawn(used, seen.page)


def _dead(seen: Observation, description: str) -> Pending:
    return Pending(Finding(Cause.CONTROL_DEAD, description, seen=triage.glimpse(seen.page)))


def _signed_out(seen: Observation) -> Finding | None:
    form, interaction = seen.sign_in_form, seen.interactions[-1]
    if not form or not login.is_same_form(seen.page, form) or login.is_same_form(interaction.before, form):
        return None
    if login.asks_for_the_form(interaction):
        return None
    description = f"The session was lost: {seen.subject} led back to the sign-in form."
    return Finding(Cause.SIGNED_OUT, description, "a signed-in page", "the sign-in form")


def _instead_of_a_file(file: File) -> str | None:
    text = (file.start or b"").decode("utf-8-sig", errors="replace").strip()
    if re.match(r"(<!--.*?-->\s*)*<(!doctype html|html|head|body|meta|title|h1|form)\b", text, re.I | re.DOTALL):
        if re.search(r"type\s*=\s*[\"']?password", text, re.IGNORECASE):
            return "the sign-in page"
        return None if _HTML_BY_NAME.search(file.name) else "a web page"
    return "an error in JSON" if holds_only_errors(streams.parsed(text)) else None
