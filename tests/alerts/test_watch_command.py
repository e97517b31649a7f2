import json
import resource
import subprocess
import sys

from monitor.config.project import load_project
from monitor.store.home import Home
from monitor.store.signals import last_beat
from tests.alerts.processes import eventually, started
from tests.store.results import failed, passed


def once(root, *python_options, **options):
    command = [sys.executable, *python_options, "-m", "monitor", "watch", "--once", "--project", root]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def test_once_exits_1_until_nothing_is_owed(watched, mailbox, dead_endpoint, monkeypatch):
    watched.commit(failed())
    monkeypatch.setenv("AWS_ENDPOINT_URL_SNS", dead_endpoint)
    done = once(watched.root)
    assert done.returncode == 1 and "Still pending: 1" in done.stderr and "Traceback" not in done.stderr

    monkeypatch.delenv("AWS_ENDPOINT_URL_SNS")
    assert (once(watched.root).returncode, len(mailbox.new_mail())) == (0, 1)


def test_it_loads_neither_a_browser_nor_a_model(watched):
    watched.commit(failed())
    done = once(watched.root, "-X", "importtime")
    assert "Subject:" in done.stdout and "monitor.alerts" in done.stderr
    assert [name for name in ["selenium", "langgraph", "langchain", "openai"] if name in done.stderr] == []


def test_it_looks_where_the_runner_writes(watched):
    watched.write(".env", "SYNTHMON_HOME=elsewhere")
    watched.home = Home(load_project(watched.root).home)
    assert watched.commit(failed()).run_id in once(watched.root).stdout


def test_a_wrong_folder_is_refused(watched):
    done = once(watched.root / "flows")
    assert done.returncode == 2 and "is not a project" in done.stderr and "Traceback" not in done.stderr


def test_what_is_sound_in_broken_settings_is_used_from_the_start(watched, webhook):
    watched.write("synthmon.yaml", f"workers: 0\nalerts: {{remind_every: soon, apprise: '{webhook.channel}'}}")
    watched.commit(failed())
    done = once(watched.root)
    assert done.returncode == 0 and "synthmon.yaml:1" in done.stderr
    assert len(webhook.hits) == 2  # the outage, and that the file is broken


def test_a_notice_is_printed_whatever_the_locale(watched, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    watched.commit(failed(health_description="The café is shut."))
    assert "The café is shut." in once(watched.root, encoding="utf-8").stdout


def test_it_keeps_watching_until_sigterm(watched, mailbox):
    with started("watch", watched.root) as watch:
        for result in [failed(0), passed(1)]:
            watched.commit(result)
            [mail] = eventually(mailbox.new_mail, watch)
            assert result.run_id in mail["Message"]
    assert watch.returncode == 0
    lines = [json.loads(line) for line in (watched.root / "watch.log").read_text().splitlines()]
    assert (result.run_id, "chat/acme") in [(line.get("run_id"), line.get("check")) for line in lines]
    assert last_beat(watched.home, "watcher")


def test_it_alerts_when_not_a_byte_can_be_written(watched, mailbox):
    watched.commit(failed())
    done = once(watched.root, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert [mail["Subject"] for mail in mailbox.new_mail()] == [
        "[synthmon] DOWN chat/acme: server_error",
        "[synthmon] MONITOR ERROR monitor: cannot_record",
    ]
