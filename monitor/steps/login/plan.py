"""Filling in a sign-in form: how far it has got, and what comes next."""

import re
from dataclasses import replace

from monitor.domain.page import TICK_ROLES, Control, Page
from monitor.domain.placeholders import names_in, placeholder
from monitor.domain.script import Purpose
from monitor.domain.session import KnownForm
from monitor.domain.text import has_text, quoted
from monitor.domain.traffic import Interaction
from monitor.domain.vault import LOGIN_SECRETS
from monitor.domain.verdict import Finding
from monitor.engine import account_signs, attribution, reaction, triage
from monitor.engine.plan import Obstacle, Plan, Refused, Scope, ToolCall, as_dismissal, not_found
from monitor.engine.step_run import StepRun
from monitor.pilots import builtin, forms
from monitor.pilots.builtin import asks_something_else, through_another
from monitor.pilots.eligible import eligible
from monitor.pilots.meaning import GOES_ON, said
from monitor.pilots.selector import Found, Selector
from monitor.steps.login import rules

_SECRET_OF = {Purpose.USERNAME: "username", Purpose.PASSWORD: "password", Purpose.CODE: "totp"}
_JOB_OF = {name: job for job, name in _SECRET_OF.items()}
_MAX_ENTRIES = 3
_SET_THE_URL = "If the form is on another page, set the profile's `url` to the sign-in page."
_OFFER = re.compile(
    r"(stay|keep me) (signed|logged) in|passkey|(trust|remember) this|two.factor|recovery", re.IGNORECASE
)
_OFFER_CONTROLS = 10  # a page that is only an offer has fewer
_LONGEST_DECLINE = 20  # characters


