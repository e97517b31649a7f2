import pytest

from tests.watcher.cloud import REGION, moto_endpoint, use_only


@pytest.fixture(scope="package")
def endpoint():
    with moto_endpoint() as url:
        yield url


@pytest.fixture
def aws(endpoint, monkeypatch):
    use_only(endpoint, monkeypatch)
    monkeypatch.setenv("AWS_REGION", REGION)
