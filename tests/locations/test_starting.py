import subprocess
import sys

import pytest

from tests.support.temporal import KEY

SERVER = "temporal: {address: '127.0.0.1:9', encryption_key: %s}"


def synthmon(root, *arguments, python=()):
    command = [sys.executable, *python, "-m", "monitor", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "settings", "reason"),
    [
        ("worker --location north", "", "no Temporal server"),
        ("worker --location north", "temporal: {address: '127.0.0.1:9'}", "no `encryption_key`"),
        ("worker --location local", SERVER % KEY, "coordinator's own browser"),
        ("daemon", SERVER % "'${NOT_SET}'", "NOT_SET"),
        ("run", SERVER % "short", "shorter than 16"),
        ("validate", "", "need a Temporal server"),
    ],
)
def test_nothing_starts_without_a_server_and_a_key(bench, command, settings, reason):
    bench.write("request: /", locations=["north"])
    (bench.root / "synthmon.yaml").write_text(settings)
    done = synthmon(bench.root, *command.split())
    assert (done.returncode, reason in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("flow", "options"), [({}, ()), ({"locations": "Local"}, ()), ({"locations": "north"}, ("--location=local",))]
)
def test_a_run_from_here_alone_needs_no_server_and_loads_no_sdk(bench, site, flow, options):
    site.routes["/"] = "Hello"
    bench.settings |= {"temporal": {"address": "127.0.0.1:9", "encryption_key": KEY}} if options else {}
    bench.write("request: /", **flow)
    done = synthmon(bench.root, "run", *options, python=("-X", "importtime"))
    assert (done.returncode, "monitor.runner.runner" in done.stderr, "temporalio" in done.stderr) == (0, True, False)
