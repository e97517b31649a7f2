"""Waiting for a sign-in's mail, and finding its code or link. If two are equally likely, neither is used."""

import re
from collections.abc import Callable
from urllib.parse import parse_qsl, urlsplit

from monitor.domain import awake
from monitor.domain.site import Mailbox, origin_of
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import triage
from monitor.net.mailbox import Inbox, Link, Mail
from monitor.pilots import forms
from monitor.pilots.meaning import CONSEQUENTIAL, GOES_ON, concepts
from monitor.pilots.selector import points_for
from monitor.steps.login.passwordless import Passwordless

_EVERY = 0.5  # seconds between looks
_FOR_A_BETTER_ONE = 5  # seconds, after a mail that does not say that it is for signing in
_TO_LOOK_AGAIN = 2  # seconds
_URL = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:!?)\]]")
_CODE = re.compile(r"(?<![\w#$€£+/@-])(?<!\d[.,: ])(\d{3,4}[ -]\d{3,4}|[A-Z\d]{3,4}-[A-Z\d]{3,4}|[A-Z\d]{4,10})")
_WHOLE_CODE = re.compile(_CODE.pattern + r"(?![\w/@-]|[.,: ]\d)")
# A code in boxes is read as a line for each: lines of one, two or three characters, or one line of single ones.
_IN_PIECES = re.compile(
    "|".join(
        [
            *(rf"^[A-Z\d]{{{size}}}(?:\n(?:-\n)?[A-Z\d]{{{size}}})+$" for size in (1, 2, 3)),
            r"^[A-Z\d](?:[^\S\n]+(?:-[^\S\n]+)?[A-Z\d])+$",
        ]
    ),
    re.MULTILINE,
)
_YEAR = re.compile(r"20\d\d")
_TOKEN_IN_PATH = re.compile(r"(?=.*\d)[\w.~=%:-]{8,}|\w{20,}")
_SHORTEST_TOKEN = 6
_NEAR = 60  # characters around a code, where the word for it stands


class MailWatch:
    def __init__(self, inbox: Inbox, mailbox: Mailbox, form: Passwordless) -> None:
        self._inbox, self._mailbox, self._form, self._step_run = inbox, mailbox, form, form.step_run
        self._mails: list[tuple[Mail, float]] = []  # each with when it came
        self._looked_at = 0.0

    def is_due(self) -> bool:
        page = self._step_run.page
        is_waiting = self._step_run.clock.calm(page, 0.3, about="mail", holds=self._form.could_be_mailed(page))
        return is_waiting and (page.at > self._looked_at + _EVERY or page.at >= self._step_run.clock.deadline)

    def look(self) -> None:
        """Hands a new mail's code or link to the form. Raises MailboxFailed, or StepFailed when the wait is over."""
        form, clock, username = self._form, self._step_run.clock, self._step_run.attempt.site.username or ""
        assert form.submit
        news = [mail for mail in self._inbox.new_mail() if is_for(mail, username, self._mailbox.sender)]
        now = self._looked_at = awake.now()
        self._mails += [(mail, now) for mail in news]
        clear = [mail for mail, _ in self._mails if _is_about_signing_in(mail)]
        others = [mail for mail, came in self._mails if mail not in clear and now > came + _FOR_A_BETTER_ONE]
        if any(map(self._take, [*reversed(clear), *reversed(others)])):
            clock.restart()
        elif form.expects_mail(self._step_run.page):
            if now > min(form.submit.at + self._mailbox.wait, self._step_run.attempt.deadline):
                raise StepFailed(self._failure())
            clock.deadline = max(clock.deadline, now + _TO_LOOK_AGAIN)

    def _take(self, mail: Mail) -> bool:
        form, attempt, boxes = self._form, self._step_run.attempt, forms.code_boxes(self._step_run.page)
        if boxes and (code := code_in(mail, len(boxes) if len(boxes) > 1 else boxes[0].max_length)):
            form.take_code(code)
        elif not form.expects_mail(self._step_run.page):
            return False
        elif link := link_in(mail, attempt.site.trusts, must_say_so=form.credentials_sent):
            for secret in (link, *_tokens_in(link)):
                attempt.vault.scrub.add("mailed_link", secret)
            form.take_link(link)
        else:
            return False
        attempt.evidence.trace("mail", took="a link" if attempt.mailed_link else "a code")
        return True

    def _failure(self) -> Finding:
        attempt = self._step_run.attempt
        mails = [mail for mail, _ in self._mails if _is_about_signing_in(mail)]
        origins = {origin_of(link.url) for mail in mails for link in _links_with_tokens(mail)}
        if origins and not any(map(attempt.site.trusts, origins)):
            description = (
                f"The monitor stopped: the sign-in mail links to {attempt.vault.scrub(min(origins))}. "
                "If it is yours, add it to the profile's allowed_origins."
            )
            return Finding(Cause.UNTRUSTED_ORIGIN, description, "a link to the site", "a link to another origin")
        waited = seconds(self._mailbox.wait)
        seen = "mail with no clear code or link" if self._mails else "no mail"
        shown = triage.glimpse(self._step_run.page)
        description = f"Signing in failed: {seen} came in {waited}. The site shows {shown}."
        return Finding(Cause.LOGIN_FAILED, description, "a mail with a code or a link", seen)


