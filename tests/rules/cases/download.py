from monitor.steps import download
from tests.rules.cases import Case
from tests.rules.recorded import click, control, look

EXPORT = control("Export")
TABLE = b"<html><table><tr><td>12"


def saved(name, start):
    page = look(EXPORT)
    return download.Downloading(page=page, interactions=[click(EXPORT, page)], files=[download.File(name, start)])


CASES = [
    Case(download.no_file, fires=saved("report.csv", b""), quiet=saved("report.csv", None)),
    Case(download.file_is_a_page, fires=saved("report.csv", TABLE), quiet=saved("report.xls", TABLE)),
    Case(download.file_arrived, fires=saved("report.csv", b"a,b"), quiet=saved("report.csv", None)),
]
