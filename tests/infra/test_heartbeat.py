import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from monitor.api import Session, StepFailed
from monitor.cli.app import app
from monitor.store import pings
from monitor.store.home import Home
from monitor.store.signals import take_requests
from tests.support.bench import PASSWORD, outcome
from tests.web.serving import served, serving

STEP, MINUTE = "heartbeat: {every: 1h, grace: 10m}", 60


@pytest.fixture
def job(bench):
    bench.settings["retries"] = 1
    bench.write(STEP)
    return Job(bench)


class Job:
    def __init__(self, bench):
        self.bench, self.root, self.home = bench, bench.root, Home(bench.home)

    def ping(self, *arguments, flow="check"):
        return CliRunner().invoke(app, ["ping", flow, *arguments, "--project", str(self.root)])

    def address(self, option="--address"):
        return self.ping(option).stdout.strip()

    def check(self):
        [result] = self.bench.run_as_written()
        return result

    def let_pass(self, minutes):
        with closing(sqlite3.connect(self.home.database)) as db, db:
            db.execute("UPDATE pings SET awaited_since = awaited_since - ?1, at = at - ?1", [minutes * MINUTE])
            db.execute("UPDATE serve_gaps SET since = since - ?1, until = until - ?1", [minutes * MINUTE])


def test_a_job_that_never_pings_has_no_verdict_until_it_is_late_and_then_pages(job, notices):
    first = job.check()
    job.let_pass(69)
    waiting = [first, job.check(), job.check(), job.check()]
    assert {(result.verdict, outcome(result)) for result in waiting} == {("inconclusive", "no_ping_yet")}
    assert notices(*waiting) == []
    status = CliRunner().invoke(app, ["status", "--project", str(job.root)]).stdout
    assert "no_ping_yet" in status and "failing since" not in status
    job.let_pass(1.1)
    [notice] = notices(late := job.check())
    assert notice.subject.endswith("DOWN check/site: job_late") and "`synthmon ping check/site`" in notice.body
    assert late.attempts == 1


def test_a_job_is_healthy_until_it_is_late_and_recovers_with_its_next_ping(job, notices):
    assert (job.ping().exit_code, job.ping().output) == (0, "")
    job.let_pass(69)
    assert (outcome(healthy := job.check()), healthy.steps[0].proof) == ("healthy", "proved")
    job.let_pass(1.1)
    late = job.check()
    job.ping("--exit-status", "0", "--message", "only for a failure")
    assert [notice.subject for notice in notices(healthy, late, job.check())] == [
        "[synthmon] DOWN check/site: job_late",
        "[synthmon] RECOVERED check/site: was job_late",
    ]


def test_a_failure_stands_until_a_success_and_its_message_holds_no_secret(job):
    job.ping("--exit-status", "3", "--message", f"no room\x1b[2J\nfor {PASSWORD}")
    result = job.check()
    assert (outcome(result), result.steps[0].seen) == ("job_failed", "exit status 3: no room [2J for {{ password }}")
    job.ping("--fail")
    assert outcome(job.check()) == "job_failed"


def test_only_a_ping_that_changes_something_asks_the_daemon_for_a_run(job):
    def asked_after(*arguments):
        job.ping(*arguments)
        asked = take_requests(job.home, datetime.now(UTC))
        job.check()
        return bool(asked)

    assert [asked_after(), asked_after(), asked_after("--fail"), asked_after()] == [True, False, True, True]
    job.bench.write(STEP, enabled=False)
    assert not asked_after("--fail")


def test_a_clock_that_was_set_back_does_not_put_lateness_off(job):
    job.ping()
    job.let_pass(-10_000)
    job.check()
    job.let_pass(71)
    assert outcome(job.check()) == "job_late"


def test_each_check_has_its_own_job_and_one_ping_never_speaks_for_several(job):
    job.bench.write(STEP, for_each={"db": ["a/b", "c"]})
    refused = job.ping()
    assert refused.exit_code == 2 and "'check/site[db=a/b]'" in refused.output
    assert len({line.split()[0] for line in job.address().splitlines()}) == 2
    job.ping(flow="check/site[db=a/b]")
    assert list(map(outcome, job.bench.run_as_written())) == ["healthy", "no_ping_yet"]


