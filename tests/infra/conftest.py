import socket

import pytest

from tests.support.desk import Desk


@pytest.fixture
def closed_port():
    """An address of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def notices(bench):
    """Gives the notices that the watcher sends for each result in turn."""
    desks = []

    def after(*results):
        desks[:] = desks or [Desk(bench.root, {})]
        return [notice for result in results for notice in desks[0].watch(result.ended_at, [result])]

    return after
