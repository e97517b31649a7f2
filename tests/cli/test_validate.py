import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.envfile import environment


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


CUT = "everything from # on is dropped; quote this value, or move the comment to a line of its own"


@pytest.mark.parametrize("line", ["T_P=hunter2 # 1234", "T_P=hunter2 #1234", "export T_P = hunter2\t# my own"])
def test_a_value_in_use_that_a_comment_may_have_cut_is_refused(validate, line):
    profile = "username: ada\npassword: ${T_P}"
    result = validate(profile=profile, env=f"\n{line}\n")
    assert (result.exit_code, result.stderr.splitlines()) == (2, [f".env:2: T_P: {CUT}"])
    assert validate(profile=profile, env="T_P='hunter2 # 1234' # my own").stderr == ""


def test_env_lines_that_are_cut_or_skipped_warn(validate):
    assert validate(env="T_A=fine # note\n\nT_B=hunter2 #1\nhunter2\nT_C='a #b'\nT_D=a #b\n").stderr.splitlines() == [
        f"warning: .env:3: T_B: {CUT}",
        "warning: .env:4: this line is skipped; write it as NAME=value",
        f"warning: .env:6: T_D: {CUT}",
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


FLOW, PROFILE = "profile: a\nsteps: [chat]\n", "url: https://b.example\npassword: ${T_B}\n"


def add(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("name", "content", "fix"),
    [
        ("flows/shop/d.yaml", FLOW, "move it to flows/ itself"),
        ("flows/a/b/d.YML.txt", FLOW, "end its name with .yaml, and move it"),
        ("flows/c.yaml.txt", "", "end its name with .yaml"),
        ("flows/c.ymal", FLOW, "end its name with .yaml"),
        ("flows/c.txt", FLOW.replace("\n", "\r\n").encode("utf-16"), "end its name with .yaml"),
        ("flows/c.json", '{"profile": "a", "steps": ["chat"]}', "end its name with .yaml"),
        ("flows/.env", "T_A=1", "to the project's folder"),
        ("profiles/b.yaml.txt", PROFILE, "end its name with .yaml"),
        ("profiles/b", PROFILE, "end its name with .yaml"),
        ("profiles/staging/b.yaml", PROFILE, "move it to profiles/ itself"),
        ("synthmon.yaml.txt", "", "named synthmon.yaml"),
        ("Synthmon.yaml", "", "named synthmon.yaml"),
        ("synthmom.yaml", "", "named synthmon.yaml"),
        ("synthmon (1).yaml", "", "named synthmon.yaml"),
        ("synthmon.toml", "", "named synthmon.yaml"),
        (".env.txt", "T_A=1", "named .env"),
        ("env", "T_A=1", "named .env"),
        ("checkout.yaml", FLOW, "move it to flows/"),
        ("shop.yaml", PROFILE, "move it to profiles/"),
    ],
)
def test_a_file_that_is_ignored_is_warned_of(validate, tmp_path, name, content, fix):
    add(tmp_path, {name: content})
    result = validate()
    assert result.exit_code == 0 and "Valid: 1 flow, 1 profile" in result.stdout
    [warning] = result.stderr.splitlines()
    assert warning.startswith(f"warning: {name}: this is ignored; ") and fix in warning


def test_odd_names_and_folders_are_named_so_that_they_can_be_found(validate, tmp_path):
    add(tmp_path, {"flow/c.yaml": FLOW, "flows/c.yaml ": FLOW, "flows/x/\x1b[2J.yaml": FLOW})
    (tmp_path / "flows/x/up").symlink_to(tmp_path / "flows")
    named = re.findall(r"warning: (.*): this is ignored", validate().stderr)
    assert named == ["'flows/c.yaml '", "'flows/x/\\x1b[2J.yaml'", "flow"]


def test_backups_samples_prose_and_uploads_are_not_warned_of(validate, tmp_path):
    backups = ["a.yaml~", "a.yaml.bak", "a.yaml.orig", "#a.yaml#", ".#a.yaml", ".a.yaml.swp", ".old/b.yaml"]
    others = ["b.yaml.disabled", "README.md", "README", "notes.md", "files/eu.yaml", "files/import.yaml.txt"]
    add(tmp_path, {f"flows/{name}": FLOW for name in (*backups, *others)})
    add(tmp_path, {"flows/photo.png": b"\x89PNG\0", "flows/todo.txt": "steps: none", "compose.yaml": "services: {}"})
    add(tmp_path, dict.fromkeys([".env.example", ".env.staging", ".envrc", "env/bin/python", "synthmon.log"], ""))
    add(tmp_path, dict.fromkeys(["synthmon.yaml", "synthmon.yaml.bak", "synthmon.staging.yaml"], ""))
    flow = "for_each: {area: [eu]}\nsteps: [upload: {Rates: 'flows/files/{{ area }}.yaml'}]\n"
    result = validate(flow + "cleanup: [upload: {Rates: ./flows/files/import.yaml.txt}]")
    assert (result.exit_code, result.stderr) == (0, "")


def test_an_ignored_file_is_named_beside_the_error_that_it_causes(tmp_path):
    add(tmp_path, {"flows/a.yaml": FLOW, "profiles/a.yaml.txt": PROFILE, ".env.local": "T_B=1"})
    result = CliRunner().invoke(app, ["validate", "--project", str(tmp_path)])
    assert result.exit_code == 2 and "flows/a.yaml:1: profile: " in result.stderr
    assert re.findall(r"warning: (.*): this is ignored", result.stderr) == [".env.local", "profiles/a.yaml.txt"]


@pytest.mark.parametrize("line", ["schedule:", "Schedule: # every 5m", "schedule: null"])
def test_an_empty_schedule_warns(validate, line):
    result = validate(f"{line}\nsteps: [chat]")
    assert result.exit_code == 0 and "runs only by hand" in result.stdout
    assert result.stderr.lower().startswith("warning: flows/a.yaml:2: schedule: this is empty")


def test_a_flow_may_say_that_it_is_meant_to_run_only_by_hand(validate):
    result = validate("schedule: manual\nsteps: [chat]")
    assert "runs only by hand" in result.stdout and "schedule" not in result.stderr


@pytest.mark.parametrize(
    ("written", "value", "warning"),
    [
        (r'"C:\temp\new"', "C:\temp\new", "gains a tab, a line break or the like"),
        (r'"hunter\a2" # note', "hunter\a2", "gains a tab, a line break or the like"),
        (r"'\\host\share'", r"\host\share", "two backslashes become one"),
        (r"'C:\temp\new'", r"C:\temp\new", None),
        (r"C:\temp\new", r"C:\temp\new", None),
        (r'"C:\\temp\\new\\"', "C:\\temp\\new\\", None),
        (r'"a\"b" # not "c\n"', 'a"b', None),
        ('"one\r\ntwo"', "one\ntwo", None),
    ],
)
def test_a_backslash_that_changes_an_env_value_warns_without_showing_it(validate, tmp_path, written, value, warning):
    result = validate(env=f"\nT_A={written}\n")
    assert result.exit_code == 0 and environment(tmp_path)["T_A"] == value
    if warning:
        assert result.stderr.startswith("warning: .env:2: T_A: ") and warning in result.stderr
        assert not re.search(r"C:|emp|hunter|host", result.output)
    else:
        assert result.stderr == ""


def test_quotes_that_came_through_dockers_env_file_warn(validate, monkeypatch):
    monkeypatch.setenv("T_A", "'hunter2'")
    said = validate(env="T_A='hunter2'").stderr
    assert "T_A: the environment overrides this with a value that still has its quotes" in said and "hunter" not in said


def test_an_env_file_may_have_up_to_1_mb(validate):
    assert validate(env="#" * 1_000_000).exit_code == 0
    result = validate(env="#" * 1_000_001)
    assert result.exit_code == 2 and result.stderr.startswith(".env: larger than 1 MB; ")


def validated(root, *options):
    return CliRunner().invoke(app, ["validate", "--project", str(root), *options])


def test_a_fresh_clone_is_valid_without_its_secrets(validate, tmp_path):
    keys = (
        "username: ${T_B}\npassword: ${file:pw.txt}\ntotp_secret: ${T_C}\nmailbox: {host: '${T_D}', password: '${T_E}'}"
    )
    validate("steps: [login]\nalerts: {sns_topic_arn: '${T_A}'}", keys)
    (tmp_path / ".env").unlink()
    result = validated(tmp_path)
    assert result.exit_code == 0 and "6 references could not be checked" in result.stdout
    assert "warning: profiles/a.yaml:2: username: cannot resolve ${T_B}" in result.stderr
    assert validated(tmp_path, "--require-secrets").exit_code == 2


def test_a_value_that_its_key_cannot_take_is_an_error_in_a_fresh_clone_too(validate, tmp_path, monkeypatch):
    monkeypatch.setenv("T_A", "watch")
    validate(profile="device: ${T_A}\npassword: ${T_B}")
    (tmp_path / ".env").unlink()
    said = json.loads(validated(tmp_path, "--json").stdout)
    assert [[problem["key"] for problem in said[kind]] for kind in ("errors", "warnings")] == [["device"], ["password"]]


def test_json_gives_each_flow_or_each_mistake(validate, tmp_path):
    validate("schedule: every 5m\ntags: smoke\nsteps: [chat]")
    [flow] = json.loads(validated(tmp_path, "--json").stdout)["flows"]
    assert (flow["name"], flow["checks"], flow["tags"], len(flow["next"])) == ("a", ["a/a"], ["smoke"], 3)
    validate("step: [chat]")
    result = validated(tmp_path, "--json")
    mistake = {"file": "flows/a.yaml", "line": 2, "key": "step", "message": "unknown key; did you mean `steps`?"}
    assert (result.exit_code, result.stderr) == (2, "")
    assert json.loads(result.stdout) == {"format": 1, "valid": False, "errors": [mistake], "warnings": [], "flows": []}
