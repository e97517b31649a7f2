"""Rules on the answer to a `request`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from http import HTTPStatus
from urllib.parse import urljoin, urlsplit

from monitor.domain import statuses
from monitor.domain.page import Page
from monitor.domain.placeholders import PLACEHOLDER, Variable, in_json, placeholder
from monitor.domain.redactor import Redactor, is_credential
from monitor.domain.streams import holds_only_errors
from monitor.domain.text import SearchTooSlow, has_text, quoted, same_label, words
from monitor.domain.traffic import Request
from monitor.domain.url_secrets import BLANK
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding
from monitor.engine import triage
from monitor.engine.expectation import unmet
from monitor.engine.request_evidence import redactor_for
from monitor.engine.rules import Rule, proof, veto
from monitor.engine.step import Expectation
from monitor.net.responses import LONGEST_REASON, NOT_JSON, Response, is_same, search, shown
from monitor.pilots import notices
from monitor.pilots.meaning import concepts
from monitor.steps.request import JsonValue, ResponseExpectation

_COOKIE_VALUE = re.compile(r"((?:^|[,\n] ?)[^\s=;,]+=)(?:(?!, )[^;\n])+")
_SUCCESS = ("2xx",)
_OF_A_CHALLENGE = (HTTPStatus.FORBIDDEN, HTTPStatus.SERVICE_UNAVAILABLE)
_OF_A_REFUSED_PASSWORD = (400, 401, 403, 422, 423)


@dataclass(frozen=True, kw_only=True)
class Answered:
    """What these rules are given: a request, its answer, and what the step wants of that."""

    asked: Request
    last: Request  # the same one, unless it was redirected
    response: Response
    vault: Vault
    expect: ResponseExpectation = ResponseExpectation()
    variables: tuple[Variable, ...] = ()
    has_credentials: bool = False
    sent_password: bool = False

    @property
    def line(self) -> str:
        redirect = "" if self.last is self.asked else f", redirected to {self.last.path[:100]},"
        return self.asked.line + redirect

    @cached_property
    def captured(self) -> dict[Variable, str | SearchTooSlow | None]:
        found: dict[Variable, str | SearchTooSlow | None] = {}
        for variable in self.variables:
            try:
                found[variable] = self.response.value_of(variable)
            except SearchTooSlow as error:
                found[variable] = error
        return found

    @cached_property
    def difference(self) -> tuple[str, str] | None:
        """The first thing that was wanted and is not so, and what was seen instead."""
        return next(_differences(self), None)

    @property
    def unmet(self) -> list[tuple[str, str]]:
        """All that was wanted and is not so, the status included."""
        status = (f"status {' or '.join(self.expect.status or _SUCCESS)}", str(self.response.status))
        return [*([] if has_status(self.expect, self.response.status) else [status]), *_differences(self)]

    def redact(self, text: str) -> str:
        return self._redactor.body(self._redactor.body(text))  # the second pass finds what the first learned too late

    @cached_property
    def _redactor(self) -> Redactor:
        return redactor_for([self.asked, self.last], self.vault)

    @cached_property
    def reason(self) -> str | None:
        """What a refusal says of itself, which is long enough to name the field at fault."""
        response = self.response
        is_refused = response.status in statuses.CLIENT_ERRORS or holds_only_errors(response.json)
        is_quotable = response.text.strip() and not response.is_page and not self.missed_secret
        return shown(response.complaint, self.redact, LONGEST_REASON) if is_refused and is_quotable else None

    @cached_property
    def missed_secret(self) -> str | None:
        """The name of a secret that was not found. It may be anywhere in the answer, so none of that is quoted."""
        missed = [variable for variable, got in self.captured.items() if not isinstance(got, str)]
        return next((variable.name for variable in missed if variable.secret), None)

    @cached_property
    def glimpse(self) -> str:
        if self.missed_secret and self.response.text.strip():
            why = f"not quoted, since it may hold {placeholder(self.missed_secret)}"
            return f"{self.response.outline(self.vault.scrub)} ({why})"
        return self.reason or self.response.glimpse(self.redact)

    @property
    def expects_a_value(self) -> bool:
        """Whether it expects a value that an empty object would not give too, as that does null."""
        return any(not _holds_of_nothing(value, self.vault) for value in self.expect.values)

    @property
    def reads_the_body(self) -> bool:
        captures_from_it = any(not variable.header for variable in self.variables)
        return bool(self.expects_a_value or self.expect.body.text or self.expect.body.matches or captures_from_it)

    @property
    def is_bot_check(self) -> bool:
        if self.response.status not in _OF_A_CHALLENGE or not self.response.is_page:
            return False
        page = self.response.page
        return notices.is_bot_check(shown(f"{page.title} {page.text_without_scripts} {page.spaced_text}", str))


@veto
def password_refused(seen: Answered) -> Finding | None:
    """The request carried the account's password, and the site refused it.

    Its cause stops retries and counts towards a pause, so that the account is not locked.
    """
    if not seen.sent_password or not (how := _refusal_of_password(seen)):
        return None
    description = f"The site refused the password: {seen.line} {how}."
    return Finding(Cause.LOGIN_REJECTED, description, "a sign-in", f"{seen.response.status}: {seen.glimpse}")


@veto
def wrong_status(seen: Answered) -> Finding | None:
    """The answer's status is not the expected one, which is 2xx unless the step says otherwise."""
    status, wanted = seen.response.status, " or ".join(seen.expect.status or _SUCCESS)
    if has_status(seen.expect, status):
        return None
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Finding(Cause.RATE_LIMITED, f"The site is rate-limiting the monitor: {seen.line} answered 429.")
    if seen.is_bot_check:
        return triage.challenged(seen.glimpse)
    if statuses.is_server_error(status):
        cause = Cause.SERVER_ERROR
    else:
        cause = Cause.REQUEST_REFUSED if statuses.is_error(status) else Cause.EXPECTATION_FAILED
    description = f"{seen.line} answered {status}, not {wanted}."
    return Finding(cause, description, f"status {wanted}", f"{status}: {seen.glimpse}")


