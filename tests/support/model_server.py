"""An OpenAI-compatible server that gives scripted answers, and is as strict about requests as the real one."""

import json
import re

from tests.support.server import Server


def call(tool, on=None, **arguments):
    """`on` is the start of an element's line in the latest snapshot, such as `button "Save"`."""

    def answer(text):
        found = re.findall(rf"\[(e\d+)\] {re.escape(on)}", text) if on else []
        given = arguments | ({"ref": found[-1] if found else "none"} if on else {})
        return raw_call(tool, json.dumps(given))

    return answer


def raw_call(tool, arguments):
    return {"tool_calls": [{"id": "same", "type": "function", "function": {"name": tool, "arguments": arguments}}]}


OK = call("report_completion", health="OK", health_description="Done.")
ERROR = call("report_completion", health="ERROR", health_description="It is not there.")


def together(*answers):
    """Several raw calls in one answer."""
    return {"tool_calls": [one for answer in answers for one in answer["tool_calls"]]}


class ScriptedModel(Server):
    """Each of `answers` is used once, and the last one for ever. A tuple is an error: its status, code and type.

    With `thinks`, it names and signs each call, wants both back unchanged, and cannot be made to call a tool.
    """

    def __init__(self, thinks=False):
        super().__init__()
        self.answers, self.thinks = [OK], thinks
        self._signatures = {}
        self.routes["/v1/chat/completions"] = lambda handler: self._serve(handler, _chat_messages, _completion)
        self.routes["/v1/responses"] = lambda handler: self._serve(handler, _response_messages, _response)

    @property
    def requests(self):
        return [json.loads(hit.body) for hit in self.hits]

    def _serve(self, handler, read, write):
        request = json.loads(handler.body)
        messages = read(request)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if fault := self._fault(request, messages):
            answer = (400, fault)
        if answer == "silence":
            self.closing.wait(30)
            return
        if isinstance(answer, tuple):
            status, code, *kind = answer
            body = {"error": {"message": code, "code": code, "type": kind[0] if kind else "error"}}
        else:
            message = answer(messages[-1]["content"]) if callable(answer) else answer
            status, body = 200, write(self._signed(message) if self.thinks else message)
        handler.answer(status, json.dumps(body), {"Content-Type": "application/json"})

    def _fault(self, request, messages):
        calls = [one for message in messages for one in message.get("tool_calls") or []]
        if not _every_call_is_answered(messages):
            return "tool call without its reply"
        if len({one["id"] for one in calls}) < len(calls):
            return "two tool calls with one id"
        if self.thinks and request.get("tool_choice", "auto") != "auto":
            return "tool_choice must be auto"
        if self.thinks and any(one.get("extra_content") != self._signatures.get(one["id"], "none") for one in calls):
            return "tool call without its signature"
        return None

    def _signed(self, message):
        calls = []
        for one in message.get("tool_calls", []):
            name = f"id{len(self._signatures)}"
            self._signatures[name] = {"vendor": {"thought_signature": name * 1500}}
            calls.append(one | {"id": name, "extra_content": self._signatures[name]})
        return message | {"tool_calls": calls}


def _chat_messages(request):
    return request["messages"]


def _completion(message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": None} | message}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}
    return {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}


def _response_messages(request):
    """The Responses API's input in the other's form. A call's signature is the reasoning item before it."""
    messages, signature = [], None
    for item in request["input"]:
        if item["type"] == "reasoning":
            signature = json.loads(item["encrypted_content"])
        elif item["type"] == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            messages[-1].setdefault("tool_calls", []).append({"id": item["call_id"], "extra_content": signature})
            signature = None
        elif item["type"] == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        else:
            messages.append(dict(item))
    return messages


def _response(message):
    output = []
    if text := message.get("content"):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for one in message.get("tool_calls", []):
        if signature := one.get("extra_content"):
            reasoning = {"id": f"rs_{one['id']}", "summary": [], "encrypted_content": json.dumps(signature)}
            output.append({"type": "reasoning"} | reasoning)
        output.append({"type": "function_call", "id": f"fc_{one['id']}", "call_id": one["id"]} | one["function"])
    usage = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
    return {"id": "resp_1", "object": "response", "model": "m", "status": "completed", "output": output, "usage": usage}


def _every_call_is_answered(messages):
    expected = []
    for message in messages:
        if message["role"] == "tool":
            if not expected or expected.pop(0) != message["tool_call_id"]:
                return False
        elif expected:
            return False
        else:
            expected = [one["id"] for one in message.get("tool_calls") or []]
    return not expected
