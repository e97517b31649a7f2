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
    model: str | None = None  # as the answer names it
    is_stream: bool = False
    is_completion: bool = False  # it has the shape of one
    has_ended: bool = False  # and has said so
    first_text_at: float | None = None  # on the `awake` clock

    @property
    def written(self) -> str:
        """Without the model's reasoning, which may hold the answer that it then fails to give."""
        return _REASONING.sub("", self.content)

    @property
    def reply(self) -> str:
        return self.written.strip()
