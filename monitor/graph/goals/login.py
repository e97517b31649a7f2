"""`login`: reach a signed-in state."""

import contextlib
from collections.abc import Iterator

from monitor.checks import attribution, forms, login, triage
from monitor.checks.expect import unmet
from monitor.checks.meaning import GOES_ON, said
from monitor.domain.page import TICK_ROLES, Control, Page
from monitor.domain.placeholders import names_in, placeholder
from monitor.domain.script import Job
from monitor.domain.steps import Login
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Deed
from monitor.domain.vault import LOGIN_SECRETS
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.context import Work
from monitor.graph.goals.base import Goal, is_enter
from monitor.graph.goals.sign_in_form import SECRET_OF, SignInForm
from monitor.graph.goals.upcoming import is_ready_for
from monitor.graph.moves import Move, Refused
from monitor.pilots.eligible import eligible
from monitor.pilots.want import Want

_JOB_OF = {name: job for job, name in SECRET_OF.items()}


def goals(step: Login, work: Work) -> Iterator[Goal]:
    if work.attempt.password_refused:
        raise StepFailed(
            Finding(Cause.LOGIN_REJECTED, "The credentials were refused earlier, so they were not tried again.")
        )
    form = SignInForm(work)
    yield SignIn(step, form, work)
    work.attempt.signed_out_pages += form.before


