"""Sends an assistant's reply as JSON, as chunked text or as server-sent events."""

import json
import re
import time
from dataclasses import dataclass

from benchmarks.accuracy.case import send_json

TRANSPORTS = ("json", "text", "events")


@dataclass(frozen=True)
class Reply:
    answer: str = ""
    reasoning: str = ""
    holding: str = ""
    error: str = ""  # follows whatever else there is
    cut: bool = False
    finish_reason: str | None = None


def send_whole(ask, reply: Reply) -> None:
    """After a holding sentence, the page asks /later for the rest."""
    body = {"answer": reply.holding, "pending": True} if reply.holding else {"answer": reply.answer}
    send_json(ask, 200, body | {"reasoning": reply.reasoning, "finish_reason": reply.finish_reason})


def send_rest(ask, reply: Reply, plan: dict) -> None:
    time.sleep(plan["pause"])
    if reply.error:
        send_json(ask, plan["status"], {"message": reply.error})
    else:
        send_json(ask, 200, {"answer": reply.answer})


def stream(ask, reply: Reply, plan: dict) -> None:
    events = plan["transport"] == "events"

    def write(field: str, text: str) -> None:
        for piece in re.findall(r".{1,12}", text, re.DOTALL):
            ask.chunk(f"data: {json.dumps({field: piece})}\n\n" if events else piece)
            time.sleep(plan["gap"])

    ask.send_response(200)
    ask.send_header("Content-Type", "text/event-stream" if events else "text/plain; charset=utf-8")
    ask.send_header("X-Content-Type-Options", "nosniff")  # or Chromium holds the first kilobyte back
    ask.send_header("Transfer-Encoding", "chunked")
    ask.end_headers()
    if reply.reasoning:
        write("reasoning", reply.reasoning if events else f"<think>{reply.reasoning}</think>")
    if reply.holding:
        write("answer", f"{reply.holding}\n")
        time.sleep(plan["pause"])
    write("answer", reply.answer)
    if reply.cut or (reply.error and not events):  # plain text can only report an error by breaking
        ask.close_connection = True
        return
    if events and reply.finish_reason:
        ask.chunk(f"data: {json.dumps({'finish_reason': reply.finish_reason})}\n\n")
    if events:
        ask.chunk(_error_event(reply.error, plan["named_event"]) if reply.error else "data: [DONE]\n\n")
    ask.chunk("")


def _error_event(message: str, named: bool) -> str:
    if named:
        return f"event: error\ndata: {json.dumps({'message': message})}\n\n"
    return f"data: {json.dumps({'error': {'message': message}})}\n\n"
