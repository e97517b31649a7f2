"""A turn on a check's schedule that did not go to plan."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

TurnKind = Literal["late", "skipped", "interrupted"]


@dataclass(frozen=True)
class MissedTurn:
    check: str
    due_at: datetime
    kind: TurnKind
    reason: str
    run_id: str | None = None
