"""Listening on an address, and answering there."""

import ipaddress
import os
import socket

import uvicorn
from starlette.types import ASGIApp

from monitor.web.access import PASSWORD_VARIABLE


class CannotListen(Exception):
    """With the reason and a fix."""


def listen(host: str, port: int, *, beyond_loopback: bool) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 if it has both
    except (OSError, UnicodeError):
        raise CannotListen(f"--host: `{host}` is not an address; give one such as 127.0.0.1 or 0.0.0.0") from None
    if not (beyond_loopback or ipaddress.ip_address(address[0]).is_loopback):
        raise CannotListen(
            f"other machines could reach {host}, and the dashboard shows signed-in pages; set {PASSWORD_VARIABLE}, "
            "or pass --no-password if something else guards the port"
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise CannotListen(f"cannot listen on {host}:{port} ({reason}); choose another --port or --host") from None


def url_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", ws="none", timeout_graceful_shutdown=5
    )
    return uvicorn.Server(config)
