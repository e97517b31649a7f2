"""`capture`, and the steps that move about: `hover`, `reload` and `back`."""

import pytest

from tests.support.bench import outcome
from tests.support.ocr import needs_ocr, picture_of, read
from tests.support.pages import page

CAPTURE = "- click: Create\n- capture: {number: 'T-(\\d+)'}\n"


def tickets(*made):
    shows = "".join(f"add('<p><a href=/tickets/{number}>T-{number}</a>');" for number in made)
    return page(
        "<p>T-1</p><p>T-2</p><button>Create</button>",
        f"$('button').onclick = async () => {{ await did('create'); await pause(300); {shows} }}",
    )


def test_the_new_value_goes_on_to_later_steps_and_is_no_heal(bench, site):
    for number in (3, 41):
        site.routes[f"/tickets/{number}"] = page(f"<h1>Ticket {number}</h1>")
        cleanup = [{"request": {"url": "/tickets/{{ number }}", "method": "DELETE"}}]
        result = bench.run(
            CAPTURE + "- click: T-{{ number }}\n- expect: Ticket {{ number }}", tickets(number), cleanup=cleanup
        )
        assert (outcome(result), result.healed, result.steps[1].proof) == ("healthy", False, "proved")
        assert (site.hits[-1].method, site.hits[-1].path) == ("DELETE", f"/tickets/{number}")
    assert result.steps[2].pilot == "replay"


@pytest.mark.parametrize(("made", "cause"), [((), "expectation_failed"), ((3, 4), "ambiguous_target")])
def test_it_never_guesses_so_that_a_cleanup_cannot_remove_anothers_record(bench, site, made, cause):
    result = bench.run(CAPTURE, tickets(*made), cleanup=[{"goto": "/tickets/{{ number }}"}, {"click": "Create"}])
    assert (outcome(result), [step.verdict for step in result.steps[2:]]) == (cause, ["skipped"] * 2)


def test_nth_and_a_value_that_stays_text_in_an_address(bench, site):
    site.routes["/find"] = page("Found")
    steps = "- capture: {name: {matches: 'Name: (.*)', nth: 2}}\n- goto: /find?q={{ name }}"
    assert outcome(bench.run(steps, page("<p>Name: Ada</p><p>Name: a&amp;b=c #1</p>"))) == "healthy"
    assert "/find?q=a%26b%3Dc%20%231" in [hit.path for hit in site.hits]


@needs_ocr
def test_a_secret_is_hidden_from_the_moment_that_it_shows(bench, site):
    key = "KEY-PLUMTREE-HARBOUR"
    shown = page(
        "<button>Create</button><label>Key <input></label>",
        f"$('button').onclick = () => add('<h1>Yours is ' + '{key[:6]}' + '{key[6:]}</h1>')",
    )
    steps = "- click: Create\n- capture: {key: {matches: 'KEY-[A-Z-]+', secret: true}}\n- fill: {Key: '{{ key }}'}\n- request: {url: /use, body: '{{ key }}'}\n- click: Gone"
    result = bench.run(steps, shown, step_timeout="2s")
    assert (result.failed_step, site.posted("/use")) == ("click: Gone", [key]) and b"PLUMTREE" not in bench.stored()
    assert "PLUMTREE" not in read([picture_of(bench, result)])[0]


def test_hover_shows_what_hangs_on_a_control_or_on_plain_text(bench, site):
    body = """<style>.tip { display: none } :hover + .tip { display: block }</style>
        <button onclick="did('clicked')">Plans</button><p class=tip>Three plans</p><p><span>Net total</span><b class=tip>Before tax</b></p>"""
    result = bench.run("- hover: Plans\n- expect: Three plans\n- hover: Net total\n- expect: Before tax", page(body))
    assert (outcome(result), site.posted("/did"), result.steps[0].proof) == ("healthy", [], "proved")


def test_reload_shows_what_was_not_kept_and_sends_no_form_again(bench, site):
    assert (
        outcome(
            bench.run(
                "- click: Add\n- expect: Added\n- reload\n- expect: Added",
                page("<button onclick=say('Added')>Add</button>"),
            )
        )
        == "expectation_failed"
    )
    site.routes["/order"] = page("<h1>Your order</h1>")
    assert (
        outcome(
            bench.run(
                "- click: Go\n- reload\n- expect: Your order",
                page("<form method=post action=/order><button>Go</button></form>"),
            )
        )
        == "healthy"
    )
    assert [hit.method for hit in site.hits if hit.path == "/order"] == ["POST", "GET"]


def test_back_and_reload_meet_an_outage(bench, site):
    home = page("<h1>Home</h1><a href=/next>Next</a>")
    site.routes["/next"] = page("<h1>Second</h1>")
    assert outcome(bench.run("- click: Next\n- expect: Second\n- back\n- expect: Home", home)) == "healthy"
    assert outcome(bench.run("back")) == "bad_step"
    for last in ("back", "reload"):
        site.routes["/next"] = lambda request: (
            request.answer(200, page("Second")),
            site.routes.update({"/": 500, "/next": 500}),
        )
        assert outcome(bench.run(f"- click: Next\n- {last}", home)) == "server_error"


def test_a_missing_control_lists_the_nearest_and_the_report_shows_the_page_as_read(bench):
    names = ("Home", "Help", "Bills &lt;b&gt;", "Contact us", "Billings page")
    result = bench.run(
        "click: Billing", page("".join(f"<a href=/{n}>{name}</a> " for n, name in enumerate(names))), step_timeout="1s"
    )
    assert 'The nearest controls: link "Billings page", link "Bills <b>", ' in result.health_description
    assert "link &#34;Bills &lt;b&gt;&#34; to=" in (bench.root / result.evidence_dir / "report.html").read_text()
