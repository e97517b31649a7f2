from itertools import permutations

import pytest

from monitor.browser.network import Network
from monitor.domain.scrub import Scrubber

EVENT = {
    "context": "window",
    "navigation": None,
    "redirectCount": 0,
    "request": {
        "request": "1",
        "method": "POST",
        "url": "http://127.0.0.1/save",
        "headers": [],
        "goog:postData": "note",
    },
    "response": {"status": 500, "headers": []},
}
TELLINGS = {
    "began": lambda network: network.began(EVENT),
    "started": lambda network: network.answered(EVENT, complete=False),
    "completed": lambda network: network.answered(EVENT, complete=True),
}


@pytest.mark.parametrize("order", list(permutations(TELLINGS)), ids="-".join)
def test_a_request_has_its_answer_in_whatever_order_the_browser_tells_of_them(order):
    network = Network(None, Scrubber(), is_window=lambda _: True)
    for telling in order:
        TELLINGS[telling](network)
    [request] = network.log.requests
    assert (request.line, request.body, request.status, bool(request.ended)) == ("POST /save", "note", 500, True)
