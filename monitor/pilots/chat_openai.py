"""Adapts the model's libraries: the SDK's requests get our time limits, and LangChain keeps other vendors' fields."""

import os
import threading
from concurrent.futures import Future
from typing import Any

import httpx2 as httpx
import openai
from langchain_core.language_models import LanguageModelInput
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI

from monitor.domain import awake
from monitor.domain.result import ModelUsage
from monitor.domain.statuses import retry_after
from monitor.domain.text import seconds

QUOTA_SPENT = "insufficient_quota"
_LONGEST_BACKOFF = 1  # seconds that the SDK waits before a retry, unless the server names a pause


class TimedClient(openai.DefaultHttpxClient):
    """Counts and limits each request of the SDK's, and stops a retry that cannot help."""

    def __init__(self, limit: float, deadline: float, usage: ModelUsage) -> None:
        """Gives each request `limit` seconds, and none beyond `deadline`, which is on the `awake` clock."""
        super().__init__(proxy=os.environ.get("OPENAI_PROXY") or None)
        self._limit, self._deadline, self._usage = limit, deadline, usage

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        self._usage.calls += 1
        response = self._send_in_time(request, options)
        if response.is_error:
            # The SDK must wait for the very pause that is checked against the deadline, so it is given no other.
            pause = retry_after(response.headers) or 0
            response.headers.pop("retry-after-ms", None)
            response.headers["retry-after"] = f"{pause:f}"
            is_too_late = awake.now() + max(pause, _LONGEST_BACKOFF) >= self._deadline
            if is_too_late or QUOTA_SPENT in response.text:
                response.headers["x-should-retry"] = "false"
        return response

    def _send_in_time(self, request: httpx.Request, options: dict[str, Any]) -> httpx.Response:
        """Sends within a limit on the whole, as the SDK's is per read. Raises TimeoutError, which is not retried."""
        limit, send = max(min(self._limit, self._deadline - awake.now()), 0), super().send
        outcome: Future[httpx.Response] = Future()

        def run() -> None:
            try:
                outcome.set_result(send(request, **options))
            except Exception as error:  # handed to the caller
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return outcome.result(limit)
        except (TimeoutError, httpx.TimeoutException):
            raise TimeoutError(f"it gave no answer in {seconds(limit)}") from None


_KEPT = "vendor_fields"
_STANDARD_IN_A_CALL = ("id", "type", "function", "index")
_REASONING = ("extra_content", "reasoning_content", "reasoning_details")


class ReplayingChatOpenAI(ChatOpenAI):
    """Sends back the fields that other vendors add to Chat Completions, which LangChain's client forgets.

    A thinking model signs its tool calls in such fields, and its server refuses the next request without them.
    These methods are private to LangChain, so pyproject.toml bounds its version.
    """

    def _create_chat_result(
        self, response: dict[str, Any] | openai.BaseModel, generation_info: dict[str, Any] | None = None
    ) -> ChatResult:
        result = super()._create_chat_result(response, generation_info)
        body = response if isinstance(response, dict) else response.model_dump(warnings=False)
        came = body["choices"][0]["message"]
        result.generations[0].message.additional_kwargs[_KEPT] = {
            "message": {key: came[key] for key in _REASONING if came.get(key) is not None},
            "calls": [
                {key: value for key, value in call.items() if key not in _STANDARD_IN_A_CALL}
                for call in came.get("tool_calls") or []
            ],
        }
        return result

    def _get_request_payload(
        self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, stop=stop, **kwargs)
        messages = self._convert_input(input_).to_messages()
        for message, sent in zip(messages, payload.get("messages", []), strict=False):  # Responses has none
            if kept := message.additional_kwargs.get(_KEPT):
                sent.update(kept["message"])
                for call, fields in zip(sent.get("tool_calls", []), kept["calls"], strict=False):
                    call.update(fields)
        return payload
