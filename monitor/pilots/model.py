"""The pilot of last resort: one conversation with a model about one task."""

import json

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from monitor.llm import turns
from monitor.llm.client import Model
from monitor.pilots.prompting import TOOLS, prompt

MAX_TURNS = 20
_MAX_MISSTEPS = 3  # answers that are no use: prose, broken calls, refused actions
_MAX_REPEATS = 3
_ARGUMENT_BYTES = 4000
_HISTORY_BYTES = 12_000


class ModelStuck(Exception):
    """This model is getting nowhere; a stronger one might."""


class ModelPilot:
    def __init__(self, model: Model, task: str, *, stronger: bool = False) -> None:
        self._model, self.stronger = model, stronger
        self._task = task
        self._turns: list[tuple[AIMessage, list[BaseMessage]]] = []
        self._view = ""  # only the latest is sent; each earlier one has shrunk to its reply's first line
        self._asked: list[tuple[str, str]] = []
        self._missteps = 0

    def choose(self) -> AIMessage:
        """Each of its calls must get a `reply` before the next turn."""
        while True:
            if len(self._asked) >= MAX_TURNS:
                raise ModelStuck(f"it had not finished after {MAX_TURNS} turns")
            answer = self._model.ask(self._messages(), TOOLS, stronger=self.stronger)
            # One broken call spoils its whole answer, whose other calls may rest on it.
            too_long = any(len(json.dumps(call["args"])) > _ARGUMENT_BYTES for call in answer.tool_calls)
            broken = too_long or bool(answer.invalid_tool_calls)
            calls = [] if broken else answer.tool_calls
            self._asked.append((json.dumps([(call["name"], call["args"]) for call in calls]), self._view))
            if calls and self._asked.count(self._asked[-1]) > _MAX_REPEATS:
                raise ModelStuck(f"it kept repeating {calls[0]['name'][:40]}")
            if calls:
                used_ids = [call["id"] for turn, _ in self._turns for call in turn.tool_calls]
                self._turns.append((turns.with_calls(answer, used_ids), []))
                return self._turns[-1][0]
            said, reminder = turns.with_reminder(answer)
            self._turns.append((said, [reminder]))
            self.misstep("its tool calls were malformed" if broken else "it called no tool")

    def reply(self, call_id: str, outcome: str) -> None:
        if self._turns:  # a stronger model may have just taken over, with a conversation of its own
            self._turns[-1][1].append(ToolMessage(outcome, tool_call_id=call_id))

    def add_to_reply(self, call_id: str, more: str) -> None:
        for reply in self._turns[-1][1]:
            if isinstance(reply, ToolMessage) and reply.tool_call_id == call_id:
                reply.content = f"{reply.content} {more}".rstrip()

    def show(self, view: str) -> None:
        self._view = view

    def misstep(self, what: str) -> None:
        self._missteps += 1
        if self._missteps >= _MAX_MISSTEPS:
            raise ModelStuck(what)

    def _messages(self) -> list[BaseMessage]:
        history: list[BaseMessage] = []
        for call, replies in reversed(self._turns):  # whole turns only: a reply without its call is refused
            turn = [call, *replies]
            if history and _size([*turn, *history]) > _HISTORY_BYTES:
                break
            history = [*turn, *history]
        messages = [SystemMessage(prompt("pilot")), HumanMessage(f"Task: {self._task}"), *history]
        messages[-1] = messages[-1].model_copy(update={"content": f"{messages[-1].content}\n\n{self._view}"})
        return messages


def _size(messages: list[BaseMessage]) -> int:
    """Reasoning is not counted, or a model that thinks at length would forget what it has done."""
    return sum(len(json.dumps([one.text, getattr(one, "tool_calls", None)])) + 100 for one in messages)
