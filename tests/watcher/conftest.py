import socket

import pytest

from monitor.store.commit import commit
from monitor.store.home import Home
from monitor.watcher.routing import Routing
from monitor.watcher.watcher import Watcher
from tests.watcher.cloud import Mailbox, Storage, moto_endpoint, use_only


class Watched:
    """A project on disk, and a clock for its watchers."""

    def __init__(self, root):
        self.root, self.home, self.now = root, Home(root / ".synthmon"), 0.0
        self.write("profiles/acme.yaml", "url: https://chat.example.com")
        self.write("flows/chat.yaml", "profile: acme\nsteps: [chat]")

    def write(self, name, text):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(text)

    def commit(self, result):
        commit(self.home, result, alert=True)
        attempt = self.home.run_dir(result.run_id) / "attempt-1"
        attempt.mkdir()
        for name in ["02-chat.png", "page.html.txt", "trace.jsonl"]:
            (attempt / name).write_text(f"content of {name}")
        return result

    def watcher(self):
        return Watcher(self.home, Routing(self.root).route, clock=lambda: self.now)


@pytest.fixture(scope="module")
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
