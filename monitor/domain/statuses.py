"""Classes of HTTP status. A site may answer with any number, and `HTTPStatus(n)` raises on one it does not know."""

from http import HTTPStatus

SUCCESSES_AND_REDIRECTS = range(200, 400)
REDIRECTS = range(300, 400)
CLIENT_ERRORS = range(400, 500)
WITHOUT_CONTENT = (HTTPStatus.NO_CONTENT, HTTPStatus.RESET_CONTENT)


def is_error(status: int | None) -> bool:
    return (status or 0) >= HTTPStatus.BAD_REQUEST


def is_server_error(status: int | None) -> bool:
    return (status or 0) >= HTTPStatus.INTERNAL_SERVER_ERROR


def is_redirect_or_error(status: int) -> bool:
    return status >= HTTPStatus.MULTIPLE_CHOICES
