import pytest


@pytest.fixture(autouse=True)
def in_the_project(bench, monkeypatch):
    bench.write("expect: Hello")
    monkeypatch.chdir(bench.root)
