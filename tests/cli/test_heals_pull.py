"""`heals pull`, `heals export` and the files under learned/, with scripts that are written down."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.learned import read_learned
from monitor.config.project import load_project
from monitor.domain.script import Action, Fingerprint, Purpose, StepScript
from monitor.engine.keys import keys_for
from monitor.store.scripts import ScriptFolder, keep_pass

ORIGIN = "https://acme.example"


class Machine:
    def __init__(self, root, steps="[click: Save]"):
        self.root, self.file = root, root / "learned/notes.yaml"
        self.write("profiles/acme.yaml", f"url: {ORIGIN}\nusername: grace.hopper@example.org\npassword: x")
        self.write("profiles/staging.yaml", "url: https://staging.example")
        self.write_steps(steps)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def write_steps(self, steps):
        self.write("flows/notes.yaml", f"profile: [acme, staging]\nsteps: {steps}")

    def learn(self, name, label="Save", check="notes/acme", origin=ORIGIN, **fingerprint):
        """Stores a pass of the flow's first step."""
        step = load_project(self.root).flows["notes"].steps[0]
        action = Action(job=Purpose.CLICK, label=label, control=Fingerprint(role="button", name=name, **fingerprint))
        script = StepScript(step=step.name, key=keys_for([step], {})[0], actions=(action,))
        folder = ScriptFolder(self.root / ".synthmon/scripts", check, origin)
        keep_pass(folder, [script], f"run-{len(folder.heals())}", review=False)

    def synthmon(self, *words, code=0, typed=None):
        result = CliRunner().invoke(app, [*words, "--project", str(self.root)], input=typed, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    def pulled(self, *options, typed=None):
        self.synthmon("heals", "pull", *options, typed=typed)
        steps = read_learned(self.root, load_project(self.root).flows["notes"])
        return [control.name for step in steps for control in step.controls]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "production")


@pytest.fixture
def laptop(tmp_path):
    return Machine(tmp_path / "laptop")


@pytest.mark.parametrize("name", ["Apply", "Tee se", "Store Draft", "保存", 'Keep: "it" #now', "null", "“Apply”"])
def test_the_sites_own_wording_is_written_as_it_is(machine, name):
    machine.learn(name)
    assert machine.pulled() == [name]


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        ("Keep for Ada", {}),
        ("Ada Lovelace", {}),
        ("Margarethe’s things", {}),
        ("hopper", {}),
        ("ada@example.org", {}),
        ("Keep 4711", {}),
        ("Keep acme.example", {}),
        ("Save groceries", {}),
        ("Keep groceries", {"context": "Groceries"}),
        ("Ada", {"opens": True}),
    ],
)
def test_a_name_that_may_be_the_accounts_is_a_digest(machine, name, fingerprint):
    machine.learn(name, **fingerprint)
    assert machine.pulled() == [""] and "digest" in machine.file.read_text()


def test_a_name_that_is_written_in_place_of_its_digest_stays(machine):
    machine.learn("Save groceries")
    machine.pulled()
    machine.file.write_text(machine.file.read_text().replace("digest:", 'name: "Save groceries", digest:'))
    assert machine.pulled() == ["Save groceries"]


def test_an_export_is_pulled_through_a_pipe_or_a_file(machine, laptop):
    machine.learn("Save")
    assert laptop.pulled("--from", "-", typed=machine.synthmon("heals", "export")) == ["Save"]
    machine.learn("Apply")
    laptop.write("export.json", machine.synthmon("heals", "export"))
    assert laptop.pulled("--from", str(laptop.root / "export.json")) == ["Apply"]
    assert not (machine.root / "learned").exists()


def test_a_broken_flow_keeps_no_other_from_being_exported(machine, laptop):
    machine.learn("Apply")
    machine.write("flows/other.yaml", "steps: [")
    warning, exported = machine.synthmon("heals", "export").splitlines()
    assert "flows/other.yaml:1" in warning and laptop.pulled("--from", "-", typed=exported) == ["Apply"]


