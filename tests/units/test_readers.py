import pytest

from monitor.browser.bodies import BodyReader, SocketReader
from monitor.browser.network import LIMIT, RequestLog
from monitor.domain.streams import interrupts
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
        ('data: {"text": "Hi"}\r\rdata: {"error":\rdata: {"message": "gone"}}\r\r', True),
        ('data: {"text": "Hi"}\n\ndata: {"type": "error"}\n\ndata: {"type": "data-usage", "data": {"n": 9}}\n\n', True),
        ('f:{"messageId":"m1"}\n0:"Hi"\n3:"gone"\nd:{"finishReason":"unknown"}\n', True),
        ('f:{"messageId":"m1"}\n0:"Hi"\nd:{"finishReason":"stop"}\n', False),
    ],
)
def test_a_body_fails_by_its_structure_and_not_by_its_prose(body, failed, size):
    assert read(body, size).failed is failed


@pytest.mark.parametrize(
    ("body", "interrupted"),
    [
        ('data: {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "sensitive"}]}\n\ndata: [DONE]\n\n', True),
        ('data: {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n', False),
        ('data: {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}\n\n', False),
        ('{"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "SAFETY"}]}', True),
        ('0:"Hi"\ne:{"finishReason":"tool-calls"}\n0:"there"\nd:{"finishReason":"content-filter"}\n', True),
        ('0:"Hi"\ne:{"finishReason":"tool-calls"}\n0:"there"\nd:{"finishReason":"stop"}\n', False),
    ],
)
def test_a_finish_reason_is_found_in_any_format(body, interrupted):
    reason = read(body, 7).finish_reason
    assert (reason is not None, interrupts(reason)) == (True, interrupted)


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
