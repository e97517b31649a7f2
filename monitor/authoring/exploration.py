"""What exploring found. Everything in it has been scrubbed."""

from dataclasses import dataclass, field

from monitor.authoring.step_data import StepData
from monitor.domain.attempt import Outcome


@dataclass
class ExploredPage:
    route: tuple[str, ...]  # the links that lead to it from the start
    steps: tuple[StepData, ...]  # those that follow the links
    address: str
    title: str
    text: str
    view: str  # as a model reads it
    landmark: str | None = None


@dataclass
class Exploration(Outcome):
    pages: list[ExploredPage] = field(default_factory=list)  # the first is where the seed ends
    shows_account: bool = False  # so `login` needs no expected text to pass
    chat: ExploredPage | None = None
    troubles: list[str] = field(default_factory=list)
    left_alone: dict[str, str] = field(default_factory=dict)  # links by label, and why
