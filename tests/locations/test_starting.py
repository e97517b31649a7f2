import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.temporal import KEY, PROGRAM, TemporalServer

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


def check_of_a_worker(folder, server):
    (folder / "synthmon.yaml").write_text(json.dumps({"temporal": server.settings}))
    return synthmon(folder, "worker", "--location=north", "--check")


@pytest.mark.skipif(not PROGRAM, reason="needs Temporal")
def test_the_check_of_a_worker_fails_where_standalone_activities_are_off(tmp_path):
    with TemporalServer(tuning=["activity.enableStandalone=false"]) as server:
        done = check_of_a_worker(tmp_path, server)
    assert (done.returncode, "activity.enableStandalone" in done.stdout + done.stderr) == (1, True), done.stderr


@pytest.mark.skipif(not PROGRAM, reason="needs Temporal")
def test_composes_server_has_a_file_and_an_hours_retention_and_passes_the_check(tmp_path):
    services = yaml.safe_load((Path(__file__).parents[2] / "compose.locations.yaml").read_text())["services"]
    options = [word.split("=", 1) for word in services["temporal"]["command"] if "=" in word]
    tuning = [value for name, value in options if name == "--dynamic-config-value"]
    with TemporalServer(tmp_path / Path(dict(options)["--db-filename"]).name, tuning) as server:
        update = [word.replace("temporal:7233", server.address) for word in services["temporal-retention"]["command"]]
        subprocess.run([PROGRAM, *update], check=True)
        describe = [
            PROGRAM,
            "operator",
            "namespace",
            "describe",
            f"--address={server.address}",
            "-n=default",
            "-o=json",
        ]
        assert json.loads(subprocess.check_output(describe))["config"]["workflowExecutionRetentionTtl"] == "3600s"
        done = check_of_a_worker(tmp_path, server)
    assert (done.returncode, "ran a standalone activity" in done.stdout) == (0, True), done.stderr
