from monitor.domain.placeholders import Variable
from monitor.steps import capture
from tests.rules.cases import Case
from tests.rules.recorded import click, control, look, text


def tickets(before, after, has_written=True):
    return capture.Capturing(
        page=look(text(after)),
        interactions=[click(control("Create"), look(text(before)))],
        variable=Variable(name="ticket", matches=r"T-(\d+)"),
        has_written=has_written,
    )


CASES = [
    Case(capture.nothing_to_capture, fires=tickets("Tickets", "T-pending"), quiet=tickets("T-1", "T-1")),
    Case(capture.only_older_values, fires=tickets("T-1", "T-1"), quiet=tickets("T-1", "T-1", has_written=False)),
    Case(capture.several_to_capture, fires=tickets("Tickets", "T-1, T-2"), quiet=tickets("T-1", "T-1, T-2")),
    Case(capture.new_value_appeared, fires=tickets("T-1", "T-1, T-2"), quiet=tickets("T-1", "Saved T-1")),
]
