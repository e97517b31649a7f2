"""Every `synthmon` line is parsed by its command, and run if it needs nothing but the demo site."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from functools import wraps
from importlib import import_module
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from monitor.cli.app import COMMANDS, app
from monitor.cli.demo import write_project
from monitor.web.demo_site import DemoSite
from scripts.reference import PAGES
from tests.docs.samples import ROOT, SAMPLES, TASKS, each, opening_of
from tests.support.bench import LOOPBACK_ONLY

# As a command, perhaps after a prompt or by its path; or anywhere, if one of its commands follows.
_CALL = re.compile(
    rf"(?:(?:^(?:\$ )?|&& |\| |/bin/)synthmon +(?=[a-z-])|(?<= )synthmon +(?=(?:{'|'.join(COMMANDS)})(?: |$)))(.*)"
)
_QUICK = ("validate", "status", "history", "stats", "heals", "schema", "mute", "unmute")
_FLOWS, _PROFILES = ("chat",), (None, "staging")  # those of the project below


def shell_lines(sample):
    is_shell = sample.language in ("sh", "bash", "console", "cron", "", "inline")
    is_diagram = "─" in sample.text
    return sample.text.replace("\\\n", " ").splitlines() if is_shell and not is_diagram else []


def arguments(text):
    """Up to a comment, a pipe or a redirection, and for the current project."""
    words = shlex.split(re.split(r" (?:\d?>|[<|&;#])", text)[0])
    if "--project" in words:
        del words[words.index("--project") : words.index("--project") + 2]
    return words


CALLS = [
    replace(sample, text=shlex.join(arguments(found[1])))
    for sample in SAMPLES
    for line in shell_lines(sample)
    if (found := _CALL.search(line))
]


def parsed(sample):
    """The outcome, and what the command would have been called with."""
    words, called = shlex.split(sample.text), {}
    if not words or words[0] not in COMMANDS:
        return CliRunner().invoke(app, words or ["--help"]), called
    module = import_module(f"monitor.cli.{COMMANDS[words[0]].module}")
    function = f"{words[0].replace('-', '_')}_command"
    with patch.object(module, function, wraps(getattr(module, function))(lambda **values: called.update(values))):
        return CliRunner().invoke(app, words), called


@each(CALLS)
def test_a_command_line_is_one_that_the_command_takes(sample):
    outcome, _ = parsed(sample)
    only_named = sample.language == "inline" and "Missing " in outcome.output
    assert outcome.exit_code == 0 or only_named, outcome.output or outcome.exception


def needs_only_the_demo(sample):
    name, (outcome, values) = sample.text.split(" ")[0], parsed(sample)
    flows = [*(values.get("flows") or values.get("names") or ()), *filter(None, [values.get("flow")])]
    has_placeholder = re.search(r"\b[A-Z]{2,}\b", sample.text)
    if outcome.exit_code or has_placeholder or set(flows) - set(_FLOWS) or values.get("name"):
        return False
    if name == "run":  # each takes seconds, so only those that are there to be copied
        return (
            sample.language != "inline"
            and values["profile"] in _PROFILES
            and not values["pilot"]
            and not values["headed"]
            and values["location"] in (None, "local")
        )
    return (name in _QUICK and values.get("action", "list") == "list") or bool(values.get("once"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    with DemoSite() as site:
        write_project(tmp_path, site)
        (tmp_path / "profiles/lumen.yaml").rename(tmp_path / "profiles/staging.yaml")
        (tmp_path / "flows/chat.yaml").write_text("profile: staging\ntags: [smoke]\nsteps: [login]\n")
        (tmp_path / "synthmon.yaml").write_text(json.dumps({"browser": {"args": LOOPBACK_ONLY}}))
        monkeypatch.chdir(tmp_path)
        yield tmp_path


@pytest.mark.slow
def test_the_lines_that_need_only_the_demo_site_work(project):
    followed = {sample.place for page in TASKS for sample in opening_of(page)}  # by each page's own test
    ran = list(dict.fromkeys(one.text for one in CALLS if one.place not in followed and needs_only_the_demo(one)))
    assert {"status", "watch --once"} <= set(ran)
    for words in map(shlex.split, ["run chat", *ran]):  # a run comes first, so that there is a history
        if words[0] in _QUICK:
            outcome = CliRunner().invoke(app, words)
            assert outcome.exit_code == 0, (words, outcome.output)
        else:
            done = subprocess.run([sys.executable, "-m", "monitor", *words], capture_output=True, timeout=300)
            assert done.returncode == 0, (words, done.stdout, done.stderr)


def test_every_make_target_exists():
    targets = re.search(r"(?m)^\.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split()
    lines = (line for sample in SAMPLES for line in shell_lines(sample))
    named = {
        target for line in lines for found in re.findall(r"^make((?: [a-z-]+)+)", line) for target in found.split()
    }
    assert "test" in named and named <= set(targets)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_generated_reference_is_current(path):
    assert path.read_text(encoding="utf-8") == PAGES[path](), "run `make reference`"
