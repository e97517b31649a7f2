from dataclasses import replace

from monitor.domain.page import Box, Refusal
from monitor.engine.refusal import form_refused
from monitor.engine.rules import Observation
from monitor.engine.step import Expectation
from monitor.steps import controls
from tests.rules.cases import Case
from tests.rules.recorded import SIGN_IN_FORM, SIGN_IN_PAGE, click, control, look, request, text

SAVE, PHOTO, TERMS = control("Save"), control("Photo", "file"), control("Terms", "checkbox")
PHONE = control("Phone", "textbox", editable=True)
SIZE = control("Size", "combobox", tag="select", value="Small", box=Box(0, 0, 100, 20))


def used(target, *after, given="", **more):
    action = click(target, look(target), text=given)
    return Observation(page=look(*after), interactions=[action], text=given, **more)


def signed_out_by(button):
    return used(button, *SIGN_IN_PAGE.controls, sign_in_form=SIGN_IN_FORM)


def refused(expected):
    message = "Please fill out this field."
    refusal = Refusal(node=PHONE.node, at=1, message=message, raw_message=message, was_submitting=True)
    seen = used(SAVE, SAVE, PHONE, expectation=Expectation(text=(expected,)))
    return replace(seen, page=replace(seen.page, refusals=(refusal,)))


CASES = [
    Case(form_refused, fires=refused("Saved"), quiet=refused("Please fill out this field")),
    Case(controls.click_signed_out, fires=signed_out_by(SAVE), quiet=signed_out_by(control("Sign out"))),
    Case(
        controls.no_reaction,
        fires=used(SAVE, SAVE, traffic=[request("POST /api/telemetry")]),
        quiet=used(SAVE, SAVE, traffic=[request("POST /api/notes")]),
    ),
    Case(
        controls.new_error_on_page,
        fires=used(SAVE, SAVE, text("Something went wrong", announced=True)),
        quiet=used(SAVE, SAVE, text("Saved", announced=True)),
    ),
    Case(
        controls.text_not_kept,
        fires=used(PHONE, replace(PHONE, raw_value="555"), given="5550100"),
        quiet=used(PHONE, replace(PHONE, raw_value="+1 555-0100"), given="5550100"),
    ),
    Case(
        controls.choice_not_shown,
        fires=used(SIZE, SIZE, text("Large"), given="Large"),
        quiet=used(SIZE, replace(SIZE, value="Large (42)"), given="Large"),
    ),
    Case(
        controls.not_ticked,
        fires=used(TERMS, text("Terms of service")),
        quiet=used(TERMS, text("Thank you"), own=[request("POST /api/consent")]),
    ),
    Case(
        controls.control_holds_value,
        fires=used(TERMS, replace(TERMS, checked=True)),
        quiet=used(TERMS, text("Thank you"), own=[request("POST /api/consent")]),
    ),
    Case(
        controls.still_ticked,
        fires=used(replace(TERMS, checked=True), replace(TERMS, checked=True)),
        quiet=used(replace(TERMS, checked=True), TERMS),
    ),
    Case(controls.file_not_taken, fires=used(PHOTO, PHOTO), quiet=used(PHOTO, PHOTO, text("cat.png"))),
]
