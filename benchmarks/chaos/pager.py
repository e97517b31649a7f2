"""A webhook that is choosy about what it takes."""

import json

from tests.support.server import Handler, Server


class Pager(Server):
    def __init__(self) -> None:
        super().__init__()
        self.channel = self.url.replace("http://", "json://") + "/page"
        self.routes["/page"] = self._answer
        self.titles: list[str] = []
        self.mend()

    def mend(self) -> None:
        self.refusals = self.hang_ups = 0  # of the next requests
        self.largest = 10**8

    def _answer(self, request: Handler) -> None:
        if self.hang_ups:
            self.hang_ups -= 1
            request.close_connection = True
        elif self.refusals:
            self.refusals -= 1
            request.answer(400)
        elif len(request.body) > self.largest:
            request.answer(413)
        else:
            self.titles.append(json.loads(request.body)["title"])
            request.answer(200)
