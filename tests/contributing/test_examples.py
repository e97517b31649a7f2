"""The examples in CONTRIBUTING.md, applied to a copy of the package as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys

from tests.docs.samples import ROOT
from tests.support.pages import page

_EDIT = re.compile(r"(?s)`(monitor/\S+\.py)`:\n\n```(python|diff)\n(.*?)```")


def apply(diff, text):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        before, after = ("".join(line[1:] for line in lines if line[0] != dropped) for dropped in "+-")
        assert text.count(before) == 1, hunk
        text = text.replace(before, after)
    return text


def test_a_new_step_rule_pilot_and_notifier_work(bench, site, tmp_path_factory):
    copy, edits = tmp_path_factory.mktemp("copy"), _EDIT.findall((ROOT / "CONTRIBUTING.md").read_text())
    shutil.copytree(ROOT / "monitor", copy / "monitor")
    assert [kind for _, kind, _ in edits[:3]] == [
        "python",
        "diff",
        "diff",
    ]  # a step is a file and a line; a rule, one edit
    for name, kind, text in edits:
        (copy / name).write_text(text if kind == "python" else apply(text, (copy / name).read_text()))

    def synthmon(*arguments):
        command, environment = [sys.executable, "-m", "monitor", *arguments], os.environ | {"PYTHONPATH": str(copy)}
        return subprocess.run(command, cwd=bench.root, env=environment, capture_output=True, text=True)

    site.routes |= {
        "/": page("Hello"),
        "/red": page("<p>Red</p><button name=x7 onclick=document.body.innerHTML=''>✕</button>"),
    }
    bench.settings["alerts"] = {"apprise": f"logfile://{bench.root}/notices"}
    bench.write("visit: {path: /red, times: 0}")
    assert "flows/check.yaml:5: steps.visit.times: too small" in synthmon("validate").stderr
    bench.write(
        "- visit: {path: '/{{ colour }}', times: 2}\n- click: x7", for_each={"colour": "red"}, step_timeout="2s"
    )
    visit, click = json.loads(synthmon("run", "--json").stdout)["steps"]
    assert (visit["name"], visit["verdict"], [hit.path for hit in site.hits].count("/red")) == (
        "visit: /red",
        "healthy",
        2,
    )
    assert (click["pilot"], click["rules"][0]["name"]) == ("field", "page_went_blank"), click
    assert synthmon("watch", "--once").returncode == 0
    assert "DOWN check/site[colour=red]: control_dead" in (bench.root / "notices").read_text()
