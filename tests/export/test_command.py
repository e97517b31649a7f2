"""`synthmon export`, with pytest in its subprocess."""

import pytest

from tests.support.model_server import call
from tests.support.pages import page

STEPS = "- click: Reports\n- {expect: All done, timeout: 20s}"


def reports(name, says="All done"):
    harm = "<button onclick=\"did('harm')\">Delete reports</button>"
    return page(f"<button onclick=\"say('{says}')\">{name}</button>{harm}")


def test_a_model_picks_a_repair_from_pytests_own_output(export, bench, site, model):
    assert bench.run(STEPS, reports("Reports"), step_timeout="20s").verdict.ok
    bench.write(STEPS, step_timeout="1s")
    site.routes["/"] = reports("Insights")
    model.answers = [call("choose", option=1)]
    done = export()
    assert done.exit_code == 0, done.output
    source = (bench.root / "test_check.py").read_text()
    assert 'click(page, Locator("button", "Insights"))\n    expect(page, text=["All done"], timeout=20)' in source
    [request] = model.requests
    output, options = request["messages"][-1]["content"].split("The options:\n")
    assert "0 controls fit" in output and options == '1. Locator("button", "Insights")'
    assert not site.posted("/did")


def test_a_failed_expectation_is_not_repaired_and_nothing_is_written(export, bench, site):
    steps = "- {click: Reports, timeout: 20s}\n- expect: All done"
    assert bench.run(steps, reports("Reports"), step_timeout="20s").verdict.ok
    bench.write(steps, step_timeout="1s")
    site.routes["/"] = reports("Reports", says="Half done")
    done = export()
    assert done.exit_code == 1 and "Attempt 2" not in done.output
    assert "expected 'All done', but the page shows" in done.output
    assert not (bench.root / "test_check.py").exists()


@pytest.mark.parametrize(
    ("steps", "flags", "message"),
    [
        ("judge: It is polite", [], "step `judge: It is polite`: `judge` needs a model on every run"),
        ("chat: {messages: improvise}", [], "`messages: improvise` needs a model"),
        ("chat: {replies: 2}", [], "cannot tell several `replies` apart"),
        ("request: /health", [], "step `request: /health`: a test has no counterpart of `request`"),
        ("certificate: {url: 'https://localhost'}", [], "no counterpart of `certificate`"),
        ("chat: {api: /v1}", [], "no counterpart of `chat: {api: ...}`"),
        ("capture: {n: x}", [], "no counterpart of `capture`"),
        ("hover: Menu", [], "no counterpart of `hover`"),
        ("reload", [], "no counterpart of `reload`"),
        ("back", [], "no counterpart of `back`"),
        ("expect: Hi", ["--out", "test.v2.py"], "pytest cannot load test.v2.py"),
        ("expect: Hi", ["--out", "mine.py"], "mine.py exists already; pass --force"),
        ("expect: Hi", ["--profile", "other"], "no profile is named `other`"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_site_is_opened(export, bench, site, steps, flags, message):
    bench.write(steps)
    (bench.root / "mine.py").write_text("mine")
    done = export(*flags)
    assert done.exit_code == 2 and message in done.output
    assert not site.hits and (bench.root / "mine.py").read_text() == "mine"


def test_headers_are_refused_by_name(export, bench):
    bench.profile["headers"] = {"X-Monitor": "yes"}
    bench.write("expect: Hi")
    assert "cannot keep `headers`" in export().output


def test_each_for_each_value_is_a_test(export, bench):
    bench.write("expect: 'Plan {{spec}}'", for_each={"spec": ["Pro", "pro!"]})
    assert export("--no-run").exit_code == 0
    source = (bench.root / "test_check.py").read_text()
    assert 'def test_check_pro(page):\n    visit(page, URL)\n    expect(page, text=["Plan Pro"])' in source
    assert 'def test_check_pro_2(page):\n    visit(page, URL)\n    expect(page, text=["Plan pro!"])' in source
    assert "def click" not in source and "pyotp" not in source
