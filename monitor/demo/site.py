"""A small chat product on loopback that can be redesigned or broken on request."""

import threading
from functools import partial
from http.server import ThreadingHTTPServer
from typing import Self

from monitor.demo.handler import Handler
from monitor.demo.states import STATES, Backend


class DemoSite:
    def __init__(self) -> None:
        self._backend = Backend()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, self._backend))
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.username = self._backend.username
        self.password = self._backend.password

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def set_state(self, name: str) -> None:
        if name not in STATES:
            raise ValueError(f"the demo site has no state {name!r}; it has {', '.join(STATES)}")
        self._backend.state = STATES[name]
