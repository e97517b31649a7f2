"""Waiting for the mail that a sign-in has asked for."""

from monitor.checks import mail, triage
from monitor.domain import awake
from monitor.domain.site import Mailbox, origin_of
from monitor.domain.text import seconds
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.plans.passwordless import Passwordless
from monitor.net.mailbox import Inbox, Mail
from monitor.pilots import forms

_EVERY = 0.5  # seconds between looks
_FOR_A_BETTER_ONE = 5  # seconds, after a mail that does not say that it is for signing in
_TO_LOOK_AGAIN = 2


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
        """Raises MailboxFailed, and StepFailed when the time for it is up."""
        form, clock, username = self._form, self._step_run.clock, self._step_run.attempt.site.username or ""
        assert form.submit
        news = [one for one in self._inbox.news() if mail.is_for(one, username, self._mailbox.sender)]
        now = self._looked_at = awake.now()
        self._mails += [(one, now) for one in news]
        clear = [one for one, _ in self._mails if mail.is_about_signing_in(one)]
        others = [one for one, came in self._mails if one not in clear and now > came + _FOR_A_BETTER_ONE]
        if any(map(self._take, [*reversed(clear), *reversed(others)])):
            clock.restart()
        elif form.expects_mail(self._step_run.page):
            if now > min(form.submit.at + self._mailbox.wait, self._step_run.attempt.deadline):
                raise StepFailed(self._failure())
            clock.deadline = max(clock.deadline, now + _TO_LOOK_AGAIN)

    def _take(self, letter: Mail) -> bool:
        form, attempt, boxes = self._form, self._step_run.attempt, forms.code_boxes(self._step_run.page)
        if boxes and (code := mail.code_in(letter, len(boxes) if len(boxes) > 1 else boxes[0].max_length)):
            form.take_code(code)
        elif not form.expects_mail(self._step_run.page):
            return False
        elif link := mail.link_in(letter, attempt.site.trusts, must_say_so=form.credentials_sent):
            for secret in (link, *mail.tokens_in(link)):
                attempt.vault.scrub.add("mailed_link", secret)
            form.take_link(link)
        else:
            return False
        attempt.evidence.trace("mail", took="a link" if attempt.mailed_link else "a code")
        return True

    def _failure(self) -> Finding:
        attempt = self._step_run.attempt
        letters = [one for one, _ in self._mails if mail.is_about_signing_in(one)]
        origins = {origin_of(link.url) for one in letters for link in mail.links_with_tokens(one)}
        if origins and not any(map(attempt.site.trusts, origins)):
            description = (
                f"The monitor stopped: the sign-in mail links to {attempt.vault.scrub(min(origins))}. "
                "If it is yours, add it to the profile's allowed_origins."
            )
            return Finding(Cause.UNTRUSTED_ORIGIN, description, "a link to the site", "a link to another origin")
        waited = seconds(self._mailbox.wait)
        seen = "mail with no clear code or link" if self._mails else "no mail"
        description = (
            f"Signing in failed: {seen} came in {waited}. The site shows {triage.glimpse(self._step_run.page)}."
        )
        return Finding(Cause.LOGIN_FAILED, description, "a mail with a code or a link", seen)
