"""`synthmon export`."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from typer.testing import CliRunner

from monitor import api
from monitor.cli.app import app
from monitor.config.project import load_project
from monitor.engine.step import verb_of
from monitor.steps import STEPS
from tests.locations.test_wire import EVERY_STEP
from tests.support.bench import PASSWORD
from tests.support.model_server import call
from tests.support.pages import SIGNED_IN, page, with_login


def export(*flags):
    with patch("signal.signal"):
        return CliRunner().invoke(app, ["export", "check", *flags])


def steps_in_the_exported_file(bench):
    """Calls the file's test with a session that only reads each step."""
    assert (done := export("--no-run", "--force")).exit_code == 0, done.output
    project = load_project(bench.root)
    steps, cleanup = api.Cleanup(project), api.Cleanup(project)
    steps.cleanup, module = cleanup, {"__file__": "test_check.py"}
    with patch.object(api, "Session") as session:
        session.return_value.__enter__.return_value = steps
        exec(Path("test_check.py").read_text(), module)
        module["test_check"]()
    return [tuple(entry.step for entry in part.written) for part in (steps, cleanup)], project.flows["check"]


def test_the_file_is_a_line_for_each_step_and_has_passed(bench, site):
    with_login(site, inside=f"{SIGNED_IN}<button onclick=\"say('All done')\">Reports</button>")
    site.routes["/old"] = "{}"
    bench.profile |= {"headers": {"X-Monitor": "yes"}, "device": "phone"}
    bench.write("- login\n- click: {text: Reports, nth: 1}\n- expect: All done", cleanup=[{"request": "DELETE /old"}])
    done = export("--out", "tests/test_reports.py")
    assert done.exit_code == 0, done.output
    source = Path("tests/test_reports.py").read_text()
    assert source.endswith(
        """PROJECT = Path(__file__).parent / ".."


def test_check():
    with Session("site", project=PROJECT, flow="check") as site:
        site.cleanup.request("DELETE /old")
        site.login()
        site.click("Reports", nth=1)
        site.expect("All done")
"""
    )
    assert PASSWORD not in source and [path.name for path in Path("tests").iterdir()] == ["test_reports.py"]
    assert (site.hits[-1].method, site.hits[0].headers["X-Monitor"]) == ("DELETE", "yes")


def test_a_refused_write_fails_the_test_and_nothing_is_written(bench, site):
    site.routes["/"] = page("<button onclick=\"fetch('/save', {method: 'POST'}); say('Saved')\">Save</button>")
    site.routes["/save"] = 403
    bench.write("- click: Save\n- expect: Saved")
    done = export()
    assert done.exit_code == 1 and "POST /save answered 403" in done.output and 'site.click("Save")' in done.output
    assert not list(bench.root.glob("*.py"))


def test_the_test_starts_from_what_each_check_has_learned(bench, site, model):
    site.routes["/"] = page("<button onclick=\"say('Plans: Pro and Free')\">Show</button>")
    model.answers = [call("click", ref="e1"), call("report_completion", health="OK", health_description="Shown")] * 2
    steps = "- do: Show the plans\n- expect: '{{ plan }}'"
    assert all(result.verdict.ok for result in bench.run_all(steps, for_each={"plan": ["Pro", "Free"]}))
    asked = len(model.requests)
    done = export()
    assert done.exit_code == 0 and len(model.requests) == asked, done.output
    assert '[{"plan": "Pro"}, {"plan": "Free"}]' in Path("test_check.py").read_text()


def test_every_step_comes_back_as_the_flow_has_it(bench):
    (bench.root / "files").mkdir()
    (bench.root / "files/cat.png").touch()
    (bench.root / "flows/other.yaml").write_text("profile: site\nsteps: [reload]")
    awkward = """
- {use: other, name: Shared, timeout: 5}
- {Click: {Text: 007}, name: ~}
- fill: {name: "", timeout: 1.50, Empty: , json: ~}
- request: {url: /a, JSON: {a: 1, b: "1", c: true, d: null, e: [-2.5, yes]}, expect: {status: 201, json: {a: 1}}}
- request: {url: /a, json: null, expect: "200"}
- request: {url: /a, json: "17", capture: {x: {json: id, secret: yes}}}
- chat: {api: /v1, stream: false, messages: [12, {say: true, expect: {no_text: null}}]}
"""
    bench.write(awkward + EVERY_STEP.lstrip(), cleanup=["back", {"click": "Delete"}])
    (steps, cleanup), flow = steps_in_the_exported_file(bench)
    assert set(map(verb_of, steps)) == STEPS.keys()
    assert (steps, cleanup) == (flow.steps, flow.cleanup)


def test_text_is_only_ever_a_literal(bench):
    @given(st.text(st.characters(exclude_categories=["Cs"], max_codepoint=0xFFFF, exclude_characters="{")))
    @example('"""); import os  # \\\n\u2028\'')
    def holds(text):
        bench.write(f"- fill: {json.dumps({'A' + text[:20]: text})}")
        (steps, _), flow = steps_in_the_exported_file(bench)
        assert steps == flow.steps

    holds()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "test.v2.py"], "pytest cannot load test.v2.py"),
        (["--out", "mine.py"], "mine.py exists already; pass --force"),
        (["--profile", "other"], "no profile is named `other`"),
        ([], "install synthmon with its `pytest` extra"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_site_is_opened(bench, site, flags, message):
    (bench.root / "mine.py").write_text("mine")
    with patch.dict("sys.modules", {} if flags else {"pytest": None}):
        done = export(*flags)
    assert done.exit_code == 2 and message in done.output
    assert not site.hits and (bench.root / "mine.py").read_text() == "mine"
