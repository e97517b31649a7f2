import shutil
from functools import partial

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.errors import ConfigError
from monitor.config.project import load_project
from monitor.config.references import resolve_settings
from monitor.config.sources import file_variable
from monitor.deploy.release import out_of_reach, pack
from tests.deploy.projects import PASSWORD, profile_with, unpacked, write
from tests.deploy.template import REPOSITORY, TOPIC
from tests.support.authority import Authority


def packed(root, files=None):
    return pack(load_project(write(root, files)))


def uploading(path):
    return {"flows/chat.yaml": f"profile: acme\nschedule: every 5m\nsteps:\n- upload: {{Photo: '{path}'}}\n"}


def test_a_release_holds_what_the_project_uses_and_no_secret(tmp_path):
    files = profile_with("vars: {pet: cat}\nsecrets: {pin: '${file:flows/pin.txt}'}  # ${UNRELATED}")
    files |= uploading("files/{{ pet }}.png") | {"files/cat.png": "", "files/dog.png": "", "flows/pin.txt": "pin-9876"}
    shipment = packed(tmp_path, files | {".synthmon/history.db": "", "profiles/.env": "A=b"})
    inside = unpacked(shipment.release.archive)
    own = [name for name in inside if name.startswith("project/")]
    assert own == ["project/files/cat.png", "project/flows/chat.yaml", "project/profiles/acme.yaml"]
    assert shipment.variables == {"PASSWORD": PASSWORD, file_variable("flows/pin.txt"): "pin-9876"}
    assert not [name for name, content in inside.items() if b"pin-9876" in content or PASSWORD.encode() in content]
    assert [warning.file for warning in shipment.warnings] == ["profiles/.env"]
    for name in ("Dockerfile", "pyproject.toml", "constraints.txt", "monitor/browser/js/dom.js"):
        assert inside[f"source/{name}"] == (REPOSITORY / name).read_bytes()


def test_a_changed_flow_changes_the_release_but_not_the_image(tmp_path):
    first, same = packed(tmp_path / "a").release, packed(tmp_path / "b").release
    changed = packed(tmp_path / "a", {"flows/chat.yaml": "profile: acme\nsteps: [chat]"}).release
    assert first.id == same.id != changed.id
    assert unpacked(first.archive)["image-tag"] == unpacked(changed.archive)["image-tag"]


def test_the_models_key_is_shipped_only_while_the_model_is_on(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-1")
    assert list(packed(tmp_path).variables) == ["PASSWORD"]
    assert packed(tmp_path, {"synthmon.yaml": "model: {name: small}"}).variables["OPENAI_API_KEY"] == "sk-1"
    assert list(packed(tmp_path, {"synthmon.yaml": "model: {enabled: false, api_key: '${UNSET}'}"}).variables) == [
        "PASSWORD"
    ]


@pytest.mark.parametrize(
    ("files", "with_a_model"),
    [
        ({"synthmon.yaml": "model: {name: small}"}, {"chat"}),
        ({".env": "PASSWORD=a\nOPENAI_API_KEY=sk-2"}, {"chat"}),
        ({"flows/look.yaml": "profile: acme\nsteps: [judge: It is tidy]"}, {"look"}),
        (profile_with("secrets: {key: '${OPENAI_API_KEY}'}"), set()),
    ],
)
def test_on_the_instance_the_same_flows_have_a_model_as_here(tmp_path, monkeypatch, files, with_a_model):
    def flows_with_a_model():
        project = load_project(tmp_path)
        settings = partial(resolve_settings, project.settings, tmp_path, "model")
        return {check.flow.name for check in project.checks() if settings(needs_model=check.needs_model).model.on}

    monkeypatch.setenv("OPENAI_API_KEY", "sk-1")
    variables = packed(tmp_path, files).variables | {"PASSWORD": "a"}
    here = flows_with_a_model()
    monkeypatch.delenv("OPENAI_API_KEY")
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    assert here == flows_with_a_model() == with_a_model


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({".env": ""}, "profiles/acme.yaml:3: password: cannot resolve ${PASSWORD}"),
        ({".env": "PASSWORD=a{{b}}"}, "profiles/acme.yaml:3: password: ${PASSWORD} cannot go in SSM"),
        ({".env": f"PASSWORD={'x' * 8193}"}, "cannot go in SSM"),
        (profile_with("vars: {a: '${PATH}'}"), "${PATH} cannot have this name"),
        (uploading(".env"), "flows/chat.yaml: upload: .env holds secrets"),
        (uploading("pin") | profile_with("secrets: {a: '${file:./pin}'}") | {"pin": "1"}, "pin holds secrets"),
        (uploading("../cat.png") | {"../cat.png": ""}, "would not be on the instance"),
        (uploading("{{ run_id }}.png"), "is not a file that can be shipped"),
        ({"synthmon.yaml": "browser: {headless: false}"}, "browser.headless: the instance has its own Chromium"),
        ({"synthmon.yaml": "heartbeat: {name: other}"}, "heartbeat.name: the stack's alarm would never get"),
        ({"synthmon.yaml": "heartbeat: {cloudwatch: false}"}, "heartbeat.cloudwatch: the stack's alarm"),
    ],
)
def test_what_would_not_work_on_the_instance_is_refused(tmp_path, files, message):
    with pytest.raises(ConfigError) as caught:
        packed(tmp_path / "project", files)
    assert message in str(caught.value) and "a{{b}}" not in str(caught.value)


