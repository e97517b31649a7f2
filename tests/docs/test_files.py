"""Every sample of a file is read by what reads such files.

A sample's kind is told by its keys. YAML that is not synthmon's starts with a comment that names its file.
"""

import json
import re

import yaml

from monitor.config.document import read_document
from monitor.config.flow import Flow
from monitor.config.profile import Profile
from monitor.config.project import load_project
from monitor.config.settings import Settings
from monitor.config.step_parser import VERBS, parse_step
from monitor.domain.placeholders import names_in
from monitor.domain.result import Result
from monitor.store.scripts import ScriptFile
from tests.docs.samples import SAMPLES, each
from tests.support.editor import complaints

MODELS = {"settings": Settings, "flow": Flow, "profile": Profile}
ACCOUNT = {"url": "https://example.com", "username": "ada", "password": "x", "totp_secret": "JBSWY3DPEHPK3PXP"}
CHAT = "profile: acme\nsteps: [chat]"  # the flow that samples may name
TEMPORAL = "temporal: {address: temporal.example, encryption_key: '${TEMPORAL_KEY}'}"
NOT_OURS = re.compile(r"# (?!synthmon\.|flows/|profiles/)\S+\.ya?ml\b")


def completed(text):
    """Its kind, and the sample as a whole file."""
    data = yaml.safe_load(text)
    if isinstance(data, list):
        return "flow", f"profile: acme\nsteps:\n{text}"
    kind = max(MODELS, key=lambda kind: len(data.keys() & MODELS[kind].model_fields.keys()))
    required = {"flow": {"profile": "acme", "steps": "[chat]"}, "profile": {"url": ACCOUNT["url"]}}.get(kind, {})
    return kind, text + "".join(f"{key}: {value}\n" for key, value in required.items() if key not in data)


def captured(flow):
    steps = [step for step in flow["steps"] if isinstance(step, dict)]
    holders = [*steps, *(step["request"] for step in steps if isinstance(step.get("request"), dict))]
    return {name for holder in holders for name in holder.get("capture", ())}


def around(flow):
    """The profiles, flows and files that it names."""
    data = yaml.safe_load(flow)
    unknown = names_in(flow) - {*data.get("for_each", ()), "username", "password", "totp", "run_id"} - captured(data)
    profiles = data["profile"] if isinstance(data["profile"], list) else [data["profile"]]
    files = {f"profiles/{name}.yaml": json.dumps(ACCOUNT | {"vars": dict.fromkeys(unknown, "x")}) for name in profiles}
    files |= {"synthmon.yaml": TEMPORAL} if "locations" in data else {}
    for step in (step for step in data["steps"] + data.get("cleanup", []) if isinstance(step, dict)):
        files |= dict.fromkeys(step.get("upload", {}).values(), "x")
        attached = step["chat"].get("attach") if isinstance(step.get("chat"), dict) else None
        files |= {attached: "x"} if isinstance(attached, str) else {}
        files |= {f"flows/{step['use']}.yaml": f"profile: {profiles[0]}\nsteps: [login]"} if "use" in step else {}
    return files


@each([sample for sample in SAMPLES if sample.language in ("yaml", "yml")])
def test_a_yaml_sample_loads_and_fits_the_schema(sample, tmp_path, monkeypatch):
    if NOT_OURS.match(sample.text):
        assert yaml.compose(sample.text)
        return
    if sample.text.startswith("format:"):
        assert ScriptFile.model_validate(yaml.safe_load(sample.text)).steps
        return
    kind, text = completed(sample.text)
    name = "synthmon.yaml" if kind == "settings" else f"{kind}s/sample.yaml"
    files = around(CHAT) | {"flows/chat.yaml": CHAT, name: text} | (around(text) if kind == "flow" else {})
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content, encoding="utf-8")
    load_project(tmp_path)
    assert complaints(kind, text) == []


@each([one for one in SAMPLES if one.language == "inline" and re.match(rf"({'|'.join(VERBS)}): (?!\.\.\.)", one.text)])
def test_a_step_in_a_sentence_or_a_table_is_one(sample, tmp_path):
    (tmp_path / "step.yaml").write_text(sample.text, encoding="utf-8")
    document = read_document(tmp_path / "step.yaml", tmp_path)
    assert parse_step(document.data, document.source, ()).step and not document.problems
    assert complaints("flow", f"profile: acme\nsteps:\n- {sample.text}") == []


@each([sample for sample in SAMPLES if sample.language == "json"])
def test_a_json_sample_parses_and_a_result_has_only_real_fields(sample):
    data = json.loads(sample.text)
    if "health_description" in data and "run_id" in data:
        assert data.items() <= Result.model_validate(data).model_dump(mode="json").items()
