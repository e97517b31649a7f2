import pytest

from monitor.browser.readers import BodyReader, SocketReader
from monitor.browser.request_log import LIMIT, RequestLog
from tests.rules.recorded import request


def read(body, size):
    answered = request("POST /ask", at=0)
    reader, data = BodyReader(answered), body.encode()
    for start in range(0, len(data), size):
        reader.feed(data[start : start + size])
    reader.finish()
    return answered


@pytest.mark.parametrize("size", [3, 10_000])
@pytest.mark.parametrize(
    ("body", "failed"),
    [
        ('{"errors": [{"message": "Nie można"}], "data": null}', True),
        ('{"data": {"saveNote": {"note": null, "userErrors": [{"field": "title"}]}}}', True),
        ('{"ok": false, "reason": "locked"}', True),
        ('{"jsonrpc": "2.0", "id": 4, "error": {"code": -32000}}', True),
        ('{"status": "error", "message": "No"}', True),
        ('{"errors": [], "id": 4}', False),
        ('{"error": null}', False),
        ('{"data": {"note": {"title": "Plan"}}, "errors": [{"message": "No avatar"}]}', False),
        ('{"reply": "An error occurred means that it broke."}', False),
        ('{"jobs": [{"name": "export", "status": "failed"}]}', False),
        ("error", False),
        ('data: {"text": "Hi"}\n\nevent: error\ndata: gone\n\n', True),
        ('data: {"text": "Hi"}\r\n\r\ndata: {"error": {"message": "gone"}}\r\n\r\ndata: [DONE]\r\n\r\n', True),
        ('{"text": "Hi"}\n{"type": "error"}', True),
        ('data: {"type": "tool_error"}\n\ndata: {"text": "Hi"}\n\n', False),
        ("data: error\n\n", False),
    ],
)
def test_a_body_fails_by_its_structure_and_not_by_its_prose(body, failed, size):
    assert read(body, size).failed is failed


def test_the_body_is_not_kept():
    assert "classified" not in str(vars(read('{"error": "classified"}', 100)))


@pytest.mark.parametrize(
    ("frames", "failed"),
    [
        (['{"type": "token", "text": "Hi"}', '{"type": "error"}'], True),
        (['42["error", {"message": "gone"}]', "3"], True),
        (['{"type": "token", "text": "error"}'], False),
        (['{"type": "error"}', *['{"type": "token", "text": "Hi"}'] * 3], False),
    ],
)
def test_a_socket_fails_when_it_ends_in_an_error_event(frames, failed):
    reader = SocketReader(request("GET /live", 101, at=0))
    for frame in frames:
        reader.feed(frame)
    assert reader.socket.failed is failed


def test_recording_never_ends():
    log, own, late = RequestLog(), request("POST /notes"), request("POST /notes", 500)
    log.action_begins()
    for one in (own, *(request("GET /tick") for _ in range(25_000)), late):
        log.add(one)
    assert (log.requests[0], log.requests[-1]) == (own, late)
    assert len(log.requests) <= LIMIT
    assert log.dropped + len(log.requests) == 25_002