@veto
def sent_to_sign_in(seen: Answered) -> Finding | None:
    """A request with credentials was redirected to the sign-in page."""
    if seen.last is seen.asked or not seen.has_credentials or not _ends_at_sign_in(seen):
        return None
    description = f"{seen.asked.line} led to the sign-in page at {seen.last.path[:100]}."
    description += " If that is meant, `expect` its text."
    return Finding(Cause.SIGNED_OUT, description, "an answer for the account", "the sign-in page")


@veto
def nothing_but_errors(seen: Answered) -> Finding | None:
    """The status says success, but the JSON contains only errors, which the step does not expect."""
    value = seen.response.json
    claims_success = not statuses.is_redirect_or_error(seen.response.status)
    if not claims_success or value is NOT_JSON or not holds_only_errors(value) or _outweighs_errors(seen):
        return None
    description = f"The site refused: {seen.line} answered {seen.response.status} with nothing but errors."
    return Finding(Cause.REQUEST_REFUSED, description, "a successful answer", seen.glimpse)


@veto
def response_lacks_expected(seen: Answered) -> Finding | None:
    """The answer does not meet the step's `expect`, or lacks a value to `capture`."""
    if not seen.difference:
        return None
    wanted, got = seen.difference
    description = f"{seen.line} answered {seen.response.status}. Expected {wanted}, but saw {got}."
    return Finding(Cause.EXPECTATION_FAILED, description, wanted, got)


@proof
def response_has_expected(seen: Answered) -> str | None:
    """The body contains what the step expects or captures.

    A status alone proves little: many sites answer 200 at any address.
    """
    return f"The answer to {seen.asked.line} holds what was expected." if _says_what_was_expected(seen) else None


