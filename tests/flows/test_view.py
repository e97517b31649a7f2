"""The page as the model is shown it."""

import re

import pytest

from tests.support.bench import outcome
from tests.support.pages import page


@pytest.fixture
def view(bench, model):
    """The lines that a `judge` step sends, with every reference as `[e]`."""

    def lines(body):
        assert outcome(bench.run("judge: It is fine", page(body))) == "healthy"
        sent = model.requests[-1]["messages"][-1]["content"]
        return re.sub(r"\[e\d+\]", "[e]", sent[sent.index("Page ") :]).splitlines()[1:]

    return lines


def test_text_is_left_out_only_where_a_control_already_says_it(view):
    body = (
        "<p>Paid</p><div><button>Paid</button></div><label for=a>City</label><input id=a><p><a href=/c>Oslo</a><p>Oslo"
    )
    assert view(body) == [
        'text "Paid"',
        '[e] button "Paid"',
        '[e] textbox "City"',
        '[e] link "Oslo" to="/c"',
        'text "Oslo"',
    ]


def test_red_text_is_not_called_an_error(view):
    body = "<h2 class=danger>Danger zone</h2><p style='color: #c00'>$12</p><p role=alert style='color: red'>Card refused</p>"
    assert view(body) == ['heading "Danger zone"', 'text "$12" (red)', 'text "Card refused" (red, announced)']


@pytest.mark.parametrize(
    "body",
    [
        "<h1>Shop</h1><h2>Tea</h2><p>Green</p>EDIT<h2>Rice</h2><p>Brown</p>EDIT",
        "<div><p>New</p><h3>Tea</h3><div><i>In stock</i> EDIT</div></div><div><p>New</p><h3>Rice</h3><div><i>In stock</i> EDIT</div></div>",
        "<ul><li><div><a href=/t>Tea</a></div><div>Dry</div>EDIT<li><div><a href=/r>Rice</a></div><div>Dry</div>EDIT</ul>",
        "<h1>Shop</h1><div>EDIT Tea<br>EDIT Rice</div>",
    ],
    ids=["sections", "cards", "linked titles", "text after"],
)
@pytest.mark.slow_except("sections")
def test_near_names_a_controls_own_record(view, body):
    lines = view(body.replace("EDIT", "<button>Edit</button>"))
    assert [line for line in lines if "button" in line] == [
        f'[e] button "Edit" near "{one}"' for one in ("Tea", "Rice")
    ]


def test_twins_with_no_words_of_their_own_are_counted(view):
    lines = view("<ul><li>Tea <button>Edit</button><li><button>Edit</button><li><button>Edit</button></ul>")
    assert lines[1:] == ['[e] button "Edit" near "Tea"', '[e] button "Edit" nth=2', '[e] button "Edit" nth=3']


def test_a_link_shows_its_query_without_tokens(view):
    lines = view(
        "<p><a href='/list?page=2&token=abcdefgh12'>Older</a><p><a href='/in?s=9f8e7d6c5b4a39281706f5e4#top'>Back</a>"
    )
    assert lines == ['[e] link "Older" to="/list?page=2&token=…"', '[e] link "Back" to="/in?s=…#top"']


def test_required_boxes_are_marked(view):
    lines = view(
        "<input aria-label=A required><input aria-label=B aria-required=true aria-invalid=true><input aria-label=C>"
    )
    assert lines == ['[e] textbox "A" (required)', '[e] textbox "B" (required, invalid)', '[e] textbox "C"']


@pytest.mark.parametrize("is_table", [True, False], ids=["table", "grid"])
def test_a_row_is_shown_as_a_row(view, is_table):
    edit = "<button>Edit</button>"
    rows = [("Name", "Role", "Actions"), ("Ann", "", edit), ("Bo", "Admin", edit)]
    row, cell = (
        ("<tr>{}", "<td>{}")
        if is_table
        else ("<div role=row style='display: flex'>{}</div>", "<span role=gridcell>{}</span>")
    )
    body = "".join(row.format("".join(map(cell.format, cells))) for cells in rows)
    assert view(f"<table>{body}</table>" if is_table else body) == [
        'row "Name" | "Role" | "Actions"',
        'row "Ann" | | [e]',
        '[e] button "Edit" near "Ann"',
        'row "Bo" | "Admin" | [e]',
        '[e] button "Edit" near "Bo"',
    ]


def test_a_table_that_lays_out_the_page_is_no_row(view):
    assert view("<table><tr><td><h1>News</h1><p>One<td><p>Two</table>") == [
        'heading "News"',
        'text "One"',
        'text "Two"',
    ]


def test_a_long_table_keeps_to_the_limit(view):
    lines = view("<table>" + "".join(f"<tr><td>Name {n}<td><button>Edit</button>" for n in range(400)) + "</table>")
    assert len("\n".join(lines).encode()) < 9000
    assert (lines[0], "more not shown" in lines[-1]) == ('row "Name 0" | [e]', True)