def is_for(mail: Mail, username: str, sender: str | None) -> bool:
    """Whether a mail is to this account and from the right sender. Several accounts may share a mailbox."""
    wanted = (sender or "").lower().strip(" @")
    endings = f"@{wanted}", f".{wanted}"
    is_from = not wanted or any(address == wanted or address.endswith(endings) for address in mail.senders)
    return is_from and ("@" not in username or username.lower() in mail.recipients)


def _is_about_signing_in(mail: Mail) -> bool:
    return bool(_concepts(f"{mail.subject}\n{_URL.sub(' ', mail.text)[:500]}") & {"sign_in", "code"})


def code_in(mail: Mail, length: int = 0) -> str | None:
    """Returns the mail's one clear code. `length` is what the page's boxes take, if they say."""
    text = _URL.sub(" ", f"{mail.subject}\n{_with_pieces_joined(mail.text)}")
    lines = {line.strip() for line in text.splitlines()}
    points: dict[str, float] = {}
    for found in _WHOLE_CODE.finditer(text):
        code, letters = found[0], re.sub(r"[ -]", "", found[0])
        before = re.split(r"\d", text[max(found.start() - _NEAR, 0) : found.start()])[-1]
        after = re.split(r"[\d.\n]", text[found.end() : found.end() + _NEAR])[0]
        is_alone = code in lines
        is_named = "code" in concepts(" ".join([before if is_alone else before.rpartition("\n")[2], after]))
        if re.search(r"\d", code) and (is_alone or not _YEAR.fullmatch(code)):
            typed = letters if letters.isdecimal() or len(letters) == length else code
            fits_the_boxes = len(typed) == length
            score = 1 + points_for((3, fits_the_boxes), (2, is_alone), (2, is_named))
            points[typed] = max(points.get(typed, 0), score)
    return _only_best(points)


def link_in(mail: Mail, trusts: Callable[[str], bool], *, must_say_so: bool) -> str | None:
    """Returns the mail's one clear link. `must_say_so` is for a possible warning, whose link locks the account."""

    def points(link: Link) -> float:
        about, says = _concepts(urlsplit(link.url).path), _concepts(link.label)
        if (says | about) & CONSEQUENTIAL and "sign_in" not in says or says & {"decline", "cancel", "password"}:
            return 0
        said_so = points_for((2, says & GOES_ON), (1, about & GOES_ON))
        return said_so + 1 if said_so or not must_say_so else 0

    links = [link for link in _links_with_tokens(mail) if trusts(origin_of(link.url))]
    return _only_best({link.url: max(points(other) for other in links if other.url == link.url) for link in links})


def _links_with_tokens(mail: Mail) -> list[Link]:
    """Returns the links that could sign in. In plain text, a link's label is what stands before it."""
    labelled = {link.url for link in mail.links}
    written = [
        Link(found[0], mail.text[: found.start()].rstrip().rpartition("\n")[2][-200:])
        for found in _URL.finditer(mail.text)
        if found[0] not in labelled
    ]
    return [link for link in (*mail.links, *written) if origin_of(link.url) and _tokens_in(link.url)]


def _tokens_in(url: str) -> list[str]:
    """Returns the parts of a link that could be its secret."""
    parts = urlsplit(url)
    named = [*parse_qsl(parts.query), *parse_qsl(parts.fragment.rpartition("?")[2])]
    values = [value for name, value in named if not name.startswith("utm_") and not value.startswith(("/", "http"))]
    in_path = filter(_TOKEN_IN_PATH.fullmatch, f"{parts.path}/{parts.fragment}".split("/"))
    return [*(value for value in values if len(value) >= _SHORTEST_TOKEN), *in_path]


def _with_pieces_joined(text: str) -> str:
    lines = "\n".join(line.strip() for line in text.splitlines() if line.strip())
    return _IN_PIECES.sub(lambda found: "".join(found[0].split()), lines)


def _concepts(text: str) -> frozenset[str]:
    """Returns what a text is about. On a form "magic link" is a way round the password, but here it means "sign in"."""
    return concepts(re.sub(r"(?i)magic\W?link", "sign in", text))


def _only_best(scores: dict[str, float]) -> str | None:
    best = [candidate for candidate, score in scores.items() if score and score == max(scores.values())]
    return best[0] if len(best) == 1 else None
