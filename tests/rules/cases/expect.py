from monitor.engine.rules import Observation
from monitor.engine.step import Expectation
from monitor.steps import expect
from tests.rules.cases import Case
from tests.rules.recorded import click, control, look, text

SAVE = control("Save")
AGREED, DISAGREED = (
    expect.Judged(page=look(text("Total: 12")), text="The total is shown", opinion=(holds, "It says 12."))
    for holds in (True, False)
)


def expecting_saved(shown):
    actions = [click(SAVE, look(SAVE))]
    return Observation(page=look(text(shown)), interactions=actions, expectation=Expectation(text=("saved",)))


def polled_until(shown):
    waiting = Expectation(no_text=("Processing",))
    return Observation(page=look(shown), interactions=[click(SAVE, look(SAVE))], expectation=waiting)


CASES = [
    Case(
        expect.gave_way_to_trouble,
        fires=polled_until(text("The disk is full", alarming=True)),
        quiet=polled_until(text("No errors were found")),
    ),
    Case(expect.expect_unmet, fires=expecting_saved("It could not be saved"), quiet=expecting_saved("It is SAVED")),
    Case(expect.nothing_to_judge, fires=Observation(page=look()), quiet=Observation(page=look(SAVE))),
    Case(expect.judged_false, fires=DISAGREED, quiet=AGREED),
    Case(expect.judged_true, fires=AGREED, quiet=DISAGREED),
]
