"""An attempt's requests, in bounded memory. The newest are always kept, so recording never ends."""

from monitor.domain.traffic import Request

LIMIT = 4000
_AFTER_AN_ACTION = 200  # the requests that follow one are the likeliest to be its own


class RequestLog:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.dropped = 0
        self._pinned: set[int] = set()
        self._pins_left = 0

    def action_begins(self) -> None:
        self._pins_left = _AFTER_AN_ACTION

    def add(self, request: Request) -> None:
        if self._pins_left:
            self._pins_left -= 1
            self._pinned.add(id(request))
        self.requests.append(request)
        if len(self.requests) > LIMIT:
            self._thin_out()

    def _thin_out(self) -> None:
        """Old requests that went well go first."""
        going = {id(request) for request in sorted(self.requests, key=self._worth)[: LIMIT // 4]}
        self.requests = [request for request in self.requests if id(request) not in going]
        self._pinned -= going
        self.dropped += len(going)

    def _worth(self, request: Request) -> tuple[bool, bool]:
        is_open = request.ended is None
        return id(request) in self._pinned or request.top, is_open or (request.failed and not request.socket)
