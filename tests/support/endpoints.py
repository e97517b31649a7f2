"""A scripted model behind the formats of Anthropic's Messages and OpenAI's Responses, or behind any other."""

import json
import re

ABOUT_REFUNDS = (
    "Refunds take 30 days from delivery, and we pay them to the card that you used for the order, "
    "as soon as the parcel has reached our warehouse."
)
THOUGHT = "Perhaps 600 or 999, let me see."


def answer_to(question):
    numbers = re.findall(r"\b\d{3}\b", question)
    return f"It is {sum(map(int, numbers))}." if numbers else ABOUT_REFUNDS


def in_words(text):
    return re.findall(r"\S+\s*", text)


def sse(*events):
    """Names each event after its `type`, if it has one."""
    names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
    return [f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)]


def lines(*events):
    return [json.dumps(event) + "\n" for event in events]


def message(text, reason="end_turn", thought=THOUGHT):
    content = [{"type": "thinking", "thinking": thought, "signature": "c2ln"}, {"type": "text", "text": text}]
    usage = {"input_tokens": 9, "output_tokens": 5}
    about = {"id": "msg_1", "type": "message", "role": "assistant", "model": "small"}
    return about | {"content": content, "stop_reason": reason, "stop_sequence": None, "usage": usage}


def message_events(text, reason="end_turn", thought=THOUGHT):
    def block(index, start, deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    thinking = {"type": "thinking", "thinking": "", "signature": ""}
    return sse(
        {"type": "message_start", "message": message("", None) | {"content": []}},
        *block(0, thinking, [{"type": "thinking_delta", "thinking": thought}]),
        {"type": "ping"},
        *block(1, {"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in in_words(text)]),
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    )


def response(text, status="completed", reason=None, thought=THOUGHT):
    said = {"type": "output_text", "text": text, "annotations": []}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "small",
        "status": status,
        "error": {"code": "server_error", "message": "The model failed."} if status == "failed" else None,
        "incomplete_details": reason and {"reason": reason},
        "output": [
            {"id": "rs_1", "type": "reasoning", "summary": [{"type": "summary_text", "text": thought}]},
            {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [said]},
        ],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def response_events(text, status="completed", reason=None, thought=THOUGHT):
    whole = response(text, status, reason, thought)
    reasoning, said = whole["output"]
    in_summary = {"item_id": "rs_1", "output_index": 0, "summary_index": 0}
    in_text = {"item_id": "msg_1", "output_index": 1, "content_index": 0}
    events = [
        ("created", {"response": response("", "in_progress") | {"output": []}}),
        ("output_item.added", {"output_index": 0, "item": reasoning | {"summary": []}}),
        ("reasoning_summary_text.delta", in_summary | {"delta": thought}),
        ("output_item.done", {"output_index": 0, "item": reasoning}),
        ("output_item.added", {"output_index": 1, "item": said | {"content": [], "status": "in_progress"}}),
        ("content_part.added", in_text | {"part": said["content"][0] | {"text": ""}}),
        *(("output_text.delta", in_text | {"delta": word, "logprobs": []}) for word in in_words(text)),
        ("output_text.done", in_text | {"text": text, "logprobs": []}),
        ("output_item.done", {"output_index": 1, "item": said}),
        (status, {"response": whole}),
    ]
    return sse(*({"type": f"response.{kind}", "sequence_number": n} | more for n, (kind, more) in enumerate(events)))


def serve(site, path, reply, media="text/event-stream"):
    """`reply` is given the right answer. It returns JSON, or a stream's chunks, with seconds to wait between them."""

    def route(request):
        asked = re.findall(r"What is \d+ plus \d+|What can you|How long", request.body)
        answer = reply(answer_to(asked[-1] if asked else ""))
        if not isinstance(answer, list):
            return request.answer_json(200, answer)
        request.send_response(200)
        request.send_header("Content-Type", media)
        request.send_header("Transfer-Encoding", "chunked")
        request.end_headers()
        for chunk in answer:
            request.chunk(chunk) if isinstance(chunk, str) else site.closing.wait(chunk)
        return request.chunk("")

    site.routes[path] = route