class SignIn(Goal):
    secrets = LOGIN_SECRETS

    def __init__(self, step: Login, form: SignInForm, work: Work) -> None:
        super().__init__(work)
        self._step, self._form = step, form
        names = ", ".join(placeholder(name) for name in ("username", "password", "totp") if name in self._form.has)
        self.task = (
            f"Sign in. Find the sign-in form, type each of these where it is asked for: {names}"
            f"{' (the one-time code)' if 'totp' in self._form.has else ''}, and press the form's button. "
            "The task ends by itself once you are signed in." + (f" Hint: {step.hint}" if step.hint else "")
        )

    def passed(self, page: Page) -> bool:
        form = self._form
        form.notice_self_submit(page)
        form.forgive_lost_submit(page)
        challenge = triage.bot_check(page)
        if self.calm(page, 2, about="challenge", holds=bool(challenge and page.controls)):
            raise StepFailed(triage.challenged(str(challenge)))
        if not form.submit:
            return self.calm(page, 0.7, about="still", holds=self._is_still_signed_in(page))
        own = self.work.requests_since(form.submit)
        if refusal := login.rejection(page, form.submit, own, still_asking=form.still_asking(page)):
            self.attempt.password_refused = True
            raise StepFailed(refusal)
        is_back = form.credentials_sent and self.attempt.site.is_home(page.origin) and self.answered(form.submit)
        inside = is_back and login.past_the_gate(page, form.submit)
        if self.calm(page, about="proof", holds=inside and self._proven(page)):
            return True
        # Weak evidence will do only where a later step has to pass too.
        may_be_weak = inside and bool(self.work.following) and not self._step.expect and not page.signs
        return self.calm(page, 1.5, about="app", holds=may_be_weak and login.looks_like_an_app(page, form.before))

    def awaiting(self, page: Page) -> bool:
        if triage.bot_check(page):
            return True
        if not self._form.submit or self._form.typed:
            return False
        # A dead button, or a slow answer, is no reason to press anything else.
        waited = self.calm(page, 2, about="interstitial", holds=self._form.credentials_sent and not page.signs)
        moved_on = self.answered(self._form.submit) and not self._form.still_asking(page)
        return not (moved_on and (not self._form.credentials_sent or waited or self._form.wants_code(page)))

    def lost(self, page: Page) -> bool:
        return super().lost(page) and not (
            self._form.submit and self._form.credentials_sent and self._form.form_is_back(page)
        )

    def plan(self, page: Page) -> Move | None:
        return self._form.plan(page)

    def carried(self, move: Move) -> tuple[str, ...]:
        return self._form.carried(move)

    def did(self, move: Move, deed: Deed) -> None:
        self._form.did(move, deed)

    def admit(self, tool: str, control: Control | None, text: str, page: Page) -> Move:
        if tool == "type_text" and control:
            return self._admit_typing(control, text, page)
        anchor = next((box for typed in self._form.typed.values() if (box := page.control(typed.ref))), None)
        want = Want(Job.SUBMIT, anchor=anchor)
        if is_enter(tool, text):
            if not anchor or forms.main_buttons(page, anchor):
                raise Refused("fill in the form and press its button")
            return Move(tool, text=text, submits=True, by="model")
        could_submit = tool == "click" and control in eligible(want, page)
        if (
            could_submit
            and control
            and anchor
            and (control in forms.main_buttons(page, anchor) or said(control) & GOES_ON)
        ):
            return Move(tool, self.by_model(want, control, page), submits=True)
        if aside := self.admit_aside(tool, control, text, page):
            return aside
        if tool == "navigate":
            return self.admit_address(text, page, named_in=self._step.hint or "")
        if tool in ("click", "select_option") and control:
            fills_in = tool == "select_option" or control.role in TICK_ROLES or control.editable
            job = Job.EXTRA if fills_in or self._form.typed or self._form.sent else Job.ENTRY
            if control.submits and any(box.is_password and box.form == control.form for box in page.controls):
                raise Refused("fill in the sign-in form before pressing its button")
            return Move(tool, self.by_model(Want(job), control, page), text)
        return super().admit(tool, control, text, page)

    def failure(self, page: Page) -> Finding:
        seen = triage.glimpse(page)
        if not self._form.submit:
            return self.not_found(
                "the button that submits the sign-in form" if self._form.typed else "a sign-in form", page
            )
        if waiting := self.unanswered(self._form.submit):
            return waiting
        if not attribution.delivered(self.work.requests_since(self._form.submit)) and self._form.still_asking(page):
            button = quoted(self._form.submit.control.name) if self._form.submit.control else "Enter"
            return Finding(
                Cause.CONTROL_DEAD, f"The sign-in form does nothing when {button} is pressed.", "a signed-in page", seen
            )
        if self._form.still_asking(page) and (refusal := login.unread_rejection(page, self._form.submit)):
            self.attempt.password_refused = True
            return refusal
        if forms.code_boxes(page) and "totp" not in self._form.has:
            why = "the site asks for a one-time code, and the profile has no totp_secret"
        elif not self._form.credentials_sent:
            why = f"the site never asked for the password, and shows {seen}"
        elif self._form.form_is_back(page):
            why = "the site still shows its sign-in form after the credentials were sent"
        elif not self.attempt.site.is_home(page.origin):
            why = f"the browser ended up on {page.origin}, which shows {seen}"
        elif wanted := self._step.expect and unmet(self._step.expect, page, self.attempt.vault.reveal):
            return Finding(
                Cause.LOGIN_FAILED, f"After signing in, {wanted} did not appear. The site shows {seen}.", wanted, seen
            )
        else:
            why = f"nothing shows that it worked, only {seen}. If that is the signed-in page, give `login` an `expect`"
        return Finding(Cause.LOGIN_FAILED, f"Signing in failed: {why}.", "a signed-in page", seen)

    @property
    def submitted(self) -> bool:
        return self._form.credentials_sent

    def _is_still_signed_in(self, page: Page) -> bool:
        """A second `login`, as a used flow or a cleanup may have, has nothing left to do."""
        earlier, expect = self.attempt.signed_out_pages, self._step.expect
        if not earlier or self._form.before or not self.attempt.site.is_home(page.origin) or self.plan(page):
            return False
        is_met = not expect or not unmet(expect, page, self.attempt.vault.reveal)
        return is_met and login.shows_account(
            page, earlier, awaited=is_ready_for(None, page, earlier, self.attempt.vault)
        )

    def _proven(self, page: Page) -> bool:
        expect, reveal = self._step.expect, self.attempt.vault.reveal
        if expect and unmet(expect, page, reveal):
            return False
        if expect and all(unmet(expect, earlier, reveal) for earlier in self._form.before):
            return True
        awaited = is_ready_for(self.work.following, page, self._form.before, self.attempt.vault)
        return login.shows_account(page, self._form.before, awaited=awaited)

    def _admit_typing(self, box: Control, text: str, page: Page) -> Move:
        with contextlib.suppress(KeyError, ValueError):
            (name,) = names_in(text)
            job = _JOB_OF[name]
            if job in self._form.sent and job != Job.USERNAME:
                raise Refused(f"{placeholder(name)} has been sent once, and is not tried again")
            partner = next(
                (one for one in forms.companions(page, box) if one.is_password and job == Job.USERNAME), None
            )
            if name not in self._form.has or forms.has_other_purpose(page, box):
                raise Refused(f"{placeholder(name)} does not belong in that box")
            return Move("type_text", self.by_model(Want(job, anchor=partner), box, page), placeholder(name))
        if not has_text(self._step.hint or "", text):
            raise Refused("type only the placeholders that the task gives")
        return Move("type_text", self.by_model(Want(Job.EXTRA), box, page), text)
