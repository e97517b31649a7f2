"""Loopback proxies. `Proxy` answers every request itself, and `Gateway` leads to the test's own servers alone."""

import base64
import select
import socket
from urllib.parse import urlsplit

from tests.support.server import Handler, Server


class _ProxyHandler(Handler):
    def do_GET(self):
        host = urlsplit(self.path if "://" in self.path else f"//{self.path}").hostname
        self.server.asked.append((host, str(self.headers)))
        status = self.server.statuses.get(host, 502)
        self.answer(
            status, f"<h1>{status}</h1>", {"Proxy-Authenticate": 'Basic realm="proxy"'} if status == 407 else {}
        )

    do_CONNECT = do_POST = do_GET


class Proxy(Server):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _ProxyHandler
        self.statuses, self.asked = {}, []


class _GatewayHandler(Handler):
    def do_GET(self):
        target, gateway = urlsplit(self.path if "://" in self.path else f"//{self.path}"), self.server
        self.close_connection = True
        gateway.asked.append(self.path)
        if self.headers["Proxy-Authorization"] != f"Basic {base64.b64encode(gateway.account.encode()).decode()}":
            return self.answer(407, "", {"Proxy-Authenticate": 'Basic realm="proxy"', "Connection": "close"})
        if not (server := gateway.hosts.get(target.hostname)) or server.closing.is_set():
            return self.answer(502, "", {"Connection": "close"})
        with socket.create_connection(("127.0.0.1", server.server_port)) as onward:
            if self.command == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                kept = "".join(
                    f"{name}: {value}\r\n"
                    for name, value in self.headers.items()
                    if "proxy" not in name.lower() and name != "Connection"
                )
                head = f"{self.command} {target.path}{'?' * bool(target.query)}{target.query} HTTP/1.1\r\n{kept}Connection: close\r\n\r\n"
                onward.sendall(head.encode() + self.rfile.read(int(self.headers["Content-Length"] or 0)))
            other = {onward: self.connection, self.connection: onward}
            while (ready := select.select(list(other), [], [], 10)[0]) and (data := ready[0].recv(65536)):
                other[ready[0]].sendall(data)
        return None

    do_CONNECT = do_POST = do_GET


class Gateway(Server):
    def __init__(self, account):
        super().__init__()
        self.RequestHandlerClass = _GatewayHandler
        self.account, self.hosts, self.asked = account, {}, []
