"""The opening examples of the architecture and of what synthmon can miss, followed on the demo site."""

from pathlib import Path

import pytest

from monitor.web.demo_site import DemoSite
from tests.docs.reader import Reader
from tests.docs.samples import Sample


@pytest.fixture
def reader(tmp_path, monkeypatch, pool):
    with DemoSite() as demo:
        reader = Reader(tmp_path, monkeypatch, pool)
        reader.instead |= {"https://acme.example": demo.url, "its password": demo.password}
        reader.follow(Sample("", "sh", "synthmon init https://acme.example --project monitoring\ncd monitoring"))
        yield reader


def test_what_it_can_miss(reader):
    reader.open("what-it-can-miss")
    assert "HEALTHY billing/acme" in reader.seen and "assumed" in reader.seen


def test_architecture(reader):
    Path("flows/billing.yaml").write_text("profile: acme\nsteps: [login]\n", encoding="utf-8")
    reader.open("architecture")
    assert "HEALTHY billing/acme" in reader.seen
