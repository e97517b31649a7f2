from itertools import permutations

import pytest

from monitor.browser.network import LIMIT, Network
from monitor.domain.scrub import Scrubber

SAVE = {"method": "POST", "url": "http://127.0.0.1/save", "headers": {"Accept": "*/*"}, "postData": "note"}
SAVED = {"method": "GET", "url": "http://127.0.0.1/saved", "headers": {}}


def response(sent, status):
    return {"url": sent["url"], "status": status, "headers": {}}


REDIRECT = {"redirectResponse": response(SAVE, 303), "redirectHasExtraInfo": True}
FROM_THE_PAGE = [
    ("requestWillBeSent", {"request": SAVE, "type": "Fetch"}),
    ("requestWillBeSent", {"request": SAVED, "type": "Fetch"} | REDIRECT),
    ("responseReceived", {"response": response(SAVED, 200), "hasExtraInfo": True}),
    ("loadingFinished", {}),
]
FROM_THE_WIRE = [
    ("requestWillBeSentExtraInfo", {"headers": {"Cookie": "a=1"}}),
    ("responseReceivedExtraInfo", {"statusCode": 303, "headers": {"Set-Cookie": "b=2"}}),
    ("requestWillBeSentExtraInfo", {"headers": {"Cookie": "a=1; b=2"}}),
    ("responseReceivedExtraInfo", {"statusCode": 200, "headers": {"Retry-After": "7"}}),
]


def told(events, network=None, name="1"):
    network = network or Network(None, Scrubber(), is_window=lambda _: True)
    for method, event in events:
        network.on_event("session", f"Network.{method}", event | {"requestId": name})
    return network


@pytest.mark.parametrize("order", sorted({"".join(order) for order in permutations("ppppwwww")}))
def test_each_hop_has_its_own_headers_however_the_page_and_the_wire_are_interleaved(order):
    sources = {"p": iter(FROM_THE_PAGE), "w": iter(FROM_THE_WIRE)}
    save, saved = told(next(sources[source]) for source in order).log.requests
    assert (save.line, save.body, save.status, save.sets_cookie, save.retry_after) == (
        "POST /save",
        "note",
        303,
        True,
        None,
    )
    assert (saved.line, saved.status, saved.sets_cookie, saved.retry_after) == ("GET /saved", 200, False, 7)
    assert save.transcript.sent_headers == [("Accept", "*/*"), ("Cookie", "a=1")]
    assert saved.transcript.sent_headers == [("Cookie", "a=1; b=2")]
    assert save.ended and saved.ended


@pytest.mark.parametrize("told_before", [0, 1])
def test_a_stopped_request_is_logged_once_whether_or_not_the_page_had_told_of_it(told_before):
    network = told(FROM_THE_PAGE[:told_before])
    stopped = network.paused({"requestId": "stop", "networkId": "1", "request": SAVE, "resourceType": "XHR"})
    [logged] = told(FROM_THE_PAGE[told_before:1], network).log.requests
    assert logged is stopped and logged.kind == "fetch"


def test_an_answer_to_a_request_that_was_never_told_of_is_recorded():
    [request] = told([("responseReceived", {"response": response(SAVED, 500), "hasExtraInfo": False})]).log.requests
    assert (request.line, request.status) == ("GET /saved", 500)


def test_an_open_request_gets_its_failure_after_thousands_of_others():
    network = told(FROM_THE_PAGE[:1], name="slow")
    [slow] = network.log.requests
    for number in range(2 * LIMIT):
        told([FROM_THE_PAGE[0], FROM_THE_PAGE[-1]], network, name=str(number))
    told([("loadingFailed", {"errorText": "net::ERR_TIMED_OUT"})], network, name="slow")
    assert slow.error == "net::ERR_TIMED_OUT"
