"""A key that is only in the shell serves the flows that need a model, and no others."""

import pytest

from monitor.cli import doctor
from monitor.config.project import load_project
from monitor.config.references import resolve_settings
from tests.support.bench import outcome
from tests.support.model_server import ERROR, OK
from tests.support.pages import page

PRIVATE = page("<h1>Salaries</h1>" + "".join(f"<button>Team {name}</button>" for name in "abcdef"))


@pytest.fixture
def in_the_shell(bench, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", bench.settings.pop("model")["base_url"])
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-something-else")
    return model


@pytest.mark.parametrize(
    ("steps", "flow", "settings", "env", "on"),
    [
        ("chat", {}, {}, "", False),
        ("chat", {}, {}, "OPENAI_API_KEY=\nOPENAI_MODEL=small", False),
        ("chat", {"pilot": "builtin"}, {"pilot": "model"}, "", False),
        ("judge: It is tidy", {}, {"model": {"enabled": False}}, "", False),
        ("chat", {}, {"model": {"enabled": True}}, "", True),
        ("chat", {}, {}, "OPENAI_API_KEY=k", True),
        ("chat", {}, {}, "OPENAI_BASE_URL=http://localhost:11434/v1", True),
        ("chat", {"pilot": "model"}, {}, "", True),
        ("chat", {}, {"pilot": "model"}, "", True),
        ("chat", {"cleanup": [{"do": "Delete the chat"}]}, {}, "", True),
        ("chat: {messages: improvise}", {}, {}, "", True),
        ("chat: {messages: [{say: Hello, judge: It greets}]}", {}, {}, "", True),
    ],
)
def test_what_asks_for_the_model(bench, in_the_shell, steps, flow, settings, env, on):
    bench.settings |= settings
    bench.write(steps, **flow)
    (bench.root / ".env").write_text(env)
    project = load_project(bench.root)
    [check] = project.checks()
    model = resolve_settings(project.settings, project.root, "model", needs_model=check.needs_model).model
    assert (model.on, bool(model.api_key)) == (on, on)


def test_a_step_in_one_flow_sends_no_page_of_another_to_the_model(bench, site, in_the_shell):
    in_the_shell.answers = [OK, ERROR]
    site.routes |= {"/": PRIVATE, "/prices": page("<h1>Prices</h1>")}
    bench.write("click: Payslips", step_timeout="1s")
    (bench.root / "flows/a.yaml").write_text("profile: site\nsteps: [goto: /prices, judge: It shows prices]")
    assert [outcome(result) for result in bench.run_as_written()] == ["healthy", "control_missing"]
    assert ["Salaries" in hit.body for hit in in_the_shell.hits] == [False]


def test_doctor_says_that_the_key_is_not_used(bench, in_the_shell):
    bench.write("chat")
    [said] = doctor.model(load_project(bench.root))
    assert "OPENAI_API_KEY is not used" in str(said) and not in_the_shell.hits
