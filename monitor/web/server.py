"""Listens on an address, decides who is answered there, and sets the headers of every answer."""

import base64
import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Collection
from dataclasses import dataclass, field

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from monitor.config.envfile import DASHBOARD_PASSWORD
from monitor.web.rendering import POLICY

INERT = POLICY.format(images="'self' data:", forms="'self'") + "; frame-ancestors 'none'"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Access:
    password: str | None = field(default=None, repr=False)
    hosts: Collection[str] = ()
    controls: bool = False  # whether those who are answered may change things too

    def refusal(self, headers: Headers) -> Response | None:
        if self.password:
            if secrets.compare_digest(_offered(headers)[1], self.password.encode(errors="surrogateescape")):
                return None
            challenge = {"WWW-Authenticate": 'Basic realm="synthmon", charset="UTF-8"'}
            return PlainTextResponse("Give the dashboard's password, with any username.\n", 401, challenge)
        if self._knows(re.sub(r":\d*$", "", headers.get("host", "")).lower()):
            return None
        advice = f"This host name is not allowed. Pass it to --allow-host, or set {DASHBOARD_PASSWORD}.\n"
        return PlainTextResponse(advice, 403)

    def _knows(self, host: str) -> bool:
        """Checks the Host header, since any site can point a name at this address and read us through a browser."""
        try:
            ipaddress.ip_address(host.strip("[]"))
        except ValueError:
            return "." not in host or host in map(str.lower, self.hosts)  # no public name is without a dot
        return True


def offered_name(headers: Headers) -> str:
    """Returns the username that was given. Any is accepted, so it only says who somebody claims to be."""
    return _offered(headers)[0].decode(errors="replace")


def _offered(headers: Headers) -> tuple[bytes, bytes]:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    try:
        name, _, password = base64.b64decode(credentials if scheme.lower() == "basic" else "").partition(b":")
    except ValueError:
        return b"", b""
    return name, password


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Content-Security-Policy", INERT)  # only the dashboard's own pages bring another
            await send(message)

        # A container's health check has no password, and its answer tells nothing about the sites. A job's address
        # is its own password.
        is_open = scope["path"] == "/healthz" or scope["path"].startswith("/ping/")
        refusal = None if is_open else self._access.refusal(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_with_headers)


class CannotListen(Exception):
    """The address cannot be used. The message gives the reason and a fix."""


def listen(host: str, port: int, *, beyond_loopback: bool) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 if it has both
    except (OSError, UnicodeError):
        raise CannotListen(f"--host: `{host}` is not an address; give one such as 127.0.0.1 or 0.0.0.0") from None
    if not (beyond_loopback or ipaddress.ip_address(address[0]).is_loopback):
        raise CannotListen(
            f"other machines could reach {host}, and the dashboard shows signed-in pages; set {DASHBOARD_PASSWORD}, "
            "or pass --no-password if something else guards the port"
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise CannotListen(f"cannot listen on {host}:{port} ({reason}); choose another --port or --host") from None
    # Without this, the body of each answer waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=5
    )
    return uvicorn.Server(config)