def test_a_machine_that_is_behind_undoes_nothing(machine, laptop):
    machine.learn("Apply")
    laptop.pulled("--from", "-", typed=machine.synthmon("heals", "export"))
    assert laptop.pulled() == ["Apply"]
    laptop.learn("Save")
    assert laptop.pulled() == ["Apply", "Save"]


def test_each_profile_counts_and_a_preview_does_not(machine):
    machine.learn("Save")
    machine.learn("Apply", check="notes/staging", origin="https://staging.example")
    machine.learn("Keep", origin="https://pr-7.example")
    assert machine.pulled() == ["Save", "Apply"]


def test_a_step_keeps_its_entry_until_it_is_edited_and_one_in_a_used_flow_has_one(machine):
    machine.write("flows/part.yaml", "profile: acme\nsteps: [click: Save]")
    machine.write_steps("[use: part]")
    machine.learn("Apply")
    assert machine.pulled() == ["Apply"]
    shutil.rmtree(machine.root / ".synthmon")
    machine.write_steps("[goto: /new, click: Save]")
    assert machine.pulled() == ["Apply"]
    machine.write_steps("[click: Keep]")
    assert machine.pulled() == [] and not machine.file.exists()


def test_the_file_is_no_flow_and_only_one_with_no_flow_is_warned_about(machine):
    machine.learn("Apply")
    machine.pulled()
    said = machine.synthmon("validate")
    assert "warning" not in said and "1 flow," in said
    (machine.root / "flows/notes.yaml").rename(machine.root / "flows/memos.yaml")
    assert "warning: learned/notes.yaml: this is ignored" in machine.synthmon("validate")
    machine.file.rename(machine.root / "learned/memos.yaml")
    assert "warning" not in machine.synthmon("validate")


def test_windows_line_ends_are_read_and_left(machine):
    machine.learn("Apply")
    machine.pulled()
    content = b"\xef\xbb\xbf" + machine.file.read_bytes().replace(b"\n", b"\r\n")
    machine.file.write_bytes(content)
    assert (machine.pulled(), machine.file.read_bytes()) == (["Apply"], content)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2\nmore: yes", ":2: format: a newer synthmon"),
        ("  - {job", "<<<<<<< HEAD\n  - {job", ":7: a merge conflict starts here"),
        ("role:", "kind:", ":7: steps.controls.kind: this file has no such key"),
        ("job: click", "job: press", ":7: steps.controls.job:"),
        (', name: "Apply"', "", ":7: steps.controls: a control needs"),
        ('"Apply"}', '"Apply"', ":7: this [ or { is not closed"),
        ("role:", "tool: navigate, role:", ":7: steps.controls: this `tool` does not go"),
        ("role:", "text: /wipe, role:", ":7: steps.controls: the step does not give this `text`"),
        ("  controls:", "  members_only: [Home]\n  controls:", ":6: steps.members_only: this file has no such key"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_not_written_over(machine, old, new, message):
    machine.learn("Apply")
    machine.pulled()
    machine.file.write_text(broken := machine.file.read_text().replace(old, new))
    for command in (["validate"], ["heals", "pull"]):
        assert f"learned/notes.yaml{message}" in machine.synthmon(*command, code=2)
    assert machine.file.read_text() == broken


@pytest.mark.parametrize(
    ("words", "typed", "message"),
    [
        (["pull", "--from", "-"], "", "is not what `synthmon heals export` prints"),
        (["pull", "--from", "-"], json.dumps({"format": 2}), "comes from a newer synthmon"),
        (["pull", "--from", "nothing.json"], None, "cannot read nothing.json"),
        (["pull", "--from", "-", "--ec2"], None, "give one of them"),
        (["pull", "note"], None, "no flow is named `note`"),
        (["list", "--ec2"], None, "only with `heals pull`"),
    ],
)
def test_bad_input_is_refused(machine, words, typed, message):
    assert message in machine.synthmon("heals", *words, typed=typed, code=2)


def test_a_machine_that_has_learned_nothing_says_where_to_pull_from(machine):
    assert "--ec2 or --from" in machine.synthmon("heals", "pull")