RULES: tuple[Rule[Answered], ...] = (
    password_refused,
    wrong_status,
    sent_to_sign_in,
    nothing_but_errors,
    response_lacks_expected,
    response_has_expected,
)


def with_reason(finding: Finding, seen: Answered) -> Finding:
    """Adds what a refusal says to its description, which is all that some notices show."""
    if finding.cause != Cause.REQUEST_REFUSED or not seen.reason:
        return finding
    return replace(finding, description=f"{finding.description} It said: {seen.reason}")


def has_status(expect: ResponseExpectation, status: int) -> bool:
    return any(re.fullmatch(wanted.replace("x", r"\d"), str(status)) for wanted in expect.status or _SUCCESS)


def is_refusal(seen: Answered) -> bool:
    """Whether the site refused, so that an id in the answer may be that of the record in the way, and no new one."""
    is_error = statuses.is_error(seen.response.status) and not has_status(seen.expect, seen.response.status)
    return is_error or bool(nothing_but_errors.test(seen))


def _says_what_was_expected(seen: Answered) -> bool:
    return seen.reads_the_body and not seen.difference


def _outweighs_errors(seen: Answered) -> bool:
    """Whether a met `expect` counts. Errors name what failed, so a single word must be a whole name or value."""

    def is_telling(text: str) -> bool:
        is_one_word = " " not in words(text) and not _is_piece_of_json(text)
        return not is_one_word or any(same_label(text, statement) for statement in seen.response.statements)

    texts = map(seen.vault.reveal, seen.expect.body.text)
    looks_inside = seen.expects_a_value or seen.expect.body.matches or any(map(is_telling, texts))
    return bool(looks_inside) and not seen.difference


def _refusal_of_password(seen: Answered) -> str | None:
    response = seen.response
    if not has_status(seen.expect, response.status):
        is_refused = response.status in _OF_A_REFUSED_PASSWORD and not seen.is_bot_check
        return f"answered {response.status}" if is_refused else None
    if statuses.is_error(response.status):  # the step asks for a refusal
        return None
    if statuses.is_redirect_or_error(response.status):
        return "redirected to the sign-in page" if _redirects_to_sign_in(seen) else None
    # The form itself has the site's name, a greeting and a token, so no `expect` or capture can vouch for it.
    is_where_it_began = seen.last.path == seen.asked.path or _names_sign_in(seen.last.path)
    is_asked_again = is_where_it_began and response.is_page and response.page.asks_for_password
    if is_asked_again or _ends_at_sign_in(seen):
        return "answered with the sign-in page"
    return f"answered {response.status} with nothing but errors" if nothing_but_errors.test(seen) else None


def _redirects_to_sign_in(seen: Answered) -> bool:
    """Whether a redirect that was not followed leads to signing in, unless the step expects its `Location`."""
    if any(name.lower() == "location" for name, _ in seen.expect.headers) and not seen.difference:
        return False
    with suppress(ValueError):
        location = seen.response.headers.get("location")
        return bool(location) and _names_sign_in(urlsplit(urljoin(seen.asked.path, location)).path)
    return False


def _ends_at_sign_in(seen: Answered) -> bool:
    if not seen.response.is_page or _says_what_was_expected(seen):
        return False
    if seen.sent_password:
        is_named = seen.last is not seen.asked and _names_sign_in(seen.last.path)
    else:
        is_named = "sign_in" in concepts(seen.last.path) - concepts(seen.asked.path)
    return is_named or seen.response.page.asks_for_password


def _names_sign_in(path: str) -> bool:
    """Whether the path's last part is about signing in. Steps after a good password, as /login/code, lie below."""
    return "sign_in" in concepts(path.rstrip("/").rpartition("/")[2])


def _holds_of_nothing(value: JsonValue, vault: Vault) -> bool:
    with suppress(SearchTooSlow):
        return is_same(json.loads(value.json), search(vault.reveal(value.query), {}))
    return False


