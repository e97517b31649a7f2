"""How the steps that need no site are written, and the examples of them."""

import shutil

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.errors import ConfigError
from monitor.config.project import load_project
from tests.docs.samples import ROOT
from tests.support.bench import outcome
from tests.support.dnsmasq import PROGRAM, dnsmasq
from tests.support.editor import complaints
from tests.support.registry import register


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("tcp: db.internal", "has no port"),
        ("tcp: db.internal:70000", "port is too large"),
        ("tcp: postgres://me:pw@db.internal:5432/app", "not a host and a port"),
        ("tcp: 10.0.0.300:22", "not a host and a port"),
        ("tcp: '{{ password }}.example.com:22'", "is a secret"),
        ("dns", "has no value"),
        ("dns: https://example.com", "not a host's name"),
        ("dns: {name: example.com, type: TXTT}", "did you mean `TXT`?"),
        ("dns: {name: example.com, expect: mail.example.com}", "no A record looks like this"),
        ("dns: {name: example.com, type: MX, expect: 10}", "no MX record looks like this"),
        ("dns: {name: example.com, type: MX, expect: 'a.example.com, b.example.com'}", "no MX record"),
        ("dns: {name: example.com, expect: []}", "is empty"),
        ("dns: {name: 192.0.2.1, type: A}", "only a PTR"),
        ("dns: {name: example.com, server: 'https://dns.example.com/q'}", "not a host and a port"),
        ("domain", "is on no public domain"),
        ("domain: co.uk", "no registry has this name"),
        ("domain: db.internal", "no registry has this name"),
        ("domain: {name: example.com, server: rdap.example.com}", "start it with https://"),
        ("heartbeat: {grace: 1m}", "`every` is missing"),
        ("heartbeat: daily", "not a duration"),
        ("heartbeat: 1h\n- heartbeat: 1d", "a flow watches one job"),
    ],
)
def test_a_mistake_has_its_line_and_a_fix(bench, step, said):
    bench.write(step)
    with pytest.raises(ConfigError) as refused:
        load_project(bench.root)
    assert str(refused.value).startswith("flows/check.yaml:5: ") and said in str(refused.value)


def test_a_heartbeat_is_neither_cleanup_nor_part_of_another_flow(bench):
    bench.write("heartbeat: 1h")
    (bench.root / "flows/a.yaml").write_text("steps: [use: check]")
    (bench.root / "flows/b.yaml").write_text("steps: [dns: example.com]\ncleanup: [heartbeat: 1h]")
    with pytest.raises(ConfigError) as refused:
        load_project(bench.root)
    assert [(problem.file, problem.line) for problem in refused.value.problems] == [
        ("flows/a.yaml", 1),
        ("flows/b.yaml", 2),
    ]


@pytest.mark.parametrize(
    ("keys", "schedule"),
    [({}, "every 1 minute"), ({"schedule": "every 5m"}, "every 5 minutes"), ({"schedule": "manual"}, None)],
)
def test_a_heartbeat_is_on_a_schedule_unless_the_flow_says_otherwise(bench, keys, schedule):
    bench.write("heartbeat: 1d", **keys)
    flow = load_project(bench.root).flows["check"]
    assert (flow.schedule and flow.schedule.describe(), flow.steps[0].grace) == (schedule, 8640)


def test_a_job_that_pings_more_often_than_that_is_looked_at_as_often(bench):
    bench.write("heartbeat: 20s")
    flow = load_project(bench.root).flows["check"]
    assert (flow.schedule.interval, flow.steps[0].grace) == (20, 60)


def test_the_short_forms_load_and_fit_the_schema(bench):
    bench.profile["url"] = "https://www.example.com"
    bench.write("- domain\n- domain:\n- domain: example.org\n- {dns: example.com, name: Mine}\n- heartbeat: 1h")
    names = [step.name for step in load_project(bench.root).flows["check"].steps]
    assert names == ["domain", "domain", "domain: example.org", "Mine", "heartbeat"]
    assert complaints("flow", (bench.root / "flows/check.yaml").read_text()) == []


def test_a_flow_with_no_profile_has_the_default_one_if_there_is_such_a_file(bench):
    bench.write("tcp: '{{ host }}:22'", profile=None)
    (bench.root / "profiles/default.yaml").write_text("url: https://example.com\nvars: {host: db.internal}")
    assert [check.profile.url for check in load_project(bench.root).checks()] == ["https://example.com"]


@pytest.mark.skipif(not PROGRAM, reason="dnsmasq is not installed")
def test_the_example_flows_pass_in_a_project_that_has_nothing_else(bench, site):
    (bench.root / "flows").mkdir()
    shutil.copy(ROOT / "flows/backup.yaml", bench.root / "flows")
    register(site)
    with dnsmasq("--mx-host=example.com,mail.example.com") as server:
        text = (ROOT / "flows/services.yaml").read_text()
        here = {"db.example.com:5432": f"127.0.0.1:{site.server_port}", "ns.example.com": server}
        for there, address in (here | {"valid_for:": f"server: '{site.url}', valid_for:"}).items():
            assert there in text
            text = text.replace(there, address)
        (bench.root / "flows/services.yaml").write_text(text)
        assert CliRunner().invoke(app, ["ping", "backup", "--project", str(bench.root)]).exit_code == 0
        results = bench.run_as_written()
    assert [(result.check, outcome(result), result.site) for result in results] == [
        ("backup/default", "healthy", None),
        ("services/default", "healthy", None),
    ]
