import subprocess
import sys

from monitor.config.project import load_project
from monitor.store.home import Home
from tests.store.results import failed
from tests.watcher.processes import eventually, started


def once(root, *python_options):
    command = [sys.executable, *python_options, "-m", "monitor", "watch", "--once", "--project", root]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_once_exits_1_until_nothing_is_owed(watched, mailbox, dead_endpoint, monkeypatch):
    watched.commit(failed())
    monkeypatch.setenv("AWS_ENDPOINT_URL_SNS", dead_endpoint)
    done = once(watched.root)
    assert done.returncode == 1 and "Still owed: 1" in done.stderr and "Traceback" not in done.stderr

    monkeypatch.delenv("AWS_ENDPOINT_URL_SNS")
    assert (once(watched.root).returncode, len(mailbox.new_mail())) == (0, 1)


def test_it_loads_neither_a_browser_nor_a_model(watched):
    watched.commit(failed())
    done = once(watched.root, "-X", "importtime")
    assert "Subject:" in done.stdout and "monitor.watcher" in done.stderr
    assert [name for name in ["selenium", "langgraph", "langchain", "openai"] if name in done.stderr] == []


def test_it_looks_where_the_runner_writes(watched):
    watched.write(".env", "SYNTHMON_HOME=elsewhere")
    watched.home = Home(load_project(watched.root).home)
    assert watched.commit(failed()).run_id in once(watched.root).stdout


def test_broken_settings_and_a_wrong_folder_are_refused(watched):
    watched.write("synthmon.yaml", "alert: {}")
    for root, reason in [(watched.root, "synthmon.yaml:1"), (watched.root / "flows", "is not a project")]:
        done = once(root)
        assert done.returncode == 2 and reason in done.stderr and "Traceback" not in done.stderr


def test_it_keeps_watching_until_sigterm(watched, mailbox):
    with started("watch", watched.root) as watch:
        for minute in range(2):
            result = watched.commit(failed(minute))
            [mail] = eventually(mailbox.new_mail, watch)
            assert result.run_id in mail["Message"]
    assert watch.returncode == 0
