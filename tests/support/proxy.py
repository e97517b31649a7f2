"""A loopback proxy that forwards nothing: it answers every request itself, by the host that is asked for."""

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
