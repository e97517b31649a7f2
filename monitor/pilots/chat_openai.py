"""LangChain's client, which forgets the fields that other vendors add to Chat Completions, made to keep them.

A thinking model signs its tool calls in such fields, and its server refuses the next turn without them.
"""

from typing import Any

import openai
from langchain_core.language_models import LanguageModelInput
from langchain_core.outputs import ChatResult
from langchain_openai import ChatOpenAI

_KEPT = "vendor_fields"
_STANDARD_IN_A_CALL = ("id", "type", "function", "index")
_REASONING = ("extra_content", "reasoning_content", "reasoning_details")


class ReplayingChatOpenAI(ChatOpenAI):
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
