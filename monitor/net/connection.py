"""Sends one request on a connection of its own, with the time of each phase and a limit on the whole."""

import contextlib
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import httpcore2 as httpcore
import httpx2 as httpx

from monitor.domain.proxies import Proxies
from monitor.domain.result import Timings
from monitor.domain.site import Proxy, Site
from monitor.net import reach, tls
from monitor.net.reach import NoAnswer

_FOR_ONE_ADDRESS = 3  # seconds, while there are others to try
_PHASES = {"start_tls": "tls_ms", "receive_response_headers": "first_byte_ms"}
_BROKEN = (httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError, httpcore.ProxyError)
_PROXY_AUTH = "407"
_QUOTED_BYTES = re.compile(r""":? (bytearray\()?b['"].*""", re.DOTALL)  # from the wire, so they may be part of a secret


class _ShookHands(Exception):
    """Ends a request before any of it is sent."""


class Connection(httpcore.SyncBackend):
    def __init__(self, site: Site, url: httpx.URL, limit: float, timings: Timings) -> None:
        self._site, self._url, self._limit, self._timings = site, url, max(limit, 0.1), timings
        self._proxy = site.proxy or _proxy_of_environment(url)
        self._socket: socket.socket | None = None
        self._out_of_time = False
        self._phase_began = 0.0
        self._past_proxy = self._proxy is None
        self._on_handshake: Callable[[Any], None] = lambda _: None

    @contextlib.contextmanager
    def send(self, request: httpx.Request, context: ssl.SSLContext | None = None) -> Iterator[httpx.Response]:
        """Yields the answer, with its body still to be read. Raises NoAnswer."""
        trusted, url = tls.trusting(self._site.ca), request.url
        proxy = _for_the_library(self._proxy, trusted) if self._proxy else None
        # The library hands a proxy the host as it stands, so an IPv6 address needs its brackets back, except for TLS.
        host = b"[%b]" % url.raw_host if proxy and b":" in url.raw_host else url.raw_host
        for_tls = {"sni_hostname": url.host} if host != url.raw_host else {}
        # A time limit on each read would let a server that drips bytes go on for ever.
        alarm = threading.Timer(self._limit, self.cut)
        alarm.start()
        try:
            with (
                httpcore.ConnectionPool(context or trusted, proxy=proxy, network_backend=self) as pool,
                pool.stream(
                    request.method,
                    httpcore.URL(scheme=url.raw_scheme, host=host, port=url.port, target=url.raw_path),
                    headers=request.headers.raw,
                    content=request.content,
                    extensions={"trace": self._note, **for_tls},
                ) as answer,
            ):
                if self._proxy and str(answer.status) == _PROXY_AUTH:
                    raise httpcore.ProxyError(_PROXY_AUTH)
                yield httpx.Response(
                    answer.status, headers=answer.headers, content=answer.iter_stream(), request=request
                )
            if self._out_of_time:  # a body of no stated length just seems to end
                raise httpcore.ReadTimeout
        except (*_BROKEN, httpx.DecodingError) as error:
            raise self._explain(error) from None
        finally:
            alarm.cancel()
            if self._socket:
                self._socket.close()

    def certificates(self, context: ssl.SSLContext | None = None) -> list[tls.Issued]:
        """Returns the site's chain from a handshake, and sends no request. Raises NoAnswer."""
        chain: list[tls.Issued] = []

        def read(connection: Any) -> None:
            chain.extend(tls.chain_of(connection))
            raise _ShookHands

        self._on_handshake = read
        with contextlib.suppress(_ShookHands), self.send(httpx.Request("HEAD", self._url), context):
            pass
        return chain

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        began = time.monotonic()
        try:
            addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(socket.gaierror(str(error))) from None
        finally:
            self._timings.dns_ms = _since(began)
        resolved = time.monotonic()
        try:
            stream = self._connect(addresses, port, began + self._limit)
        finally:
            self._timings.connect_ms = _since(resolved)
        self._socket = stream.get_extra_info("socket").dup()  # TLS takes the original over
        if self._out_of_time:
            self.cut()
        return stream

    def _connect(self, addresses: list[str], port: int, deadline: float) -> httpcore.NetworkStream:
        for address in addresses[:-1]:
            with contextlib.suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return super().connect_tcp(address, port, min(_FOR_ONE_ADDRESS, self._limit / len(addresses)))
        return super().connect_tcp(addresses[-1], port, max(deadline - time.monotonic(), 0.1))

    def _note(self, event: str, details: dict[str, Any]) -> None:
        layer, phase, stage = event.split(".")
        if phase == "send_request_headers":
            self._past_proxy = True
        if phase in _PHASES and stage == "started":
            self._phase_began = time.monotonic()
        elif phase in _PHASES and (stage == "complete" or phase == "start_tls"):
            setattr(self._timings, _PHASES[phase], _since(self._phase_began))
        is_the_sites = layer == "proxy" or not self._proxy  # a proxy may have TLS of its own
        if phase == "start_tls" and is_the_sites:
            self._timings.first_byte_ms = None  # that was the proxy's
            if stage == "complete":
                self._on_handshake(details["return_value"].get_extra_info("ssl_object"))

    def cut(self) -> None:
        self._out_of_time = True
        with contextlib.suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def _explain(self, error: Exception) -> NoAnswer:
        if isinstance(error, httpcore.ProxyError) and str(error).startswith(_PROXY_AUTH):
            return NoAnswer(reach.PROXY_FAILED, "the proxy asks for a password, or refuses the one that it got (407)")
        if isinstance(error, httpcore.ProxyError):
            return NoAnswer(reach.TUNNEL_FAILED, f"the proxy answered {error}")
        if self._out_of_time or isinstance(error, httpcore.TimeoutException):
            code, why = reach.TIMED_OUT, "the connection timed out"
        else:
            code, why = _reason(error)
        return NoAnswer(code, why) if self._past_proxy else NoAnswer(reach.PROXY_FAILED, f"at the proxy, {why}")


def _for_the_library(proxy: Proxy, trusted: ssl.SSLContext) -> httpcore.Proxy:
    account = (proxy.account[0].encode(), proxy.account[1].encode()) if proxy.account else None
    return httpcore.Proxy(proxy.url, auth=account, ssl_context=trusted if proxy.url.startswith("https") else None)


def _reason(error: Exception) -> tuple[str, str]:
    match error.args[0] if error.args else None:
        case ssl.SSLCertVerificationError() as refused:
            return reach.BAD_CERTIFICATE, f"its TLS certificate was refused ({refused.verify_message.rstrip('.')})"
        case ssl.SSLError() as failed:
            return "ERR_SSL_PROTOCOL_ERROR", f"TLS failed ({failed.reason})"
        case socket.gaierror():
            return "ERR_NAME_NOT_RESOLVED", "its name does not resolve"
        case ConnectionRefusedError():
            return "ERR_CONNECTION_REFUSED", "the connection was refused"
        case OSError() as failed:
            return "ERR_CONNECTION_FAILED", f"the connection failed ({failed.strerror})"
    return "ERR_FAILED", _QUOTED_BYTES.sub("", str(error)).rstrip(".") or "the connection failed"


def _proxy_of_environment(url: httpx.URL) -> Proxy | None:
    """Returns the proxy that the browser would use."""
    if not (named := Proxies.of_environment().to_reach(url.scheme, url.raw_host.decode(), url.port)):
        return None
    try:
        return Proxy.parse(named)
    except ValueError:
        raise NoAnswer(reach.PROXY_FAILED, "the proxy in the environment is not an HTTP proxy") from None


def _since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
