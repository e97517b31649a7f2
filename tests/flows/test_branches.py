"""`optional`, `any`, `untick` and `poll`."""

import itertools

import pytest

from monitor.config.project import load_project
from monitor.runner.runner import Runner
from tests.flows.test_steps import button
from tests.support.bench import outcome, pilots
from tests.support.pages import LOGIN_FORM, SIGNED_IN, chat, page, with_login

SKIP_THE_TOUR = """
- click: Skip tour
  optional: true
- click: Save
"""


def verdicts(result):
    return [step.verdict for step in result.steps]


def test_an_optional_step_is_taken_when_its_control_is_there_and_remembered_when_not(bench, site):
    with_tour = page(button("Skip tour") + button("Save"))
    assert outcome(bench.run(SKIP_THE_TOUR, with_tour)) == "healthy"
    skipped = bench.run(SKIP_THE_TOUR, page(button("Save")))
    assert (outcome(skipped), verdicts(skipped)) == ("healthy", ["skipped", "healthy"])
    assert skipped.health_description == "click: Save passed, and 1 step was skipped."
    assert 'Could not find "Skip tour"' in skipped.steps[0].description
    assert pilots(bench.run(SKIP_THE_TOUR, with_tour)) == ["replay", "replay"]
    assert site.posted("/did") == ["Skip tour", "Save", "Save", "Skip tour", "Save"]


def test_nothing_stands_in_for_an_optional_control(bench, site, model):
    steps = "- click: Skip tour\n  optional: true"
    bench.run(steps, page("<button id=b onclick=did('skip')>Skip tour</button>"))
    result = bench.run(steps, page("<button id=b onclick=did('other')>Skip the tour of plans</button>"))
    assert (outcome(result), verdicts(result), result.healed) == ("healthy", ["skipped"], False)
    assert site.posted("/did") == ["skip"] and not result.model.calls


@pytest.mark.parametrize("step", ["click: Close\n  optional: true", "click: {any: [Close, Dismiss]}"])
def test_a_control_that_may_be_absent_is_never_taken_for_one_with_a_longer_name(bench, site, step):
    bench.run(f"- {step}", page(button("Close issue")))
    assert not site.posted("/did")


def test_an_optional_control_may_come_a_moment_late(bench, site):
    late = page(button("Save"), f"pause(800).then(() => add(`{button('Skip tour')}`))")
    assert outcome(bench.run(SKIP_THE_TOUR, late, step_timeout="20s")) == "healthy"
    assert site.posted("/did") == ["Skip tour", "Save"]


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (page("<button>Skip tour</button>"), "control_dead"),
        (page("<button disabled>Skip tour</button>"), "control_dead"),
        (page("<button onclick=\"fetch('/fail', {method: 'POST'})\">Skip tour</button>"), "server_error"),
        (page("<h1>Tour</h1>", "fetch('/fail')"), "server_error"),
        (500, "server_error"),
    ],
    ids=["dead", "disabled", "refused", "its data failed", "site down"],
)
def test_optional_excuses_only_absence(bench, site, served, cause):
    site.routes["/fail"] = 500
    assert outcome(bench.run("- click: Skip tour\n  optional: true", served)) == cause


def test_an_optional_step_fails_if_only_its_later_field_is_missing(bench):
    steps = "- fill: {City: Oslo, Street: Main}\n  optional: true"
    assert outcome(bench.run(steps, page("<label>City <input></label>"))) == "control_missing"


def test_optional_stands_beside_verbs_that_look_for_something(bench, site):
    steps = ["login", "chat", "hover: Menu", "expect: Sale", "capture: {sale: 'S-(\\d+)'}"]
    written = "".join(f"- {step}{'' if ':' in step else ':'}\n  optional: true\n  timeout: 1s\n" for step in steps)
    result = bench.run(written + "- expect: Hello", page("<h1>Hello</h1><a href=/about>About</a>"))
    assert (outcome(result), verdicts(result)) == ("healthy", ["skipped"] * 5 + ["healthy"])
    with_login(site, inside=chat(extra=SIGNED_IN))
    assert verdicts(bench.run("- login:\n  optional: true\n- chat:\n  optional: true")) == ["healthy"] * 2


