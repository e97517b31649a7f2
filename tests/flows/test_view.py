"""The page as the model is shown it."""

import re

import pytest

from tests.support.bench import USERNAME, outcome
from tests.support.model_server import ERROR, call
from tests.support.pages import page

TICK = "<svg xmlns='http://www.w3.org/2000/svg' width='16' height='16'><path d='M0 8 6 16 16 0'/></svg>"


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


def test_pictures_are_shown_by_their_names_and_in_cells_by_their_markup(view, site):
    site.routes["/yes.svg"] = lambda request: request.answer(200, TICK, {"Content-Type": "image/svg+xml"})
    icon = TICK.replace("<svg", "<svg class=icon-cross")
    cells = ["<img src=/yes.svg alt=True>", icon, f"<span title=Locked>{icon}</span>", "<img src=/gone.png alt=False>"]
    rows = "".join(f"<tr><td>Ann<td>{cell}" for cell in cells)
    assert view(f"<img src=/yes.svg alt=Logo><img src=/yes.svg alt=''><table>{rows}</table>") == [
        'image "Logo"',
        'row "Ann" | image "True"',
        'row "Ann" | image markup="icon-cross"',
        'row "Ann" | image "Locked"',
        'row "Ann" | image "False" (not loaded)',
    ]


def test_a_pictures_name_is_not_text_for_an_expect(bench):
    body = f"<h1>Order</h1>{TICK.replace('<svg', '<svg aria-label=Paid')}"
    assert outcome(bench.run("expect: Paid", page(body), step_timeout="1s")) == "expectation_failed"


def test_controls_say_whether_they_are_collapsed_or_read_only(view):
    body = """<button aria-expanded=false>More</button><button aria-expanded=true>Help</button>
        <details><summary>Tax</summary>None</details><input aria-label=Day readonly value=Monday>"""
    assert view(body) == [
        '[e] button "More" (collapsed)',
        '[e] button "Help" (expanded)',
        '[e] button "Tax" (collapsed)',
        '[e] textbox "Day" (read-only) value="Monday"',
    ]


def replies(bench, model, body, *calls):
    """What the model is told of each of its calls in a `do` step, without the page that follows."""
    model.answers = [*calls, ERROR]
    bench.run("- do: Look around\n- expect: Never", page(body))
    told = [one["content"] for one in model.requests[-1]["messages"] if one["role"] == "tool"]
    return [re.sub(r"\[e\d+\]", "[e]", text.partition("\n\nPage ")[0]) for text in told]


def test_find_has_parts_of_words_and_hidden_text_but_no_secrets(bench, model):
    body = f"""<button aria-expanded=false aria-controls=menu>More</button><p>Two invoices are due</p>
        <ul id=menu hidden><li><a href=/i>All <b>invoices</b></a><li>Invoiced to {USERNAME}</ul>
        <details><summary>Tax</summary>Invoice rules</details><button>Reinvoice</button><script>"invoice"</script>"""
    found, secret = replies(bench, model, body, call("find", text="invoic"), call("find", text=USERNAME[:7]))
    assert found.splitlines() == [
        '[e] button "Reinvoice" near "Two invoices are due"',
        'hidden link "All invoices" behind [e] button "More"',
        'hidden text "Invoiced to {{ username }}" behind [e] button "More"',
        'hidden text "Invoice rules" behind [e] button "Tax"',
        'text "Two invoices are due"',
    ]
    assert secret == "Nothing on this page matches, shown or hidden."


def test_the_model_is_told_what_its_action_did_to_controls(bench, model):
    body = """<input aria-label=Name><button onclick="$('input').value = 'Ada'">Suggest</button>
        <label><input type=checkbox> Daily</label><input aria-label=Age oninput="value = ''"><button>Idle</button>"""
    clicks = [call("click", name) for name in ('button "Suggest"', 'checkbox "Daily"', 'button "Idle"')]
    assert replies(bench, model, body, *clicks, call("type_text", 'textbox "Age"', text="old")) == [
        'Clicked button "Suggest". The textbox "Name" now holds "Ada".',
        'Clicked checkbox "Daily". The checkbox "Daily" is now checked.',
        'Clicked button "Idle". Nothing on the page has changed.',
        'Typed "old" into textbox "Age". The textbox "Age" is empty.',
    ]


def test_a_long_table_keeps_to_the_limit(view):
    lines = view("<table>" + "".join(f"<tr><td>Name {n}<td><button>Edit</button>" for n in range(400)) + "</table>")
    assert len("\n".join(lines).encode()) < 9000
    assert (lines[0], "more not shown" in lines[-1]) == ('row "Name 0" | [e]', True)
