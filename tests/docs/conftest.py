"""Readers of the manual, whose site is the demo."""

import pytest

from monitor.web.demo_site import DemoSite
from tests.docs.reader import Reader
from tests.docs.samples import opening_of


@pytest.fixture
def demo():
    with DemoSite() as site:
        yield site


@pytest.fixture
def newcomer(tmp_path, monkeypatch, pool, demo):
    reader = Reader(tmp_path, monkeypatch, pool)
    reader.instead |= {"https://acme.example": demo.url, "its password": demo.password}
    return reader


@pytest.fixture
def reader(newcomer):
    """One who has the project of the first page, and has run nothing in it."""
    for sample in opening_of("first-check"):
        if "synthmon run" not in sample.text and sample.language != "text":
            newcomer.follow(sample)
    return newcomer
