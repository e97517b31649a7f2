"""`login`: reach a signed-in state."""

import contextlib
import re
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
from monitor.graph.goals.base import Goal, holds, is_enter
from monitor.graph.goals.upcoming import is_ready_for
from monitor.graph.moves import Move, Refused
from monitor.pilots.eligible import eligible
from monitor.pilots.want import Found, Want

_SECRET_OF = {Job.USERNAME: "username", Job.PASSWORD: "password", Job.CODE: "totp"}
_JOB_OF = {name: job for job, name in _SECRET_OF.items()}
_MAX_ENTRIES = 3
_OFFER = re.compile(
    r"(stay|keep me) (signed|logged) in|passkey|(trust|remember) this|two.factor|recovery", re.IGNORECASE
)


def goals(step: Login, work: Work) -> Iterator[Goal]:
    if work.attempt.password_refused:
        raise StepFailed(
            Finding(Cause.LOGIN_REJECTED, "The credentials were refused earlier, so they were not tried again.")
        )
    goal = SignIn(step, work)
    yield goal
    work.attempt.signed_out_pages += goal.before


class SignIn(Goal):
    secrets = LOGIN_SECRETS

    def __init__(self, step: Login, work: Work) -> None:
        super().__init__(work)
        self._step, self._has = step, self.attempt.vault.names & LOGIN_SECRETS
        self._typed: dict[Job, Control] = {}  # since the last submit
        self._sent: set[Job] = set()
        self._submit: Deed | None = None
        self._submitted: set[Job] = set()  # by that last submit
        self._code: Deed | None = None
        self._used: set[str] = set()
        self.before: list[Page] = []
        self._second_go = False
        names = ", ".join(placeholder(name) for name in ("username", "password", "totp") if name in self._has)
        self.task = (
            f"Sign in. Find the sign-in form, type each of these where it is asked for: {names}"
            f"{' (the one-time code)' if 'totp' in self._has else ''}, and press the form's button. "
            "The task ends by itself once you are signed in." + (f" Hint: {step.hint}" if step.hint else "")
        )

    def passed(self, page: Page) -> bool:
        self._notice_self_submit(page)
        challenge = triage.bot_check(page)
        if self.calm(page, 2, about="challenge", holds=bool(challenge and page.controls)):
            raise StepFailed(triage.challenged(str(challenge)))
        if not self._submit:
            return self.calm(page, 0.7, about="still", holds=self._is_still_signed_in(page))
        own = self.work.requests_since(self._submit)
        if refusal := login.rejection(page, self._submit, own, still_asking=self._still_asking(page)):
            self.attempt.password_refused = True
            raise StepFailed(refusal)
        self._forgive_lost_submit(page)
        inside = (
            self._credentials_sent
            and self.attempt.site.is_home(page.origin)
            and login.past_the_gate(page, self._submit)
        )
        inside = inside and self.answered(self._submit)
        if self.calm(page, about="proof", holds=inside and self._proven(page)):
            return True
        # Weak evidence will do only where a later step has to pass too.
        weak = (
            inside
            and bool(self.work.following)
            and not self._step.expect
            and login.looks_like_an_app(page, self.before)
        )
        return self.calm(page, 1.5, about="app", holds=weak and not page.signs)

    def awaiting(self, page: Page) -> bool:
        if triage.bot_check(page):
            return True
        if not self._submit or self._typed:
            return False
        # A dead button, or a slow answer, is no reason to press anything else.
        waited = self.calm(page, 2, about="interstitial", holds=self._credentials_sent and not page.signs)
        moved_on = self.answered(self._submit) and not self._still_asking(page)
        return not (moved_on and (not self._credentials_sent or waited or self._wants_code(page)))

    def lost(self, page: Page) -> bool:
        return super().lost(page) and not (self._submit and self._credentials_sent and self._form_is_back(page))

    def plan(self, page: Page) -> Move | None:
        if self._credentials_sent and not self._typed and not self._wants_code(page):
            return self._extra(page) or self._decline(page)
        password = self._find(Job.PASSWORD, page) if not self._credentials_sent else None
        anchor = password.control if password else None
        user = self._find(Job.USERNAME, page, anchor) if not self._credentials_sent else None
        if Job.USERNAME in self._sent and user and (not password or user.control.disabled or user.control.value):
            user = None
        if password and not user and self._lacks_username(page, password):
            return None
        code = self._find(Job.CODE, page) if self._wants_code(page) or (password and forms.code_boxes(page)) else None
        for found in filter(None, (user, password, code)):
            secret = placeholder(_SECRET_OF[found.want.job])
            if not self._holds(found, secret):
                return Move("type_text", found, secret)
        if last := password or code or user:
            return self._extra(page) or self._submit_move(page, last.control)
        return self._extra(page) or self._entry(page)

    def admit(self, tool: str, control: Control | None, text: str, page: Page) -> Move:
        if tool == "type_text" and control:
            return self._admit_typing(control, text, page)
        anchor = next((box for typed in self._typed.values() if (box := page.control(typed.ref))), None)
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
            job = Job.EXTRA if fills_in or self._typed or self._sent else Job.ENTRY
            if control.submits and any(box.is_password and box.form == control.form for box in page.controls):
                raise Refused("fill in the sign-in form before pressing its button")
            return Move(tool, self.by_model(Want(job), control, page), text)
        return super().admit(tool, control, text, page)

    def carried(self, move: Move) -> tuple[str, ...]:
        jobs = [
            job for job in (Job.CODE, Job.PASSWORD, Job.USERNAME) if job in self._typed or job == move.job == Job.CODE
        ]
        return tuple(placeholder(_SECRET_OF[job]) for job in jobs[:1]) if move.submits or move.job == Job.CODE else ()

    def did(self, move: Move, deed: Deed) -> None:
        if not self._credentials_sent:
            self.before.append(deed.before)
        if move.job in _SECRET_OF and move.control:
            self._typed[move.job] = move.control
            self._code = deed if move.job == Job.CODE else self._code
        elif move.submits:
            self._mark_submitted(deed)
        elif move.control:
            self._used.add(move.control.ref)

    def failure(self, page: Page) -> Finding:
        seen = triage.glimpse(page)
        if not self._submit:
            return self.not_found("the button that submits the sign-in form" if self._typed else "a sign-in form", page)
        if waiting := self.unanswered(self._submit):
            return waiting
        if not attribution.delivered(self.work.requests_since(self._submit)) and self._still_asking(page):
            button = quoted(self._submit.control.name) if self._submit.control else "Enter"
            return Finding(
                Cause.CONTROL_DEAD, f"The sign-in form does nothing when {button} is pressed.", "a signed-in page", seen
            )
        if self._still_asking(page) and (refusal := login.unread_rejection(page, self._submit)):
            self.attempt.password_refused = True
            return refusal
        if forms.code_boxes(page) and "totp" not in self._has:
            why = "the site asks for a one-time code, and the profile has no totp_secret"
        elif not self._credentials_sent:
            why = f"the site never asked for the password, and shows {seen}"
        elif self._form_is_back(page):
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
    def _credentials_sent(self) -> bool:
        return bool(self._sent & {Job.PASSWORD, Job.CODE}) or (bool(self._sent) and self._has == {"username"})

    @property
    def submitted(self) -> bool:
        return self._credentials_sent

    def _is_still_signed_in(self, page: Page) -> bool:
        """A second `login`, as a used flow or a cleanup may have, has nothing left to do."""
        earlier, expect = self.attempt.signed_out_pages, self._step.expect
        if not earlier or self.before or not self.attempt.site.is_home(page.origin) or self.plan(page):
            return False
        is_met = not expect or not unmet(expect, page, self.attempt.vault.reveal)
        return is_met and login.shows_account(
            page, earlier, awaited=is_ready_for(None, page, earlier, self.attempt.vault)
        )

    def _proven(self, page: Page) -> bool:
        expect, reveal = self._step.expect, self.attempt.vault.reveal
        if expect and unmet(expect, page, reveal):
            return False
        if expect and all(unmet(expect, earlier, reveal) for earlier in self.before):
            return True
        awaited = is_ready_for(self.work.following, page, self.before, self.attempt.vault)
        return login.shows_account(page, self.before, awaited=awaited)

    def _form_is_back(self, page: Page) -> bool:
        return self._submit is not None and (
            login.form_remains(page, self._submit) or bool(self._find(Job.PASSWORD, page))
        )

    def _still_asking(self, page: Page) -> bool:
        """The form that was last submitted is there, with nothing further to fill in."""
        assert self._submit
        if Job.CODE in self._submitted:
            return bool(forms.code_boxes(page))
        if Job.PASSWORD in self._submitted:
            return login.form_remains(page, self._submit) and not self._wants_code(page)
        asked = {box.name for box in self._submit.before.controls if box.editable and box.value}
        return not self._find(Job.PASSWORD, page) and any(box.editable and box.name in asked for box in page.controls)

    def _wants_code(self, page: Page) -> bool:
        return (
            "totp" in self._has and bool(self._sent) and Job.CODE not in self._sent and bool(self._find(Job.CODE, page))
        )

    def _mark_submitted(self, deed: Deed) -> None:
        self._submit, self._submitted, self._typed = deed, set(self._typed), {}
        self._sent |= self._submitted

    def _notice_self_submit(self, page: Page) -> None:
        """Many forms send a code as its last digit goes in."""
        if self._code and Job.CODE in self._typed:
            sent = any(one.top or attribution.carries(one, self._code) for one in self.work.requests_since(self._code))
            if sent or (page.settled and not page.control(self._typed[Job.CODE].ref)):
                self._mark_submitted(self._code)

    def _forgive_lost_submit(self, page: Page) -> None:
        """A form that comes alive late wipes itself and swallows the click. Nothing was sent to be refused."""
        assert self._submit
        filled = [box for box in self._submit.before.controls if box.editable and box.value]
        wiped = all(any(one.name == box.name and not one.value for one in page.controls) for box in filled)
        silent = not attribution.delivered([one for one in self.attempt.tab.requests if one.started >= self._submit.at])
        if (
            wiped
            and silent
            and page.quiet > 1
            and not self._second_go
            and not page.blocks_new_since(self._submit.before)
        ):
            self._sent -= self._submitted
            self._submit, self._second_go = None, True

    def _find(self, job: Job, page: Page, anchor: Control | None = None) -> Found | None:
        if job in _SECRET_OF and _SECRET_OF[job] not in self._has:
            return None
        return self.ladder.find(Want(job, anchor=anchor, exclude=frozenset(self._used)), page)

    def _lacks_username(self, page: Page, password: Found) -> bool:
        boxes = [box for box in forms.companions(page, password.control) if box.editable and not box.is_password]
        return "username" in self._has and Job.USERNAME not in self._sent and any(not box.value for box in boxes)

    def _holds(self, found: Found, secret: str) -> bool:
        if found.want.job == Job.CODE:
            return bool(found.control.value) and Job.CODE in self._typed
        return found.want.job in self._typed and holds(found.control, self.attempt.vault.reveal(secret))

    def _submit_move(self, page: Page, box: Control) -> Move | None:
        if button := self._find(Job.SUBMIT, page, box):
            return Move("click", button, submits=True, guess=Job.CODE in self._typed)
        return None if forms.main_buttons(page, box) else Move("press_key", text="Enter", submits=True, guess=True)

    def _entry(self, page: Page) -> Move | None:
        found = self._find(Job.ENTRY, page) if len(self._used) < _MAX_ENTRIES and not self._sent else None
        return Move("click", found, guess=found.pilot != "replay" or bool(self._used)) if found else None

    def _extra(self, page: Page) -> Move | None:
        found = self._find(Job.EXTRA, page)
        return Move(found.learned.tool, found, found.learned.text) if found and found.learned else None

    def _decline(self, page: Page) -> Move | None:
        """Offers such as "Stay signed in?" stand between the form and the site."""
        if len(page.controls) >= 10 or not _OFFER.search(page.text):
            return None
        for control in eligible(Want(Job.EXTRA, exclude=frozenset(self._used)), page):
            if said(control) == {"decline"} and not control.editable and len(control.name) <= 20:
                return Move("click", Found(Want(Job.DISMISS), control, "builtin"))
        return None

    def _admit_typing(self, box: Control, text: str, page: Page) -> Move:
        with contextlib.suppress(KeyError, ValueError):
            (name,) = names_in(text)
            job = _JOB_OF[name]
            if job in self._sent and job != Job.USERNAME:
                raise Refused(f"{placeholder(name)} has been sent once, and is not tried again")
            partner = next(
                (one for one in forms.companions(page, box) if one.is_password and job == Job.USERNAME), None
            )
            if name not in self._has or forms.has_other_purpose(page, box):
                raise Refused(f"{placeholder(name)} does not belong in that box")
            return Move("type_text", self.by_model(Want(job, anchor=partner), box, page), placeholder(name))
        if not has_text(self._step.hint or "", text):
            raise Refused("type only the placeholders that the task gives")
        return Move("type_text", self.by_model(Want(Job.EXTRA), box, page), text)
