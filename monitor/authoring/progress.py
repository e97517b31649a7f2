"""How far `generate` has come. This is all that its checkpoint holds: no secret, and no page."""

from typing import Literal, TypedDict

from monitor.authoring.plain_steps import Entry

Status = Literal["open", "passed", "written", "declined", "exists", "needs_model", "suspected_bug", "gave_up"]


class Draft(TypedDict):
    author: str  # `rules`, or a model's name
    steps: list[Entry]
    cleanup: list[Entry]
    text: str  # the flow's file; empty if the model gave none
    failure: str
    cause: str  # of a failure on the live site
    evidence: str


class Item(TypedDict):
    """One scenario."""

    name: str
    title: str
    status: Status
    reason: str
    drafts: list[Draft]


class Progress(TypedDict):
    finished: list[Item]
    current: Item | None


def last_text(item: Item) -> str:
    return next((draft["text"] for draft in reversed(item["drafts"]) if draft["text"]), "")
