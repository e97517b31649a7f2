import socket
from datetime import timedelta
from types import SimpleNamespace

import pytest

from monitor.alerts import self_checks
from monitor.alerts.channels import sns
from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.cli.demo import NoticeCollector
from monitor.store.home import Home
from tests.alerts.cloud import Mailbox, Storage, moto_endpoint, use_only
from tests.alerts.smtp import smtp_server
from tests.store.results import START, commit
from tests.support.server import Server


class Watched:
    """A project on disk, and a clock for its watchers."""

    def __init__(self, root):
        self.root, self.home, self.now = root, Home(root / ".synthmon"), START
        self.inbox = NoticeCollector()
        self.write("profiles/acme.yaml", "url: https://chat.example.com")
        self.write("flows/chat.yaml", "profile: acme\nsteps: [chat]")

    def write(self, name, text):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(text)

    def commit(self, result):
        """The clock moves on to the end of the run."""
        commit(self.home, result, alert=True)
        self.now = max(self.now, result.started_at + timedelta(milliseconds=result.duration_ms))
        attempt = self.home.run_dir(result.run_id) / "attempt-1"
        attempt.mkdir()
        for name in ["02-chat.png", "page.html.txt", "trace.jsonl"]:
            (attempt / name).write_text(f"content of {name}")
        return result

    def wait(self, **length):
        self.now += timedelta(**length)

    def watcher(self, **options):
        return Watcher(self.home, ProjectFiles(self.root), clock=lambda: self.now, **options)

    def listener(self):
        """A watcher whose only destination is `inbox`."""
        return self.watcher(only=self.inbox)

    def notices(self, *results, watcher=None, can_wait=False):
        """What one pass sends after these results. Without `watcher`, it is the first pass after a restart."""
        for result in results:
            self.commit(result)
        (watcher or self.listener()).drain(can_wait=can_wait)
        return self.inbox.collect()

    def subjects(self, *results, **options):
        return [notice.subject.removeprefix("[synthmon] ") for notice in self.notices(*results, **options)]


@pytest.fixture(autouse=True)
def disk(monkeypatch):
    """Room to spare, whatever this machine has. A test may take it away."""
    space = SimpleNamespace(f_frsize=1000, f_blocks=50_000_000, f_bavail=40_000_000, f_files=10**6, f_favail=10**6)
    monkeypatch.setattr(self_checks, "os", SimpleNamespace(statvfs=lambda _: space))
    return space


@pytest.fixture
def smtp():
    with smtp_server() as server:
        yield server


@pytest.fixture
def webhook():
    with Server() as server:
        server.channel = server.url.replace("http://", "json://") + "/hook/s3cret-token"
        yield server


@pytest.fixture(scope="session")
def endpoint():
    with moto_endpoint() as url:
        yield url


@pytest.fixture
def dead_endpoint():
    """A port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def watched(tmp_path, endpoint, monkeypatch):
    use_only(endpoint, monkeypatch)
    monkeypatch.setattr(sns, "_SECONDS_BETWEEN", 0)  # moto has no rate limit to stay under
    return Watched(tmp_path)


@pytest.fixture
def mailbox(watched, endpoint, monkeypatch):
    mailbox = Mailbox(endpoint)
    monkeypatch.setenv("SNS_TOPIC_ARN", mailbox.topic)
    return mailbox


@pytest.fixture
def storage(watched, endpoint, monkeypatch):
    storage = Storage(endpoint)
    monkeypatch.setenv("S3_BUCKET", storage.bucket)
    monkeypatch.setenv("S3_PREFIX", "evidence/")
    return storage
