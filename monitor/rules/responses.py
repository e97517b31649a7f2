"""Rules on the answer to a `request`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus

from monitor.checks import notices, triage
from monitor.checks.expect import unmet
from monitor.checks.meaning import concepts
from monitor.checks.responses import NOT_JSON, Response, is_same, shown
from monitor.domain import payloads, statuses
from monitor.domain.page import Page
from monitor.domain.placeholders import in_json, placeholder
from monitor.domain.steps import ResponseExpectation, Variable
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Request
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding
from monitor.rules.ruling import Rule, proof, veto

_SUCCESS = ("2xx",)
_PASSWORD_BOX = re.compile(r"<input\b[^<>]*type\s*=\s*[\"']?password", re.IGNORECASE)
_OF_A_CHALLENGE = (HTTPStatus.FORBIDDEN, HTTPStatus.SERVICE_UNAVAILABLE)


@dataclass(frozen=True, kw_only=True)
class Answered:
    asked: Request
    last: Request  # the same one, unless it was redirected
    response: Response
    vault: Vault
    expect: ResponseExpectation = ResponseExpectation()
    variables: tuple[Variable, ...] = ()
    has_credentials: bool = False

    @property
    def line(self) -> str:
        return (
            self.asked.line if self.last is self.asked else f"{self.asked.line}, redirected to {self.last.path[:100]},"
        )

    @cached_property
    def missed_secret(self) -> str | None:
        """The name of one that was not found. It may be anywhere in the answer, so no value of that is quoted."""
        return next((one.name for one in self.variables if one.secret and self.response.value_of(one) is None), None)

    @cached_property
    def glimpse(self) -> str:
        if self.missed_secret and self.response.text.strip():
            why = f"not quoted, since it may hold {placeholder(self.missed_secret)}"
            return f"{self.response.outline(self.vault.scrub)} ({why})"
        return self.response.glimpse(self.vault.scrub)

    @property
    def reads_the_body(self) -> bool:
        body = self.expect.body
        return bool(self.expect.values or body.text or body.matches or any(not one.header for one in self.variables))


@veto
def wrong_status(seen: Answered) -> Finding | None:
    status, wanted = seen.response.status, " or ".join(seen.expect.status or _SUCCESS)
    if has_status(seen.expect, status):
        return None
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return Finding(Cause.RATE_LIMITED, f"The site is rate-limiting the monitor: {seen.line} answered 429.")
    if status in _OF_A_CHALLENGE and seen.response.is_page and notices.is_bot_check(seen.response.glimpse(str)):
        return triage.challenged(seen.glimpse)
    if statuses.is_server_error(status):
        cause = Cause.SERVER_ERROR
    else:
        cause = Cause.REQUEST_REFUSED if statuses.is_error(status) else Cause.EXPECTATION_FAILED
    return Finding(
        cause, f"{seen.line} answered {status}, not {wanted}.", f"status {wanted}", f"{status}: {seen.glimpse}"
    )


@veto
def sent_to_sign_in(seen: Answered) -> Finding | None:
    """Where the request says who we are, that is a refusal, though it ends in a 200."""
    response = seen.response
    is_named = "sign_in" in concepts(seen.last.path) - concepts(seen.asked.path)
    asks_who = response.is_page and (is_named or _PASSWORD_BOX.search(response.text))
    if seen.last is seen.asked or not asks_who or not seen.has_credentials or _says_what_was_expected(seen):
        return None
    description = (
        f"{seen.asked.line} led to the sign-in page at {seen.last.path[:100]}. If that is meant, `expect` its text."
    )
    return Finding(Cause.SIGNED_OUT, description, "an answer for the account", "the sign-in page")


@veto
def response_lacks_expected(seen: Answered) -> Finding | None:
    wanted, got = next(_differences(seen), (None, None))
    if not wanted:
        return None
    description = f"{seen.line} answered {seen.response.status}. Expected {wanted}, but saw {got}."
    return Finding(Cause.EXPECTATION_FAILED, description, wanted, got)


@veto
def nothing_but_errors(seen: Answered) -> Finding | None:
    """A refusal inside a 200, unless the flow has looked inside and found what it wanted."""
    value = seen.response.json
    if (
        statuses.is_redirect_or_error(seen.response.status)
        or value is NOT_JSON
        or not payloads.holds_only_errors(value)
    ):
        return None
    description = f"The site refused: {seen.line} answered {seen.response.status} with nothing but errors."
    is_wanted = seen.expect.values and _says_what_was_expected(seen)
    return None if is_wanted else Finding(Cause.REQUEST_REFUSED, description, "a successful answer", seen.glimpse)


@proof
def response_has_expected(seen: Answered) -> str | None:
    """A status alone proves little: many sites answer 200 at any address."""
    return f"The answer to {seen.asked.line} holds what was expected." if _says_what_was_expected(seen) else None


RULES: tuple[Rule[Answered], ...] = (
    wrong_status,
    sent_to_sign_in,
    nothing_but_errors,
    response_lacks_expected,
    response_has_expected,
)


def has_status(expect: ResponseExpectation, status: int) -> bool:
    return any(re.fullmatch(one.replace("x", r"\d"), str(status)) for one in expect.status or _SUCCESS)


def is_refusal(seen: Answered) -> bool:
    """Then an id in it is of nothing that was made: it may be that of the record in the way."""
    is_error = statuses.is_error(seen.response.status) and not has_status(seen.expect, seen.response.status)
    return is_error or bool(nothing_but_errors.test(seen))


def _says_what_was_expected(seen: Answered) -> bool:
    return seen.reads_the_body and not any(_differences(seen))


def _differences(seen: Answered) -> Iterator[tuple[str, str]]:
    """What was wanted, and what was seen."""
    response, expect, vault = seen.response, seen.expect, seen.vault
    for one in expect.values:
        wanted, got = json.loads(vault.reveal(one.json, in_json)), response.value_at(vault.reveal(one.query))
        if response.json is NOT_JSON:
            yield f"JSON with {one.query} = {one.json}", f"no JSON: {seen.glimpse}"
        elif not is_same(wanted, got, by_text=one.as_text):
            there = f"nothing there, in {seen.glimpse}" if got is None else _value(one.query, got, seen)
            yield f"{one.query} = {one.json}", there
    for name, words in expect.headers:
        if not has_text(value := response.headers.get(name.lower(), ""), vault.reveal(words)):
            there = "another value" if seen.missed_secret else f"{name}: {shown(value, vault.scrub)}"
            yield f"{name}: {words}", there if value else "no such header"
    # JSON is read both as it was sent and with its escapes undone.
    texts = "\n".join(dict.fromkeys([response.text, response.readable]))
    if wanted := unmet(expect.body, Page(), vault.reveal, texts if texts.strip() else "\0"):
        yield wanted, seen.glimpse
    for variable in seen.variables:
        if response.value_of(variable) is None:
            source = variable.query or variable.header or f"/{variable.matches}/"
            yield f"a single value for {placeholder(variable.name)} at {quoted(source)}", seen.glimpse


def _value(query: str, value: object, seen: Answered) -> str:
    """Under its name, by which a credential is known."""
    if seen.missed_secret:
        return "another value"
    name = re.sub(r"\W", "_", query)
    named = shown(json.dumps({name: value}, ensure_ascii=False), seen.vault.scrub, 200 + len(name))
    return named[len(name) + 5 :].removesuffix("}")
