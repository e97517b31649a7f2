import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app


@pytest.fixture
def validate(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

    def run(flow="steps: [chat]", profile="", env=""):
        for folder, text in (("flows", f"profile: a\n{flow}"), ("profiles", f"url: https://a.example\n{profile}")):
            (tmp_path / folder).mkdir(exist_ok=True)
            (tmp_path / folder / "a.yaml").write_text(text)
        (tmp_path / ".env").write_text(env)
        return CliRunner().invoke(app, ["validate", "--project", str(tmp_path)])

    return run


def test_a_schedule_is_printed_in_words_with_its_next_times(validate):
    result = validate("schedule: 0 9 * * 1\ntimezone: Asia/Tokyo\nsteps: [chat]")
    assert (result.exit_code, result.stderr) == (0, "")
    assert re.sub(r"\d{4}-\d\d-\d\d", "DATE", result.stdout).splitlines() == [
        "a: at 09:00 on Monday",
        "  next  Mon DATE 09:00, Mon DATE 09:00, Mon DATE 09:00 (Asia/Tokyo)",
        "  check a/a",
        "Valid: 1 flow, 1 profile, 1 check.",
    ]


def test_a_mistake_exits_2_on_standard_error(validate):
    result = validate("step: [chat]")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr == "flows/a.yaml:2: step: unknown key; did you mean `steps`?\n"


def test_every_unresolved_reference_is_an_error(validate):
    result = validate("steps: [chat]\nalerts: {apprise: ['${T_A}']}", "username: ${T_B}\npassword: ${T_C}")
    assert result.exit_code == 2
    assert [line.split(": it is")[0] for line in result.stderr.splitlines()] == [
        "flows/a.yaml:3: alerts.apprise: cannot resolve ${T_A}",
        "profiles/a.yaml:2: username: cannot resolve ${T_B}",
        "profiles/a.yaml:3: password: cannot resolve ${T_C}",
    ]


def test_steps_that_need_a_model_warn_when_there_is_none(validate):
    flow = "steps:\n- do: Pay\n- judge: It is paid\n- chat: {messages: improvise}\n- chat"
    result = validate(flow)
    assert result.exit_code == 0
    assert re.findall(r"warning: flows/a.yaml:(\d): .*needs a model", result.stderr) == ["3", "4", "5"]
    assert validate(flow, env="OPENAI_API_KEY=k").stderr == ""


def test_a_reference_in_a_step_warns(validate):
    assert "is plain text in a step" in validate("steps:\n- expect: ${PLAN}").stderr


def test_env_lines_that_are_cut_or_skipped_warn(validate):
    assert validate(env="T_A=fine # note\n\nT_B=hunter2 #1\nhunter2\nT_C='a #b'\nT_D=a #b\n").stderr.splitlines() == [
        "warning: .env:3: T_B: everything from # on is dropped; quote this value, or put a space after the #",
        "warning: .env:4: this line is skipped; write it as NAME=value",
        "warning: .env:6: T_D: everything from # on is dropped; quote this value, or put a space after the #",
    ]


@pytest.mark.parametrize(("folder", "fix"), [(".", "run `synthmon init URL`"), ("gone", "is not a folder")])
def test_the_wrong_folder_is_explained(tmp_path, folder, fix):
    result = CliRunner().invoke(app, ["--project", str(tmp_path / folder), "validate"])
    assert result.exit_code == 2
    assert fix in result.stderr


@pytest.mark.parametrize("argument", ["--help", "--version", "validate"])
def test_quick_commands_load_no_heavy_library(validate, tmp_path, argument):
    validate()
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "--project", str(tmp_path), argument]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imported
    assert not re.findall(r"langgraph|langchain|selenium|boto3", imported)