def _differences(seen: Answered) -> Iterator[tuple[str, str]]:
    """Yields what was wanted, and what was seen."""
    response, expect, vault = seen.response, seen.expect, seen.vault
    for expected in expect.values:
        yield from _value_differences(expected, seen)
    for name, wanted in expect.headers:
        if not has_text(value := response.headers.get(name.lower(), ""), vault.reveal(wanted)):
            there = "another value" if seen.missed_secret else f"{name}: {_shown_header(name, value, vault)}"
            yield f"{name}: {wanted}", there if value else "no such header"
    for missing in _text_differences(seen):
        yield missing, seen.glimpse
    for variable, got in seen.captured.items():
        if not isinstance(got, str):
            source = quoted(variable.query or variable.header or f"/{variable.matches}/")
            why = f" ({got})" if got else ""
            yield f"a single value for {placeholder(variable.name)} at {source}{why}", seen.glimpse


def _value_differences(value: JsonValue, seen: Answered) -> Iterator[tuple[str, str]]:
    wanted = f"{value.query} = {value.json}"
    if seen.response.json is NOT_JSON:
        yield f"JSON with {wanted}", f"no JSON: {seen.glimpse}"
        return
    try:
        got = seen.response.value_at(seen.vault.reveal(value.query))
    except SearchTooSlow as error:
        yield f"{wanted} ({error})", seen.glimpse
        return
    if not is_same(json.loads(seen.vault.reveal(value.json, in_json)), got, by_text=value.as_text):
        yield wanted, f"nothing there, in {seen.glimpse}" if got is None else _shown_value(value.query, got, seen)


def _text_differences(seen: Answered) -> Iterator[str]:
    response, body = seen.response, seen.expect.body

    def missing(expectation: Expectation, text: str) -> str | None:
        return unmet(expectation, Page(), seen.vault.reveal, text)

    def where(text: str) -> str:
        return response.source if _is_piece_of_json(text) and response.json is not NOT_JSON else response.said

    for text in body.text:
        if wanted := missing(Expectation(text=(text,), at_least=body.at_least), where(text)):
            is_in_markup = response.is_page and not body.at_least and has_text(response.text, seen.vault.reveal(text))
            yield f"{wanted} to be shown (`matches` would search the markup)" if is_in_markup else wanted
    for pattern in body.matches:
        if wanted := missing(Expectation(matches=(pattern,), at_least=body.at_least), response.source):
            yield wanted
    for text in body.no_text:
        if response.is_page:  # the title proves nothing, since an error page often keeps it, but it can tell of one
            searched = response.said and f"{response.page.title}\n{response.said}"
        else:  # an empty list says nothing, and is still an answer
            searched = where(text) or response.text
        if wanted := missing(Expectation(no_text=(text,)), searched):
            yield wanted


def _is_piece_of_json(text: str) -> bool:
    return re.search(r'["\[\]{}]', PLACEHOLDER.sub("", text)) is not None


def _shown_header(name: str, value: str, vault: Vault) -> str:
    """Of a cookie only the name and the attributes are quoted, and of any other credential nothing."""
    if name.lower() == "set-cookie":
        return shown(_COOKIE_VALUE.sub(rf"\1{BLANK}", value), vault.scrub)
    return BLANK if is_credential(name) else shown(value, vault.scrub)


def _shown_value(query: str, value: object, seen: Answered) -> str:
    """Quotes a value as if under its name, since a credential is known by that."""
    if seen.missed_secret:
        return "another value"
    name = re.sub(r"\W", "_", query)
    # A single value that merely looks random, such as a version's hash, is what the user asked about.
    hide = seen.redact if isinstance(value, dict | list) or is_credential(query.split(".")[-1]) else seen.vault.scrub
    named = shown(json.dumps({name: value}, ensure_ascii=False), hide, 200 + len(name))
    return named[len(name) + 5 :].removesuffix("}")