def test_an_optional_use_is_skipped_or_taken_as_a_whole(bench, site):
    (bench.root / "flows").mkdir()
    (bench.root / "flows/tour.yaml").write_text("profile: site\nenabled: false\nsteps: [click: Tour, click: Next]")

    def run(*names):
        return bench.run_all("- use: tour\n  optional: true\n- click: Save", page("".join(map(button, names))))[0]

    assert verdicts(run("Next", "Save")) == ["skipped", "skipped", "healthy"] and site.posted("/did") == ["Save"]
    assert outcome(run("Tour", "Save")) == "control_missing"


def test_a_skipped_optional_step_does_not_end_the_cleanup(bench, site):
    cleanup = [{"click": "Close", "optional": True, "timeout": "1s"}, {"click": "Tidy up"}]
    assert outcome(bench.run("click: Save", page(button("Save") + button("Tidy up")), cleanup=cleanup)) == "healthy"
    assert site.posted("/did") == ["Save", "Tidy up"]


START = "click: {any: [Get started, Try it free]}"


@pytest.mark.parametrize("heal", ["auto", "review", "off"])
def test_any_takes_whichever_is_there_and_a_change_is_no_heal(bench, site, heal):
    shown = [["Try it free"], ["Get started today", "Try it free"], ["Try it free", "Get started"], ["Try it free"]]
    results = [bench.run(START, page("".join(map(button, names))), heal=heal) for names in shown]
    assert [(outcome(result), result.healed) for result in results] == [("healthy", False)] * 4
    assert site.posted("/did") == ["Try it free", "Try it free", "Get started", "Try it free"]
    assert pilots(results[-1]) == ["replay"] and results[0].steps[0].name == "click: Get started or Try it free"


def test_any_is_healed_and_fails_as_any_click(bench):
    def offering(name):
        return page(f"<button id=start onclick=did('go')>{name}</button>")

    bench.run(START, offering("Try it free"))
    assert bench.run(START, offering("Try for free")).steps[0].heals == ['"Try it free" is now "Try for free"']
    dead = bench.run(START, page("<button>Get started</button>"))
    assert dead.health_description == 'Nothing happens when "Get started" is clicked.'
    gone = bench.run(START, page("<h1>Welcome</h1><a href=/about>About</a>"))
    assert outcome(gone) == "control_missing"
    assert all(name in gone.health_description for name in ("Get started", "Try it free"))


@pytest.mark.parametrize(
    ("box", "expected", "clicks"),
    [
        ("type=checkbox checked onclick=did('x')", "healthy", 1),
        ("type=checkbox onclick=did('x')", "healthy", 0),
        ("type=checkbox checked onclick=\"did('x'); return false\"", "control_dead", 1),
        ("type=radio checked onclick=did('x')", "bad_step", 0),
        ("type=checkbox id=all onclick=did('x')", "healthy", 2),
    ],
    ids=["on", "off already", "stays on", "radio", "half on"],
)
def test_untick(bench, site, box, expected, clicks):
    result = bench.run(
        "untick: News", page(f"<label><input {box}> News</label>", "if ($('#all')) $('#all').indeterminate = true")
    )
    assert (outcome(result), len(site.posted("/did"))) == (expected, clicks)


def in_turn(*answers):
    """A route that gives each answer once, and then the last for ever."""
    due = itertools.chain(answers, itertools.repeat(answers[-1]))

    def route(request):
        answer = next(due)
        if isinstance(answer, dict):
            return request.answer_json(200, answer)
        return request.answer(answer, "<h1>No</h1>") if isinstance(answer, int) else request.answer(200, answer)

    return route


QUEUED, DONE = {"state": "queued", "file": "none"}, {"state": "done", "file": "f7"}


