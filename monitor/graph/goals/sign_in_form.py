"""Filling in a sign-in form: how far it has got, and what comes next."""

import re

from monitor.checks import attribution, forms, login
from monitor.checks.meaning import said
from monitor.domain.page import Control, Page
from monitor.domain.placeholders import placeholder
from monitor.domain.script import Job
from monitor.domain.traffic import Deed
from monitor.domain.vault import LOGIN_SECRETS
from monitor.graph.context import Work
from monitor.graph.goals.base import holds
from monitor.graph.moves import Move
from monitor.pilots.eligible import eligible
from monitor.pilots.want import Found, Want

SECRET_OF = {Job.USERNAME: "username", Job.PASSWORD: "password", Job.CODE: "totp"}
_MAX_ENTRIES = 3
_OFFER = re.compile(
    r"(stay|keep me) (signed|logged) in|passkey|(trust|remember) this|two.factor|recovery", re.IGNORECASE
)


class SignInForm:
    def __init__(self, work: Work) -> None:
        self.work, self.attempt, self.ladder = work, work.attempt, work.ladder
        self.has = self.attempt.vault.names & LOGIN_SECRETS
        self.typed: dict[Job, Control] = {}  # since the last submit
        self.sent: set[Job] = set()
        self.submit: Deed | None = None
        self._submitted: set[Job] = set()  # by that last submit
        self._code: Deed | None = None
        self._used: set[str] = set()
        self.before: list[Page] = []  # the pages seen while signed out
        self._second_go = False

    @property
    def credentials_sent(self) -> bool:
        return bool(self.sent & {Job.PASSWORD, Job.CODE}) or (bool(self.sent) and self.has == {"username"})

    def plan(self, page: Page) -> Move | None:
        if self.credentials_sent and not self.typed and not self.wants_code(page):
            return self._extra(page) or self._decline(page)
        password = self.find(Job.PASSWORD, page) if not self.credentials_sent else None
        anchor = password.control if password else None
        user = self.find(Job.USERNAME, page, anchor) if not self.credentials_sent else None
        if Job.USERNAME in self.sent and user and (not password or user.control.disabled or user.control.value):
            user = None
        if password and not user and self._lacks_username(page, password):
            return None
        code = self.find(Job.CODE, page) if self.wants_code(page) or (password and forms.code_boxes(page)) else None
        for found in filter(None, (user, password, code)):
            secret = placeholder(SECRET_OF[found.want.job])
            if not self._holds(found, secret):
                return Move("type_text", found, secret)
        if last := password or code or user:
            return self._extra(page) or self._submit_move(page, last.control)
        return self._extra(page) or self._entry(page)

    def carried(self, move: Move) -> tuple[str, ...]:
        jobs = [
            job for job in (Job.CODE, Job.PASSWORD, Job.USERNAME) if job in self.typed or job == move.job == Job.CODE
        ]
        return tuple(placeholder(SECRET_OF[job]) for job in jobs[:1]) if move.submits or move.job == Job.CODE else ()

    def did(self, move: Move, deed: Deed) -> None:
        if not self.credentials_sent:
            self.before.append(deed.before)
        if move.job in SECRET_OF and move.control:
            self.typed[move.job] = move.control
            self._code = deed if move.job == Job.CODE else self._code
        elif move.submits:
            self._mark_submitted(deed)
        elif move.control:
            self._used.add(move.control.ref)

    def form_is_back(self, page: Page) -> bool:
        return self.submit is not None and (
            login.form_remains(page, self.submit) or bool(self.find(Job.PASSWORD, page))
        )

    def still_asking(self, page: Page) -> bool:
        """The form that was last submitted is there, with nothing further to fill in."""
        assert self.submit
        if Job.CODE in self._submitted:
            return bool(forms.code_boxes(page))
        if Job.PASSWORD in self._submitted:
            return login.form_remains(page, self.submit) and not self.wants_code(page)
        asked = {box.name for box in self.submit.before.controls if box.editable and box.value}
        return not self.find(Job.PASSWORD, page) and any(box.editable and box.name in asked for box in page.controls)

    def wants_code(self, page: Page) -> bool:
        return "totp" in self.has and bool(self.sent) and Job.CODE not in self.sent and bool(self.find(Job.CODE, page))

    def _mark_submitted(self, deed: Deed) -> None:
        self.submit, self._submitted, self.typed = deed, set(self.typed), {}
        self.sent |= self._submitted

    def notice_self_submit(self, page: Page) -> None:
        """Many forms send a code as its last digit goes in."""
        if self._code and Job.CODE in self.typed:
            sent = any(one.top or attribution.carries(one, self._code) for one in self.work.requests_since(self._code))
            if sent or (page.settled and not page.control(self.typed[Job.CODE].ref)):
                self._mark_submitted(self._code)

    def forgive_lost_submit(self, page: Page) -> None:
        """A form that comes alive late wipes itself and swallows the click. Nothing was sent to be refused."""
        if not self.submit:
            return
        filled = [box for box in self.submit.before.controls if box.editable and box.value]
        wiped = all(any(one.name == box.name and not one.value for one in page.controls) for box in filled)
        silent = not attribution.delivered([one for one in self.attempt.tab.requests if one.started >= self.submit.at])
        if (
            wiped
            and silent
            and page.quiet > 1
            and not self._second_go
            and not page.blocks_new_since(self.submit.before)
        ):
            self.sent -= self._submitted
            self.submit, self._second_go = None, True

    def find(self, job: Job, page: Page, anchor: Control | None = None) -> Found | None:
        if job in SECRET_OF and SECRET_OF[job] not in self.has:
            return None
        return self.ladder.find(Want(job, anchor=anchor, exclude=frozenset(self._used)), page)

    def _lacks_username(self, page: Page, password: Found) -> bool:
        boxes = [box for box in forms.companions(page, password.control) if box.editable and not box.is_password]
        return "username" in self.has and Job.USERNAME not in self.sent and any(not box.value for box in boxes)

    def _holds(self, found: Found, secret: str) -> bool:
        if found.want.job == Job.CODE:
            return bool(found.control.value) and Job.CODE in self.typed
        return found.want.job in self.typed and holds(found.control, self.attempt.vault.reveal(secret))

    def _submit_move(self, page: Page, box: Control) -> Move | None:
        if button := self.find(Job.SUBMIT, page, box):
            return Move("click", button, submits=True, guess=Job.CODE in self.typed)
        return None if forms.main_buttons(page, box) else Move("press_key", text="Enter", submits=True, guess=True)

    def _entry(self, page: Page) -> Move | None:
        found = self.find(Job.ENTRY, page) if len(self._used) < _MAX_ENTRIES and not self.sent else None
        return Move("click", found, guess=found.pilot != "replay" or bool(self._used)) if found else None

    def _extra(self, page: Page) -> Move | None:
        found = self.find(Job.EXTRA, page)
        return Move(found.learned.tool, found, found.learned.text) if found and found.learned else None

    def _decline(self, page: Page) -> Move | None:
        """Offers such as "Stay signed in?" stand between the form and the site."""
        if len(page.controls) >= 10 or not _OFFER.search(page.text):
            return None
        for control in eligible(Want(Job.EXTRA, exclude=frozenset(self._used)), page):
            if said(control) == {"decline"} and not control.editable and len(control.name) <= 20:
                return Move("click", Found(Want(Job.DISMISS), control, "builtin"))
        return None
