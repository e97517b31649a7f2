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


class ScriptedModel(Server):
    """Each of `answers` is used once, and the last one for ever."""

    def __init__(self):
        super().__init__()
        self.answers = [OK]
        self.routes["/v1/chat/completions"] = self._complete

    @property
    def requests(self):
        return [json.loads(hit.body) for hit in self.hits]

    def _complete(self, handler):
        messages = json.loads(handler.body)["messages"]
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if not _every_call_is_answered(messages):
            answer = (400, "tool call without its reply")
        if answer == "silence":
            self.closing.wait(30)
            return
        if isinstance(answer, tuple):
            status, body = answer[0], {"error": {"message": answer[1], "code": answer[1]}}
        else:
            message = answer(messages[-1]["content"]) if callable(answer) else answer
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": None} | message}
            usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}
            status, body = (
                200,
                {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage},
            )
        handler.answer(status, json.dumps(body), {"Content-Type": "application/json"})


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