@pytest.mark.parametrize(
    ("answers", "poll", "expected", "asked"),
    [
        ((404, QUEUED, DONE), "30s", "healthy", 3),
        ((503, DONE), "30s", "flaky", 2),
        ((QUEUED,), "500ms", "expectation_failed", 2),
        ((429, DONE), "30s", "rate_limited", 1),
    ],
)
def test_a_request_is_polled_until_its_expect_holds(bench, site, answers, poll, expected, asked):
    site.routes["/job"] = in_turn(*answers)
    result = bench.run(
        f"- request: {{url: /job, expect: {{json: {{state: done}}}}, capture: {{file: file}}}}\n  poll: {poll}"
    )
    assert outcome(result) == expected
    assert len(site.hits) == asked or expected == "expectation_failed"
    assert ("Polled for" in result.health_description) == (expected == "expectation_failed")
    assert expected != "healthy" or result.captured == {"file": "f7"}


WAITING, READY = page("<h1>Export</h1><p>Processing</p>"), page("<h1>Export</h1><p>Ready</p>")


@pytest.mark.parametrize(
    ("step", "answers", "expected"),
    [
        ("expect: Ready\n  poll: 40s", (WAITING, READY), "healthy"),
        ("expect: {no_text: Processing}\n  poll: 40s", (WAITING, READY), "healthy"),
        ("expect: Ready\n  poll: 1s", (WAITING,), "expectation_failed"),
        ("expect: Ready\n  poll: 40s", (WAITING, 500, READY), "server_error"),
        (
            "expect: {no_text: Processing}\n  poll: 40s",
            (WAITING, page("<p role=alert style=color:red>Export failed</p>")),
            "broken_page",
        ),
        ("expect: {no_text: Processing}\n  poll: 40s", (WAITING, page(LOGIN_FORM)), "signed_out"),
    ],
    ids=["ready", "no text", "never", "outage", "an error instead", "a sign-in form instead"],
)
def test_a_polled_expect_reloads_the_page(bench, step, answers, expected):
    result = bench.run(f"- {step}", in_turn(*answers))
    assert outcome(result) == expected
    assert (result.steps[0].proof == "proved") == (expected == "healthy" and "no_text" not in step)


def test_a_polled_page_never_sends_its_form_again(bench, site):
    site.routes["/export"] = in_turn(WAITING, READY)
    form = page("<form method=post action=/export><button>Start</button></form>")
    result = bench.run("- click: Start\n- expect: Ready\n  poll: 40s", form)
    assert (outcome(result), len(site.posted("/export"))) == ("healthy", 1)
    assert [step.proof for step in result.steps] == ["proved", "proved"]


@pytest.mark.parametrize("is_made", [True, False])
def test_an_optional_cleanup_deletes_only_its_own_row_and_is_skipped_without_one(bench, site, is_made):
    rows = page(
        """<label>Title <input id=box></label><button onclick="create(box.value); box.value = ''">Create</button>
        <table id=rows><tr><td>Test of another</td><td><button onclick="did('wrong')">Delete</button></td></tr></table>
        <button id=sure hidden onclick="did('deleted'); say('Gone')">Confirm</button>
        <script>function create(title) {
            rows.insertRow().innerHTML =
                `<td>${title}</td><td><button onclick="sure.hidden = false">Delete</button></td>`
        }</script>"""
    )
    deleting = '[click: {text: Delete, within: "Test {{ code }}"}, click: Confirm]'
    (bench.root / "flows").mkdir(exist_ok=True)
    (bench.root / "flows/delete.yaml").write_text(f"profile: site\nsteps: {deleting}")
    steps = '- fill: {Title: "Test {{ code }}"}\n- click: Create' if is_made else "- expect: Title"
    site.routes["/"] = rows
    bench.write(steps, cleanup=[{"use": "delete", "optional": True}])
    project = load_project(bench.root)
    result = Runner(project, pool=bench.pool).run(*project.checks(["check"]))
    assert (outcome(result), site.posted("/did")) == ("healthy", ["deleted"] if is_made else [])
    assert [step.was_absent for step in result.steps if step.cleanup] == [not is_made] * 2