def test_what_will_probably_disappoint_is_warned_of(tmp_path):
    files = {
        "profiles/acme.yaml": "url: http://localhost:3000\npassword: written-out",
        "flows/chat.yaml": "profile: acme\nsteps: [chat]",
    }
    said = "\n".join(map(str, packed(tmp_path, files).warnings))
    assert all(words in said for words in ("no flow is on a schedule", "container itself", "copied to the bucket"))


@pytest.mark.parametrize(
    ("lines", "reached"),
    [
        ("secrets: {a: '${ssm:/synthmon/s/a}'}", True),
        ("secrets: {a: '${ssm:arn:aws:ssm:eu-west-1:1:parameter/synthmon/s/a}'}", True),
        ("secrets: {a: '${SSM:/synthmon/s2/a}'}", False),
        ("secrets: {a: '${secretsmanager:a#b}'}", False),
        (f"alerts: {{sns_topic_arn: '{TOPIC}', s3_uri: s3://b/evidence/acme}}", True),
        (f"alerts: {{sns_topic_arn: '{TOPIC}-2'}}", False),
        ("alerts: {s3_uri: s3://b/evidence-2}", False),
    ],
)
def test_what_the_role_cannot_reach_is_named_with_its_line(tmp_path, lines, reached):
    project = load_project(write(tmp_path, profile_with(lines)))
    problems = list(out_of_reach(project, "/synthmon/s", TOPIC, "s3://b/evidence"))
    assert [(one.line, "--policy" in one.message) for one in problems] == ([] if reached else [(4, True)])


def test_bundle_writes_the_release_without_aws_and_names_its_secrets(tmp_path):
    file, root = tmp_path / "release.tar.gz", write(tmp_path / "My Shop")
    result = CliRunner().invoke(app, ["deploy", "--bundle", str(file), "--project", str(root)])
    assert "/synthmon/synthmon-my-shop/env/PASSWORD" in result.stdout and PASSWORD not in result.output
    assert "host.sh" in unpacked(file.read_bytes())


def test_the_examples_are_a_valid_project_with_nothing_to_warn_of(tmp_path):
    for folder in ("flows", "profiles"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    shutil.copy(REPOSITORY / ".env.example", tmp_path / ".env")
    project = load_project(tmp_path)
    assert set(project.flows) == {path.stem for path in (REPOSITORY / "flows").iterdir()}
    assert pack(project).warnings == []


def test_the_images_browser_switches_are_added_to_the_projects(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHMON_BROWSER_ARGS", "--no-sandbox  --mute-audio")
    project = load_project(write(tmp_path, {"synthmon.yaml": "browser: {args: --lang=de}"}))
    browser = resolve_settings(project.settings, tmp_path, "browser").browser
    assert browser.args == ("--no-sandbox", "--mute-audio", "--lang=de")


def test_a_ca_is_shipped_without_its_key_and_a_default_needs_no_variable(tmp_path):
    with_key = Authority(tmp_path).issue().read_text()
    files = profile_with("ca: certs/ca.pem\nvars: {plan: '${PLAN:-}'}") | {"certs/ca.pem": with_key}
    shipment = packed(tmp_path / "project", files)
    shipped = unpacked(shipment.release.archive)["project/certs/ca.pem"]
    assert b"BEGIN CERTIFICATE" in shipped and b"PRIVATE" not in shipped and list(shipment.variables) == ["PASSWORD"]
    with pytest.raises(ConfigError, match="would not be on the instance"):
        packed(tmp_path / "project", profile_with("ca: ../Test CA.pem"))
