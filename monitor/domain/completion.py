"""What a chat's API has said to one message. None of it has been scrubbed."""

import re
from dataclasses import dataclass

_REASONING = re.compile(r"(?s)\A.*</think(ing)?>|<think(ing)?>.*|\A\s*<\w*\Z")  # the last is a tag still on its way


@dataclass(repr=False)
class Completion:
    content: str = ""
    body: str = ""  # of an answer that is no stream
    error: str | None = None  # the event that reported one
    finish_reason: str | None = None
    is_stream: bool = False
    is_completion: bool = False  # it has the shape of one
    has_ended: bool = False  # and has said so
    first_text_at: float | None = None  # on the `awake` clock

    @property
    def reply(self) -> str:
        """Without the model's reasoning, which may hold the answer that it then fails to give."""
        return _REASONING.sub("", self.content).strip()
