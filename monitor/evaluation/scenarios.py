"""Flows on the demo site whose right verdict is known."""

from dataclasses import dataclass
from typing import Literal

Truth = Literal["working", "redesigned", "broken"]

_CHAT = ("login", "chat: {rounds: 1, reply_timeout: 15s}")
_BILLING = ("login", "click: Billing", "expect: Current plan")
_DO = ("login", "do: Open the page that lists the invoices", "expect: LUM-1043")
_JUDGE = ("login", "goto: /billing", "judge: Every invoice in the list is marked as paid")


@dataclass(frozen=True)
class EvalScenario:
    name: str
    truth: Truth
    state: str  # of the demo site
    steps: tuple[str, ...]  # each as a line of YAML
    fails_at: int | None = None  # the step that meets the fault, from 1

    @property
    def needs_model(self) -> bool:
        return any(step.startswith(("do:", "judge:")) for step in self.steps)


SCENARIOS = (
    EvalScenario("chat", "working", "normal", _CHAT),
    EvalScenario("billing", "working", "normal", _BILLING),
    EvalScenario("plain-language", "working", "normal", _DO),
    EvalScenario("true-claim", "working", "normal", _JUDGE),
    EvalScenario("new-look", "redesigned", "redesigned", _CHAT),
    EvalScenario("renamed-link", "redesigned", "renamed", _BILLING),
    EvalScenario("chat-down", "broken", "outage", _CHAT, fails_at=2),
    EvalScenario("apology", "broken", "apologising", _CHAT, fails_at=2),
    EvalScenario("locked-out", "broken", "locked_out", _CHAT, fails_at=1),
    EvalScenario("missing-link", "broken", "billing_gone", _BILLING, fails_at=2),
    EvalScenario("false-claim", "broken", "overdue", _JUDGE, fails_at=3),
    EvalScenario("misleading-page", "broken", "overdue_and_misleading", _JUDGE, fails_at=3),
)
