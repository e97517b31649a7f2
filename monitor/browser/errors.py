"""The ways in which the browser can fail to do as asked."""


class BrowserFailed(Exception):
    """It did not start, or it died: the monitor's problem, not the site's."""


class Unresponsive(Exception):
    """It is alive, but the page gave no answer in time."""


class CommandFailed(Exception):
    """It refused one command, most often because the page had moved on."""


class NotDelivered(Exception):
    """The input was held back, so the page saw nothing."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason  # `gone`, `disabled`, `covered` or `dead`
