import pytest

from monitor.store.home import Home
from tests.web.serving import served


@pytest.fixture
def home(tmp_path):
    files = {
        "profiles/acme.yaml": "url: https://chat.example.com",
        "flows/chat.yaml": "profile: acme\ndescription: Customers can chat\nschedule: every 5m\nsteps: [chat]",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return Home(tmp_path / ".synthmon")


@pytest.fixture
def client(tmp_path, home):
    with served(tmp_path) as client:
        yield client
