"""The ways in which a request with no browser can go wrong."""


class NoAnswer(Exception):
    """There was none, or it broke off. `code` is the browser's name for that, so that the same rules can read it."""

    def __init__(self, code: str, why: str) -> None:
        super().__init__(why)
        self.code = code


TIMED_OUT, BAD_CERTIFICATE = "ERR_TIMED_OUT", "ERR_CERT_INVALID"
PROXY_FAILED, TUNNEL_FAILED = "ERR_PROXY_CONNECTION_FAILED", "ERR_TUNNEL_CONNECTION_FAILED"


class TooLarge(Exception):
    """The answer's body is past the limit."""


class Untrusted(Exception):
    """With the origin that a secret would have gone to."""


class MailboxFailed(Exception):
    """Says why. It is the monitor's trouble, and not the site's."""
