import threading

import pytest

from tests.support.bench import outcome, pilots
from tests.support.pages import page


def button(name, effect=None):
    return f"<button onclick=\"did('{effect or name}')\">{name}</button>"


def rows(*names, without=None):
    return (
        "<table>" + "".join(f"<tr><td>{n}<td>{'' if n == without else button('Open', n)}" for n in names) + "</table>"
    )


@pytest.mark.parametrize(
    ("target", "body", "clicked"),
    [
        ("save", button("Save draft") + button("Save"), "Save"),
        ("Save", button("Don’t save") + button("Save changes"), "Save changes"),
        ("{text: Open, within: Ann}", rows("Ann Lee", "Ann", "Bo"), "Ann"),
        ("{text: Open, nth: 2}", rows("Ann", "Bo", "Cy"), "Bo"),
        (
            "{text: Edit, within: Billing}",
            f"<h2>Profile</h2>{button('Edit', 'p')}<h2>Billing</h2>{button('Edit', 'b')}",
            "b",
        ),
        ("Far away", f"<div style='height: 5000px'></div>{button('Far away')}", "Far away"),
        ("Item 2999", "".join(f"<p>{button(f'Item {n}')}" for n in range(3000)), "Item 2999"),
        ("Plain", "<div style='cursor: pointer' onclick=\"did('div')\">Plain</div>", "div"),
        ("Remove", "<button onclick=\"confirm('Delete it?') && did('confirmed')\">Remove</button>", "confirmed"),
        (
            "Go",
            f"{button('Go')}<div class=sheet><div>News {button('Upgrade')}<button onclick=\"$('.sheet').remove()\">×</button></div></div>",
            "Go",
        ),
    ],
    ids=["exact", "partial", "within", "nth", "section", "scrolled", "huge page", "not a button", "confirm", "overlay"],
)
def test_click_finds_the_one_control(bench, site, target, body, clicked):
    assert (outcome(bench.run(f"click: {target}", page(body), step_timeout="8s")), site.posted("/did")) == (
        "healthy",
        [clicked],
    )


@pytest.mark.parametrize(
    ("target", "body", "cause"),
    [
        ("Open", rows("Ann", "Bo"), "ambiguous_target"),
        ("{text: Open, within: Ann}", rows("Ann", "Bo", without="Ann"), "control_missing"),
        ("Account", button("Delete account"), "control_missing"),
        ("Delete", button("Delete account"), "control_missing"),
        ("Go", "<button>Go</button>", "control_dead"),
        ("Go", "<button disabled onclick=did('go')>Go</button>", "control_dead"),
        ("Go", button("Go") + "<div style='position: fixed; inset: 0'></div>", "control_dead"),
        ("Go", f"{button('Go')}<div class=sheet><div>Delete everything? {button('OK')}</div></div>", "control_dead"),
    ],
    ids=[
        "twins",
        "row without it",
        "destructive",
        "more destructive",
        "dead",
        "disabled",
        "covered",
        "harmful overlay",
    ],
)
def test_click_touches_nothing_else(bench, site, target, body, cause):
    assert (outcome(bench.run(f"click: {target}", page(body), step_timeout="2s")), site.posted("/did")) == (cause, [])


def test_a_covered_box_is_not_filled(bench):
    body = (
        "<span style='position: relative'><input aria-label=Name><i style='position: absolute; inset: -9px'></i></span>"
    )
    assert outcome(bench.run("fill: {Name: Ada}", page(body), step_timeout="2s")) == "control_dead"


def test_a_repeated_click_is_not_taken_for_polling(bench, site):
    statuses = [200, 200, 500]
    site.routes["/did"] = lambda request: request.answer(statuses.pop(0))
    assert outcome(bench.run("- click: Add\n" * 3, page(button("Add")))) == "server_error"


