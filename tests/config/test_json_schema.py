import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.step_parser import VERBS
from tests.support.editor import complaints, schema

ROOT = Path(__file__).parents[2]


def with_step(step):
    return f"profile: acme\nsteps:\n  - {step}\n"


@pytest.mark.parametrize("kind", ["flow", "profile", "settings"])
def test_it_is_a_schema_and_describes_every_key(kind):
    Draft7Validator.check_schema(schema(kind))
    models = [schema(kind), *schema(kind)["definitions"].values()]
    mappings = [one for model in models for one in model.get("anyOf", [model]) if "properties" in one]
    keys = [(key, value) for mapping in mappings for key, value in mapping["properties"].items()]
    assert len(keys) > 10
    assert [key for key, value in keys if not value.get("description")] == []


def test_it_knows_every_verb():
    assert set(VERBS) < schema("flow")["definitions"]["Step"]["anyOf"][0]["properties"].keys()


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("flow", with_step("chat")),
        ("flow", with_step("login:")),
        ("flow", with_step("click: No")),
        ("flow", with_step("expect: [404, 12.50, on]")),
        ("flow", with_step("fill: {Zip: 0123, At: 12:30, Note: }")),
        ("flow", with_step("{tick: {text: 1, nth: 2}, timeout: 1.5, name: 2}")),
        ("flow", with_step("chat: {rounds: 2, replies: [A, B], messages: [Hi, {say: 2, expect: {matches: x}}]}")),
        ("flow", with_step("chat: {rounds: 1-3, replies: 3, messages: improvise}")),
        ("flow", with_step("chat") + "heal: off\nenabled: no\ncleanup:\nfor_each: {n: [1, 2], on: yes}"),
        ("flow", "profiles: acme\nsteps: [chat]\nmaintenance: {cron: '@daily', duration: 1 hour and 30 mins}"),
        ("profile", "url: ${URL}\nemail: a@example.com\npassword: 123456\nvars: {a: , b: true}"),
        ("profile", "url: HTTPS://a.example\nusername: a\nalerts: {s3_uri: 's3://${B}/x'}"),
        ("settings", ""),
        ("settings", "workers: ${N}\nbackoff: 0\nmodel:\nbrowser: {headless: '${H}', args: --lang=fr}"),
    ],
)
def test_it_accepts_what_the_loader_does(load, monkeypatch, kind, text):
    monkeypatch.setenv("N", "2")
    assert load(**{kind: text}).checks()
    assert complaints(kind, text) == []


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("flow", "profile: acme"),
        ("flow", "profile: acme\nsteps: chat"),
        ("flow", with_step("chat") + "shedule: every 5m"),
        ("flow", with_step("chat") + "timeout: soon"),
        ("flow", with_step("chat") + "name: mine"),
        ("flow", with_step("chat") + "retries: 11"),
        ("flow", with_step("chat") + "enabled: maybe"),
        ("flow", with_step("click")),
        ("flow", with_step("click:")),
        ("flow", with_step("clik: Save")),
        ("flow", with_step("name: first")),
        ("flow", with_step("{click: Save, expect: Saved}")),
        ("flow", with_step("{click: Save, within: Ada}")),
        ("flow", with_step("click: {within: Ada}")),
        ("flow", with_step("click: {text: Edit, nth: 0}")),
        ("flow", with_step("fill: Ada")),
        ("flow", with_step("select: {Plan: }")),
        ("flow", with_step("expect: {}")),
        ("flow", with_step("chat: Hello")),
        ("flow", with_step("chat: {rounds: many}")),
        ("flow", with_step("chat: {messages: [{expect: Paris}]}")),
        ("profile", "url: example.com"),
        ("profile", "username: ada"),
        ("profile", "url: https://a.example\npasword: x"),
        ("profile", "url: https://a.example\nbasic_auth: {username: a}"),
        ("settings", "workers: 0"),
        ("settings", "pilot: robot"),
        ("settings", "alerts: {verdicts: [healthy]}"),
        ("settings", "alerts: {sns_topic_arn: on-call}"),
        ("settings", "model: {price: {input: 0.4}}"),
    ],
)
def test_it_rejects_a_typical_mistake_as_the_loader_does(problems, kind, text):
    assert problems(**{kind: text})
    assert complaints(kind, text)


def test_init_points_each_file_at_a_schema_that_accepts_it(tmp_path, site):
    site.routes["/"] = lambda hit: hit.answer_json(200, {"status": "UP"})
    CliRunner().invoke(app, ["init", site.url, "--project", str(tmp_path)])
    files = sorted([*tmp_path.glob("*.yaml"), *tmp_path.glob("*/*.yaml")])
    assert len(files) == 3
    for file in files:
        place = file.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        Draft7Validator(json.loads((file.parent / place).read_text())).validate(yaml.safe_load(file.read_text()))


def test_the_command_prints_one_or_refreshes_all(tmp_path):
    assert json.loads(CliRunner().invoke(app, ["schema", "Profile"]).stdout) == schema("profile")
    (tmp_path / ".schemas").mkdir()
    (tmp_path / ".schemas/flow.json").write_text("{}")
    assert CliRunner().invoke(app, ["schema", "--write", "--project", str(tmp_path)]).exit_code == 0
    assert json.loads((tmp_path / ".schemas/flow.json").read_text()) == schema("flow")


def test_the_example_project_fits():
    for kind in ("flow", "profile"):
        found = {file.name: complaints(kind, file.read_text()) for file in (ROOT / f"{kind}s").glob("*.yaml")}
        assert found and not any(found.values()), found
