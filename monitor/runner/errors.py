"""The two ways in which a run can end without a recorded result."""

from monitor.domain.result import Result


class Stopped(Exception):
    """The runner was closed, so there is no result."""


class NotRecorded(Exception):
    """There is a result, but it could not be stored."""

    def __init__(self, result: Result, why: str) -> None:
        super().__init__(f"the result of {result.check} could not be recorded: {why}")
        self.result = result