def test_a_form_is_filled_by_its_labels(bench, site):
    form = """<form method=post action=/did><div>Name</div><input name=n value=old><label>Born <input type=date name=d></label>
        <label>Plan <select name=p><option>Free<option>Pro plus<option>Pro</select></label>
        <label><input type=checkbox name=t style='display: none'> I accept the terms</label>
        <label><input type=checkbox name=c checked> Copy me</label><input name=q aria-label=Note></form>
        <script>$('[name=q]').onkeydown = (event) => event.key == 'Enter' && $('form').submit()</script>"""
    steps = """
        - select: {Plan: pro}
        - tick: Terms
        - tick: Copy me
        - fill: {Name: "{{ who }}", Born: 2001-02-03, Note: "a\\tb"}
        - press: Enter
    """
    bench.profile["vars"] = {"who": "{{ password }}"}
    result = bench.run(steps, page(form))
    assert (outcome(result), pilots(result)) == ("healthy", ["builtin"] * 4 + [None])
    assert site.posted("/did") == ["n=%7B%7B+password+%7D%7D&d=2001-02-03&p=Pro&t=on&c=on&q=a+b"]


@pytest.mark.parametrize(
    ("takes", "option", "expected"),
    [(True, "Large", "healthy"), (False, "Large", "control_dead"), (True, "Huge", "control_missing")],
)
def test_an_aria_drop_down_must_confirm_the_choice(bench, takes, option, expected):
    picker = """<span id=l>Model</span> <div id=face role=combobox aria-labelledby=l tabindex=0 onclick='list.hidden = false'>Small</div>
        <ul id=list role=listbox hidden><li role=option>Small<li role=option>Large</ul>"""
    script = f"list.onclick = (event) => {{ list.hidden = true; if ({str(takes).lower()}) face.innerText = event.target.innerText }}"
    assert outcome(bench.run(f"select: {{Model: {option}}}", page(picker, script), step_timeout="2s")) == expected


@pytest.mark.parametrize(
    "control",
    [
        "<label>Attach <input id=file type=file></label>",
        "<button onclick=file.click()>Attach</button><input id=file type=file hidden>",
    ],
    ids=["an input", "a button"],
)
def test_upload(bench, site, control):
    (bench.root / "note.txt").write_text("the contents")
    result = bench.run(
        "upload: {Attach: note.txt}", page(control, "file.onchange = async () => did(await file.files[0].text())")
    )
    assert (outcome(result), site.posted("/did")) == ("healthy", ["the contents"])


@pytest.mark.parametrize(("contents", "expected"), [("a,b", "healthy"), ("", "control_dead")])
def test_a_download_must_not_be_empty(bench, site, contents, expected):
    site.routes["/file"] = lambda request: request.answer(
        200, contents, {"Content-Disposition": "attachment; filename=a.csv"}
    )
    assert outcome(bench.run("download: Invoice", page("<a href=/file>Invoice</a>"))) == expected


def huge_file(site, stated):
    """Returns an event that is set when the browser hangs up."""
    stopped = threading.Event()

    def pour(request):
        request.send_response(200)
        for name, value in ({"Content-Disposition": "attachment; filename=a.csv"} | stated).items():
            request.send_header(name, value)
        request.end_headers()
        request.close_connection = True
        try:
            for _ in range(400):
                request.wfile.write(b"a,b\n" * 250_000)
                site.closing.wait(0.02)
        except OSError:
            stopped.set()

    site.routes["/file"] = pour
    return stopped


@pytest.mark.parametrize(("stated", "target"), [({}, "_self"), ({"Content-Length": 10**10}, "_self"), ({}, "_blank")])
def test_a_download_past_the_limit_is_too_large(bench, site, stated, target):
    huge_file(site, stated)
    result = bench.run("download: Invoice", page(f"<a href=/file target={target}>Invoice</a>"), step_timeout="30s")
    assert outcome(result) == "too_large" and "100 MB" in result.health_description


