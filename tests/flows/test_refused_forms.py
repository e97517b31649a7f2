"""A form that the browser's own validation refuses to send."""

import pytest

from tests.support.bench import outcome
from tests.support.pages import page

FILL, SAVE, ENTER = {"fill": {"Name": "urgent"}}, {"click": "Save"}, {"press": "Enter"}
NAME, COLOR = "<label>Name <input name=name></label>", "<label>Color <input id=color required></label>"
BUTTON = "<button>Save</button>"
OWN_MESSAGE = "<script>color.oninvalid = (event) => { event.preventDefault(); say('Pick a color') }</script>"


def form(inside, attributes=""):
    return f"""<h1>Labels</h1><form id=f onsubmit="did('saved'); return false" {attributes}>{inside}</form>"""


def button(script):
    return f'<button type=button onclick="{script}">Save</button>'


PLAIN = form(NAME + COLOR + BUTTON)
REFUSED = {
    "a click": (PLAIN, [FILL, SAVE]),
    "Enter": (PLAIN, [FILL, ENTER]),
    "Enter with no button": (form(COLOR), [{"click": "Color"}, ENTER]),
    "by a script": (form(NAME + COLOR + button("f.requestSubmit()")), [SAVE]),
    "from a dialog's footer": (
        f"<dialog open>{form(NAME + COLOR)}{button('f.checkValidity() || f.reportValidity()')}</dialog>",
        [SAVE],
    ),
    "in a shadow root": (f"<div><template shadowrootmode=open>{PLAIN}</template></div>", [SAVE]),
    "in a frame": (f"<iframe height=300 srcdoc='<form>{COLOR}{BUTTON}</form>'></iframe>", [SAVE]),
    "a field with only a caption": (form(f"<div>Color</div><input placeholder=#c320f6 required>{BUTTON}"), [SAVE]),
    "a hidden field": (form(f"<div hidden>{COLOR}</div>{BUTTON}"), [SAVE]),
    "before an expect of success": (PLAIN, [FILL, SAVE, {"expect": "Saved"}]),
    "before an expect of old text": (PLAIN, [FILL, SAVE, {"expect": "Labels"}]),
    "before an expect of no error": (PLAIN, [FILL, SAVE, {"expect": {"no_text": "Error"}}]),
    "before an expect of one of its words": (PLAIN, [FILL, SAVE, {"expect": "field"}]),
}
PASSING = {
    "the browser's message is expected": (PLAIN, [SAVE, {"expect": "Please fill out this field"}]),
    "the page's message is expected": (PLAIN + OWN_MESSAGE, [SAVE, {"expect": "Pick a color"}]),
    "it is put right": (PLAIN + OWN_MESSAGE, [SAVE, {"expect": "Pick a color"}, {"fill": {"Color": "red"}}, SAVE]),
    "checked for styling": (form(COLOR + button("f.className = f.checkValidity(); say('Done')")), [SAVE]),
    "checked on each key": (
        form("<textarea aria-label=Name onkeyup=f.checkValidity()></textarea>" + COLOR),
        [FILL, ENTER],
    ),
    "another form": (
        f"<form id=other>{COLOR}</form>" + form(NAME + "<button onclick=other.reportValidity()>Save</button>"),
        [FILL, SAVE],
    ),
    "a button that skips validation": (form(COLOR + "<button formnovalidate>Save</button>"), [SAVE]),
    "emptied once it is sent": (
        form(COLOR + "<button onclick=\"did('sent'); color.value = ''\">Save</button>"),
        [{"fill": {"Color": "red"}}, SAVE],
    ),
}


@pytest.mark.parametrize(("html", "steps"), REFUSED.values(), ids=REFUSED)
def test_the_press_fails_and_names_the_field_and_the_message(bench, html, steps):
    result = bench.run(steps, page(html))
    assert (outcome(result), result.failed_step in ("click: Save", "press: Enter")) == ("control_dead", True)
    assert 'field "Color" says "Please fill out this field."' in result.health_description


@pytest.mark.parametrize(("html", "steps"), PASSING.values(), ids=PASSING)
def test_a_refusal_that_is_meant_or_a_mere_check_passes(bench, html, steps):
    assert outcome(bench.run(steps, page(html))) == "healthy"


def test_a_message_that_could_quote_part_of_a_secret_is_left_out(bench):
    bench.profile["secrets"] = {"address": "someone@.hidden-host.example"}
    html = form("<label>Mail <input type=email></label>" + BUTTON)
    result = bench.run([{"fill": {"Mail": "{{ address }}"}}, SAVE], page(html))
    assert 'the field "Mail" is not valid' in result.health_description
    assert b"hidden-host" not in bench.stored()
