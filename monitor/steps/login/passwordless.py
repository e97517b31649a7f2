"""A sign-in that has a passkey, or a link or code by mail, instead of a password or after one."""

import re
from dataclasses import replace

from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.placeholders import placeholder
from monitor.domain.script import Purpose
from monitor.domain.traffic import Interaction
from monitor.engine import account_signs, attribution
from monitor.engine.plan import ToolCall
from monitor.engine.step_run import StepRun
from monitor.net.mailbox import Inbox
from monitor.pilots import forms
from monitor.pilots.builtin import through_another
from monitor.pilots.eligible import eligible
from monitor.pilots.meaning import DESTRUCTIVE, GOES_ON, said
from monitor.pilots.selector import Selector
from monitor.steps.login.plan import SignInForm

_OTHER_JOBS = DESTRUCTIVE | {"add", "sign_up", "subscribe", "retry", "decline", "cancel", "help", "edit", "save"}
_SENDS_A_CODE = re.compile(r"(?i)\b(send|e-?mail|get)\b.{0,20}\bcode\b")
_AGAIN = re.compile(r"(?i)\b(again|another|instead)\b")
_USES = re.compile(r"(?i)\buse\b")
_LONGEST_NAME = 60  # characters


class Passwordless(SignInForm):
    """The buttons for these methods are found by sight on every run, and are no part of the script."""

    def __init__(self, step_run: StepRun, hint: str | None, inbox: Inbox | None) -> None:
        super().__init__(step_run, hint)
        self._inbox, self._authenticator = inbox, self.attempt.tab.authenticator
        by_mail = [account_signs.EMAILED_CODE, account_signs.EMAILED_LINK] if inbox else []
        self.methods = frozenset([account_signs.PASSKEY, *by_mail] if self._authenticator else by_mail)
        methods = " or ".join(sorted(self.methods))
        self.brief = f"{self.brief} The monitor itself answers for {methods}: only ask for it."
        self.got_mail = False
        self._pressed: list[Interaction] = []  # the buttons of a method
        self._has_authenticated = self._link_is_due = self._reloaded = False

    @property
    def credentials_sent(self) -> bool:
        return self._has_authenticated or bool(self.sent & {Purpose.PASSWORD, Purpose.CODE})

    def awaiting(self, page: Page) -> bool:
        has_more_to_do = self._link_is_due or self._method_button(page) or self._button_after_link(page)
        return not has_more_to_do and super().awaiting(page)

    def next_call(self, page: Page) -> ToolCall | None:
        if self._link_is_due:
            return ToolCall("open_link", submits=True)
        if button := self._button_after_link(page):
            return ToolCall("click", button.ref, job=Purpose.SUBMIT, submits=True, guess=True)
        if button := self._method_button(page):
            if (box := self._name_box(page, button)) and Purpose.USERNAME not in self.typed:
                return ToolCall("type_text", box.ref, placeholder("username"), job=Purpose.USERNAME)
            return ToolCall("click", button.ref, job=Purpose.ENTRY, guess=self.credentials_sent)
        if self._is_offered_in_a_box(page):  # which the page asked for before the passkey was there
            return ToolCall("reload")
        return super().next_call(page)

    def carried(self, call: ToolCall) -> tuple[str, ...]:
        if call.job == Purpose.ENTRY and Purpose.USERNAME in self.typed:
            return (placeholder("username"),)
        return super().carried(call)

    def about_to(self, call: ToolCall) -> None:
        may_ask_for_mail = call.submits or call.job == Purpose.ENTRY
        if self._inbox and may_ask_for_mail and not self.got_mail:
            self._inbox.start_from_now()

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        super().did(call, interaction)
        self._reloaded |= call.tool == "reload"
        if call.tool == "open_link":
            self._has_authenticated, self._link_is_due = True, False
        elif call.job == Purpose.ENTRY and not call.pilot:
            self._pressed.append(interaction)

    def notice_self_submit(self, page: Page) -> None:
        super().notice_self_submit(page)
        pressed = self._pressed[-1] if self._pressed else None
        if self._authenticator and self._authenticator.used_at and not self._has_authenticated:
            # As an action of its own, so that what the page does with the signature is judged as a password's would be.
            last = self.attempt.interactions[-1]
            signed = replace(
                last, tool="passkey", at=self._authenticator.used_at, submits=True, carried=(), job=Purpose.NONE
            )
            if signed.at > last.at:
                self.attempt.interactions.append(signed)
            self._has_authenticated = True
            self.mark_submitted(signed)
        elif pressed and self._has_sent_the_address(pressed):
            self.mark_submitted(pressed)

    def _has_sent_the_address(self, pressed: Interaction) -> bool:
        """Whether a button for mail sent the form. It may only have shown another."""
        is_latest = Purpose.USERNAME in self.typed and self.attempt.interactions[-1] is pressed
        sent = self.step_run.requests_since(pressed) if is_latest and self._inbox else []
        return any(attribution.carries(request, pressed) for request in sent)

    def wants_code(self, page: Page) -> bool:
        awaits_mail = self._inbox is not None and not self.got_mail
        is_mailed_code = awaits_mail and account_signs.other_method(page) == account_signs.EMAILED_CODE
        return not is_mailed_code and super().wants_code(page)

    def is_unfinished(self, page: Page) -> bool:
        return bool(self._method_button(page) or self._button_after_link(page))

    def could_be_mailed(self, page: Page) -> bool:
        """Whether the site has taken what was sent, and asks for nothing that we have."""
        awaits_mail = self._inbox and not self.got_mail
        if not awaits_mail or not self.submit or self.typed or self.next_call(page):
            return False
        return self.step_run.answered(self.submit) and attribution.delivered(self.step_run.requests_since(self.submit))

    def expects_mail(self, page: Page) -> bool:
        says_so = account_signs.other_method(page) in (account_signs.EMAILED_CODE, account_signs.EMAILED_LINK)
        return says_so or bool(forms.code_boxes(page)) or not self.credentials_sent

    def take_code(self, code: str) -> None:
        self.attempt.vault.keep("totp", code)
        self.secrets, self.got_mail = self.secrets | {"totp"}, True

    def take_link(self, url: str) -> None:
        self.attempt.mailed_link, self._link_is_due, self.got_mail = url, True, True

    def _method_button(self, page: Page) -> Control | None:
        if self._has_authenticated or self.got_mail or forms.code_boxes(page):
            return None
        if self.credentials_sent and (not account_signs.is_bare(page) or self.form_is_back(page)):
            return None
        pressed = {(press.control.name, press.before.url) for press in self._pressed if press.control}
        buttons = [control for control in page.controls if control.role in PRESS_ROLES]
        buttons = [button for button in buttons if (button.name, page.url) not in pressed]
        buttons = [button for button in buttons if self._is_method_button(button, page)]
        return max(buttons, key=lambda button: (bool(said(button) & GOES_ON), not button.href), default=None)

    def _is_method_button(self, control: Control, page: Page) -> bool:
        if len(control.name) > _LONGEST_NAME or "?" in control.name or said(control) & _OTHER_JOBS or control.covered:
            return False
        if self._authenticator and account_signs.names_method(control, account_signs.PASSKEY):
            # After a password, a site may be offering to make one.
            return not self.credentials_sent or bool("sign_in" in said(control) or _USES.search(control.name))
        has_password = "password" in self.secrets and not self.credentials_sent and self.find(Purpose.PASSWORD, page)
        was_asked = self.submit is not None and (_AGAIN.search(control.name) or _asks_for_mail(self.submit.control))
        return bool(self._inbox and _asks_for_mail(control) and not has_password and not was_asked)

    def _name_box(self, page: Page, button: Control) -> Control | None:
        boxes = [box for box in page.controls if box.editable and not (box.is_password or box.multiline)]
        boxes = [box for box in boxes if not box.disabled and not (box.read_only and box.value)]
        asking = [box for box in boxes if _asks_for_name(box) and button in forms.form_controls(page, box)]
        return asking[0] if asking and "username" in self.secrets and Purpose.USERNAME not in self.sent else None

    def _button_after_link(self, page: Page) -> Control | None:
        """Returns the button that many links lead to, so that a mail scanner which opens them uses nothing up."""
        if not self.submit or self.submit.tool != "open_link" or page.url == self.submit.before.url:
            return None
        has_fields = any(control.editable for control in page.controls)
        if not account_signs.is_bare(page) or account_signs.offers_sign_out(page, self.before) or has_fields:
            return None
        controls = eligible(Selector(Purpose.EXTRA), page)
        buttons = [control for control in controls if forms.is_button(control) and said(control) & GOES_ON]
        return buttons[0] if len(buttons) == 1 and not through_another(buttons[0]) else None

    def _is_offered_in_a_box(self, page: Page) -> bool:
        is_first_sight = self._authenticator is not None and not (self._reloaded or self.submit or self._pressed)
        return is_first_sight and any("webauthn" in box.autocomplete for box in page.controls)


def _asks_for_mail(button: Control | None) -> bool:
    if not button or "password" in said(button):
        return False
    return account_signs.names_method(button, account_signs.EMAILED_LINK) or bool(_SENDS_A_CODE.search(button.name))


def _asks_for_name(box: Control) -> bool:
    return box.type == "email" or "username" in box.autocomplete or bool(said(box) & forms.WHO)
