"""The two ways in which a run can end without a recorded result."""

from monitor.domain.attempt import Outcome
from monitor.domain.result import Result


class Stopped(Exception):
    """The runner was closed, so there is no result."""

    def __init__(self, cut_short: Outcome | None = None) -> None:
        super().__init__()
        self.cut_short = cut_short  # the attempt that was under way


class NotRecorded(Exception):
    """There is a result, but it could not be stored."""

    def __init__(self, result: Result, why: str) -> None:
        super().__init__(f"the result of {result.check} could not be recorded: {why}")
        self.result = result