@pytest.mark.parametrize(
    ("flow", "arguments", "said"),
    [
        ("chek", [], "did you mean `check`?"),
        ("page", [], "no flow or check with a `heartbeat`"),
        ("broken", [], "flows/broken.yaml:1"),
        ("check", ["--message", "oops"], "add --fail"),
        ("check", ["--address", "--fail"], "send no ping"),
    ],
)
def test_a_mistaken_ping_is_refused(job, flow, arguments, said):
    (job.root / "flows/page.yaml").write_text("profile: site\nsteps: [login]")
    (job.root / "flows/broken.yaml").write_text("steps: [heartbeat: soon]")
    refused = job.ping(*arguments, flow=flow)
    assert refused.exit_code == 2 and said in refused.output


def test_an_address_needs_no_password_and_opens_nothing_else(job):
    address = job.address()
    with served(job.root, password="hunter2", controls=True) as client:
        others = [f"{address}/start", f"{address}/", address[:-1], f"/ping/{'0' * 32}", "/ping/%2e%2e/metrics"]
        refusals = [*map(client.get, others), client.get("/ping/a%0Ab"), client.delete(address)]
        assert {answer.status_code for answer in refusals} <= {401, 404, 405}
        assert not any("<" in answer.text or "check" in answer.text for answer in refusals)
        assert outcome(job.check()) == "no_ping_yet"
        assert client.get(address, headers={"Host": "any.example"}).text == "OK\n"
        assert client.get("/metrics", auth=("job", address.removeprefix("/ping/"))).status_code == 401
    assert outcome(job.check()) == "healthy"


def test_an_address_takes_a_failure_with_the_start_of_its_body(job):
    address = job.address()
    with served(job.root) as client:
        assert client.post(f"{address}/7", data=f"<b>{address}</b> ".encode() + b"\xff" * 5_000_000).ok
        result = job.check()
        assert result.steps[0].seen.startswith("exit status 7: <b>/ping/***</b>") and len(result.steps[0].seen) <= 500
        assert "<b>/ping" not in client.get(f"/runs/{result.run_id}").text
        assert client.post(f"{address}/0").ok and outcome(job.check()) == "healthy"
        assert client.get(f"{address}/fail").ok and outcome(job.check()) == "job_failed"


def test_an_address_outlives_the_database_and_ends_when_it_is_replaced_or_its_flow_goes(job):
    old = job.address()
    for path in job.home.path.glob("history.db*"):
        path.unlink()
    assert job.address() == old
    with served(job.root) as client:
        new = job.address("--new-address")
        assert client.get(old).status_code == 404
        job.bench.write("login")
        assert client.get(new).status_code == 404
        job.bench.write(STEP)
        assert client.get(new).ok


def test_a_ping_that_cannot_be_stored_is_not_called_ok_and_no_run_passes(job):
    address = job.address()
    job.ping()
    with closing(sqlite3.connect(job.home.database)) as db:
        db.execute("DROP TABLE pings")
    with served(job.root) as client:
        answer = client.get(address)
    assert answer.status_code == 503 and str(job.root) not in answer.text
    assert job.check().verdict == "inconclusive"


def test_a_ping_that_serve_could_not_have_taken_is_the_monitors_error_for_one_more_turn(job, notices):
    address = job.address()
    with serving("serve", "--port", 0, "--project", job.root) as (client, _):
        assert client.get(address).ok
        while not (pulse := job.home.path / "serve.pulse").exists():
            time.sleep(0.05)
    job.let_pass(71)
    os.utime(pulse, (time.time() - 20 * MINUTE,) * 2)
    [notice] = notices(job.check())
    assert "MONITOR ERROR check/site: ping_missed" in notice.subject and "has not run since" in notice.body
    pings.note_serving(job.home, has_just_started=True)
    assert "did not run from" in job.check().health_description
    job.let_pass(71)
    assert "DOWN check/site: job_late" in notices(job.check())[0].subject


def test_a_session_judges_a_flows_pings_and_needs_no_profile(job):
    job.bench.write(STEP, profile=None)
    job.ping()
    with Session("default", project=job.root, flow="check") as session:
        assert session.heartbeat(every="1h").proof == "proved"
        with pytest.raises(StepFailed, match="job_late"):
            session.heartbeat(every="1ms", grace=0)


def test_cron_still_runs_a_projects_other_flows_when_only_a_heartbeat_has_a_schedule(job, site):
    (job.root / "flows/port.yaml").write_text(f"steps: [tcp: '127.0.0.1:{site.server_port}']")
    job.ping()
    command = [sys.executable, "-m", "monitor", "run", "--scheduled", "--json", "--project", job.root]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len(done.stdout.splitlines()) == 2