def test_a_download_past_the_limit_is_stopped_while_the_flow_goes_on(bench, site):
    stopped = huge_file(site, {})
    site.routes["/after"] = lambda request: request.answer(200, "Stopped" if stopped.wait(20) else "Whole")
    steps = "- click: Invoice\n- request: {url: /after, expect: Stopped}"
    link = page("<a href=/file download onclick=\"say('On its way')\">Invoice</a>")
    assert outcome(bench.run(steps, link, step_timeout="30s")) == "healthy"


@pytest.mark.parametrize(
    ("expectation", "met"),
    [
        ("[LATE news, 'total: $12.50']", True),
        ("{matches: 'Total: .\\d+', title: test, url: /, no_text: Error}", True),
        ("Paid", False),
        ("Hidden", False),
        ("Typed", False),
        ("{no_text: Unpaid}", False),
    ],
)
def test_expect_reads_what_is_visible(bench, expectation, met):
    body = "<p>Unpaid</p><p>Total: <b>$12.50</b></p><p hidden>Hidden</p><input value=Typed>"
    result = bench.run(f"expect: {expectation}", page(body, "setTimeout(say, 300, 'Late news')"), step_timeout="2s")
    assert outcome(result) == ("healthy" if met else "expectation_failed")


def test_a_native_alert_is_closed_and_can_be_expected(bench):
    assert (
        outcome(bench.run("- click: Go\n- expect: Saved", page("<button onclick=\"alert('Saved')\">Go</button>")))
        == "healthy"
    )


def test_a_link_into_a_new_tab_is_followed(bench, site):
    site.routes["/next"] = page("Arrived")
    assert outcome(bench.run("- click: Go\n- expect: Arrived", page("<a href=/next target=_blank>Go</a>"))) == "healthy"


@pytest.mark.parametrize(
    ("route", "expected"),
    [(page("Here"), "healthy"), (404, "server_error"), (503, "server_error"), (page(""), "timeout")],
    ids=["page", "404", "503", "blank"],
)
def test_goto(bench, site, route, expected):
    site.routes["/there"] = route
    assert outcome(bench.run("goto: /there", page("Home"))) == expected


def test_thanks_do_not_hide_a_500_and_cleanup_still_runs(bench, site):
    site.routes["/save"] = 500
    body = "<button onclick=\"say('Thanks'); fetch('/save', {method: 'POST'})\">Save</button>" + button("Tidy")
    result = bench.run("- click: Save\n- expect: Thanks", page(body), cleanup=[{"click": "Tidy"}])
    assert (outcome(result), result.failed_step, site.posted("/did")) == ("server_error", "click: Save", ["Tidy"])
    assert [step.verdict for step in result.steps] == ["unhealthy", "skipped", "healthy"]


def test_each_value_is_a_check_of_its_own(bench):
    results = bench.run_all(
        "click: '{{ plan }}'", page(button("Free")), for_each={"plan": ["Free", "Pro"]}, step_timeout="2s"
    )
    assert [(one.check, one.health) for one in results] == [
        ("check/site[plan=Free]", "OK"),
        ("check/site[plan=Pro]", "ERROR"),
    ]


def test_an_ambiguous_label_lists_each_control_as_nth_would_count_it(bench):
    links = "".join(f"<div><p>/</p><p><a href={path}>Issues</a></p></div>" for path in ("/all", "/all", "/ours"))
    result = bench.run("click: Issues", page(f"<h1>Home</h1>{links}"))
    assert '(3) "Issues" near "Home", a link to /ours.' in result.health_description


def test_a_failed_expect_names_the_text_that_nearly_fits(bench):
    body = "".join(f"<p>Line {number}</p>" for number in range(8)) + "<p>Reopen</p>"
    result = bench.run("expect: Reopen issue", page(body), step_timeout="2s")
    assert (outcome(result), result.health_description.endswith('The closest is "Reopen".')) == (
        "expectation_failed",
        True,
    )