class SignInForm(Plan):
    methods = frozenset[str]()  # the other ways of signing in that it has

    def __init__(self, step_run: StepRun, hint: str | None) -> None:
        super().__init__(step_run)
        self.secrets = self.attempt.vault.names & LOGIN_SECRETS  # the names of those that it can type
        self.scope = Scope(LOGIN_SECRETS, hint or "")
        names = ", ".join(placeholder(name) for name in _SECRET_OF.values() if name in self.secrets)
        self.brief = (
            f"Sign in. Find the sign-in form, type each of these where it is asked for: {names}"
            f"{' (the one-time code)' if 'totp' in self.secrets else ''}, and press the form's button. "
            "The task ends by itself once you are signed in." + (f" Hint: {hint}" if hint else "")
        )
        self.typed: dict[Purpose, Control] = {}  # since the last submit
        self.sent: set[Purpose] = set()
        self.submit: Interaction | None = None
        self.first_form: KnownForm | None = None
        self.only_looks = not self.has_credentials
        self._submitted: set[Purpose] = set()  # by that last submit
        self._code: Interaction | None = None
        self._used: set[str] = set()
        self._username_box: Control | None = None
        self.before: list[Page] = []  # the pages seen while signed out
        self._has_resubmitted = False

    @property
    def has_credentials(self) -> bool:
        return self.attempt.site.account_name is not None

    @property
    def credentials_sent(self) -> bool:
        return bool(self.sent & {Purpose.PASSWORD, Purpose.CODE}) or (bool(self.sent) and self.secrets == {"username"})

    @property
    def finished(self) -> bool:
        return self.credentials_sent

    def awaiting(self, page: Page) -> bool:
        if self.only_looks or triage.bot_check(page):
            return True
        if not self.submit or self.typed:
            return False
        # A dead button, or a slow answer, is no reason to press anything else.
        waited = self.step_run.clock.calm(page, 2, about="interstitial", holds=self.credentials_sent and not page.signs)
        moved_on = self.step_run.answered(self.submit) and not self.still_asking(page)
        if self.credentials_sent and not self.wants_code(page):
            return not (moved_on and waited) or self.form_is_back(page)
        return not moved_on

    def next_call(self, page: Page) -> ToolCall | None:
        if self.credentials_sent and not self.typed and not self.wants_code(page):
            return self._extra(page) or self._decline(page)
        password = self.find(Purpose.PASSWORD, page) if not self.credentials_sent else None
        anchor = password.control if password else None
        user = self.find(Purpose.USERNAME, page, anchor) if not self.credentials_sent else None
        if Purpose.USERNAME in self.sent and not (user and password and self._asks_name_again(user.control)):
            user = None
        if password and not user and self._lacks_username(page, password):
            return None
        code = self.find(Purpose.CODE, page) if self.wants_code(page) or (password and forms.code_boxes(page)) else None
        for found in filter(None, (user, password, code)):
            secret = placeholder(_SECRET_OF[found.selector.job])
            if not self._holds(found, secret):
                return ToolCall.on(found, "type_text", secret)
        if last := password or code or user:
            return self._extra(page) or self._submit_call(page, last.control)
        return self._extra(page) or self._entry(page)

    def seeks_sign_in(self, page: Page) -> bool:
        has_form = any(control.is_password for control in page.controls) or self.shows_form(page)
        return not (self.typed or self.sent or has_form)

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        control = page.control(call.ref)
        if call.tool == "type_text" and control:
            return self._purpose_of_typing(call, control, page)
        anchor = next((box for typed in self.typed.values() if (box := page.control(typed.ref))), None)
        buttons, submit = forms.main_buttons(page, anchor) if anchor else [], Selector(Purpose.SUBMIT, anchor=anchor)
        if call.is_enter:
            if not anchor or buttons:
                raise Refused("fill in the form and press its button")
            return replace(call, submits=True)
        could_submit = call.tool == "click" and control in eligible(submit, page)
        if control and could_submit and (control in buttons or said(control) & GOES_ON):
            return call.serving(submit, submits=True)
        if dismissal := as_dismissal(call, self.step_run, obstacle):
            return dismissal
        if not control:
            return call if call.tool == "navigate" else super().purpose_of(call, page, obstacle)
        if control.submits and any(box.is_password and box.form == control.form for box in page.controls):
            raise Refused("fill in the sign-in form before pressing its button")
        fills_in = call.tool == "select_option" or control.role in TICK_ROLES or control.editable
        return call.serving(Selector(Purpose.EXTRA if fills_in or self.typed or self.sent else Purpose.ENTRY))

    def stuck(self, page: Page) -> Finding:
        if self.submit:
            return super().stuck(page)
        if not self.has_credentials:
            return rules.not_let_in(page)
        has_form = any(control.is_password for control in page.controls)
        method = None if has_form else account_signs.other_method(page) or self._providers(page)
        if method and method not in self.methods:
            return account_signs.unsupported(method, page)
        if self.typed:
            return not_found("the button that submits the sign-in form", page)
        return not_found("a sign-in form", page, why="" if has_form or triage.looks_broken(page) else _SET_THE_URL)

    def carried(self, call: ToolCall) -> tuple[str, ...]:
        if call.job == Purpose.CODE:
            return (placeholder("totp"),)
        typed = [job for job in (Purpose.CODE, Purpose.PASSWORD, Purpose.USERNAME) if job in self.typed]
        return (placeholder(_SECRET_OF[typed[0]]),) if call.submits and typed else ()

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        if not self.credentials_sent:
            self.before.append(interaction.before)
        if call.job in _SECRET_OF and interaction.control:
            self.typed[call.job] = interaction.control
            self._username_box = interaction.control if call.job == Purpose.USERNAME else self._username_box
            self._code = interaction if call.job == Purpose.CODE else self._code
        elif call.submits:
            self.mark_submitted(interaction)
        elif call.ref and call.job != Purpose.OPEN:
            self._used.add(call.ref)

    def is_unfinished(self, page: Page) -> bool:
        """Whether there is more to do, however signed in the page may look."""
        return False

    def shows_form(self, page: Page) -> bool:
        wants = Selector(Purpose.PASSWORD), Selector(Purpose.USERNAME)
        return any(builtin.locate(selector, eligible(selector, page), page) for selector in wants)

    def form_is_back(self, page: Page) -> bool:
        if not self.submit:
            return False
        return account_signs.form_remains(page, self.submit) or bool(self.find(Purpose.PASSWORD, page))

    def still_asking(self, page: Page) -> bool:
        """Whether the form that was last submitted is there, with nothing further to fill in."""
        assert self.submit
        if Purpose.CODE in self._submitted:
            return bool(forms.code_boxes(page))
        if Purpose.PASSWORD in self._submitted:
            return account_signs.form_remains(page, self.submit) and not self.wants_code(page)
        asked = {box.name for box in self.submit.before.controls if box.editable and box.value}
        asks_again = any(box.editable and box.name in asked for box in page.controls)
        return not self.find(Purpose.PASSWORD, page) and asks_again

    def wants_code(self, page: Page) -> bool:
        may_send_code = "totp" in self.secrets and bool(self.sent) and Purpose.CODE not in self.sent
        return may_send_code and bool(self.find(Purpose.CODE, page))

    def mark_submitted(self, interaction: Interaction) -> None:
        self.submit, self._submitted, self.typed = interaction, set(self.typed), {}
        self.sent |= self._submitted
        # A password or a code that has been sent is not tried again.
        spent = {_SECRET_OF[job] for job in self.sent - {Purpose.USERNAME}}
        self.scope = replace(self.scope, secrets=LOGIN_SECRETS - spent)
        self.first_form = self.first_form or account_signs.known_form(interaction.before, interaction.control)

    def notice_self_submit(self, page: Page) -> None:
        """Notes a form that was sent with no click, as many send a code when its last digit goes in."""
        if self._code and Purpose.CODE in self.typed:
            requests = self.step_run.requests_since(self._code)
            sent = any(request.top or attribution.carries(request, self._code) for request in requests)
            if sent or (page.settled and not page.control(self.typed[Purpose.CODE].ref)):
                self.mark_submitted(self._code)

    def forget_lost_submit(self, page: Page) -> None:
        """Allows one more try if a form came alive late, wiped itself and lost the click, so nothing was sent."""
        if not self.submit:
            return
        filled = [box for box in self.submit.before.controls if box.editable and box.value]
        wiped = all(any(now.name == box.name and not now.value for now in page.controls) for box in filled)
        since = [request for request in self.attempt.tab.requests if request.started >= self.submit.at]
        was_swallowed = wiped and not attribution.delivered(since) and page.quiet > 1
        if was_swallowed and not self._has_resubmitted and not page.blocks_new_since(self.submit.before):
            self.sent -= self._submitted
            self.submit, self._has_resubmitted = None, True
            self.scope = replace(self.scope, secrets=self.scope.secrets | {_SECRET_OF[job] for job in self._submitted})

    def find(self, job: Purpose, page: Page, anchor: Control | None = None) -> Found | None:
        if job in _SECRET_OF and _SECRET_OF[job] not in self.secrets:
            return None
        taken = {box.ref for box in page.controls if job == Purpose.CODE and self._took_the_username(box)}
        return self.ladder.find(Selector(job, anchor=anchor, exclude=frozenset(self._used | taken)), page)

    def _took_the_username(self, box: Control) -> bool:
        """Whether the username went into this box, which may be called a code, as in "Staff code"."""
        known = self._username_box
        return known is not None and bool(box.name) and (box.name, box.field_name) == (known.name, known.field_name)

    def _asks_name_again(self, box: Control) -> bool:
        is_for_a_name = self._took_the_username(box) or not asks_something_else(box)
        return is_for_a_name and not box.disabled and not box.value

    def _purpose_of_typing(self, call: ToolCall, box: Control, page: Page) -> ToolCall:
        named = names_in(call.text)
        if len(named) != 1 or not named <= LOGIN_SECRETS:
            if not has_text(self.scope.words, call.text):
                raise Refused("type only the placeholders that the task gives")
            return call.serving(Selector(Purpose.EXTRA))
        (name,) = named
        if name not in self.secrets or forms.has_other_purpose(page, box):
            raise Refused(f"{placeholder(name)} does not belong in that box")
        partner = next(
            (other for other in forms.form_controls(page, box) if other.is_password and name == "username"), None
        )
        return replace(call, text=placeholder(name)).serving(Selector(_JOB_OF[name], anchor=partner))

    def _providers(self, page: Page) -> str | None:
        """Describes a choice between several outside providers, which is not the monitor's to make."""
        entries = eligible(Selector(Purpose.ENTRY), page)
        offered = [entry.name for entry in entries if through_another(entry) and said(entry) & GOES_ON]
        if len(set(offered)) < 2 or self._used or account_signs.lone_error(page):
            return None
        return f"an account with another provider ({', '.join(quoted(name, 40) for name in offered[:3])})"

    def _lacks_username(self, page: Page, password: Found) -> bool:
        boxes = [box for box in forms.form_controls(page, password.control) if box.editable and not box.is_password]
        return "username" in self.secrets and Purpose.USERNAME not in self.sent and any(not box.value for box in boxes)

    def _holds(self, found: Found, secret: str) -> bool:
        if found.selector.job == Purpose.CODE:
            return bool(found.control.value) and Purpose.CODE in self.typed
        return found.selector.job in self.typed and reaction.holds(found.control, self.attempt.vault.reveal(secret))

    def _submit_call(self, page: Page, box: Control) -> ToolCall | None:
        if button := self.find(Purpose.SUBMIT, page, box):
            return ToolCall.on(button, "click", submits=True, guess=Purpose.CODE in self.typed)
        return None if forms.main_buttons(page, box) else ToolCall("press_key", text="Enter", submits=True, guess=True)

    def _entry(self, page: Page) -> ToolCall | None:
        found = self.find(Purpose.ENTRY, page) if len(self._used) < _MAX_ENTRIES and not self.sent else None
        return ToolCall.on(found, "click", guess=found.pilot != "replay" or bool(self._used)) if found else None

    def _extra(self, page: Page) -> ToolCall | None:
        found = self.find(Purpose.EXTRA, page)
        return ToolCall.on(found, found.learned.tool, found.learned.text) if found and found.learned else None

    def _decline(self, page: Page) -> ToolCall | None:
        """Turns down an offer, such as "Stay signed in?", that stands between the form and the site."""
        if len(page.controls) >= _OFFER_CONTROLS or not _OFFER.search(page.text):
            return None
        for control in eligible(Selector(Purpose.EXTRA, exclude=frozenset(self._used)), page):
            if said(control) == {"decline"} and not control.editable and len(control.name) <= _LONGEST_DECLINE:
                return ToolCall("click", control.ref, pilot="builtin", job=Purpose.DISMISS)
        return None
