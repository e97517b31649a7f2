"""The files that a tab saves, and the limit on their size. Any click may start one that would fill the disk."""

import contextlib
import threading
from pathlib import Path

from monitor.browser.bidi import BidiConnection, Json

MAX_DOWNLOAD = 100_000_000  # bytes
_EVERY = 0.05  # seconds between looks at the folder


class Downloads:
    """It watches the folder, since the browser tells of no progress once a download's own window has closed."""

    def __init__(self, connection: BidiConnection, user: str, folder: Path) -> None:
        self._connection, self._user, self._folder = connection, user, folder
        self.files: list[Path] = []  # those that came whole
        self.too_large: set[str] = set()  # the ids of those that did not, for their size
        self._ends: dict[str, threading.Event] = {}

    def began(self, event: Json) -> None:
        end = self._ends[_id_of(event)] = threading.Event()
        threading.Thread(target=self._watch, args=[_id_of(event), end], daemon=True).start()

    def ended(self, event: Json) -> None:
        if event["status"] == "complete" and event.get("filepath"):
            if _is_too_large(file := Path(event["filepath"])):  # it came between two looks
                self.too_large.add(_id_of(event))
            else:
                self.files.append(file)
        if end := self._ends.get(_id_of(event)):
            end.set()

    def close(self) -> None:
        for end in list(self._ends.values()):
            end.set()

    def _watch(self, download: str, end: threading.Event) -> None:
        while not end.wait(_EVERY):
            if any(map(_is_too_large, self._folder.glob("*.crdownload"))):
                self.too_large.add(download)
                which = {"guid": download, "browserContextId": self._user}
                self._connection.post("goog:cdp.sendCommand", method="Browser.cancelDownload", params=which)
                return


def _id_of(event: Json) -> str:
    """Older browsers give it as the navigation's."""
    return str(event.get("download") or event["navigation"])


def _is_too_large(file: Path) -> bool:
    with contextlib.suppress(OSError):  # it has just been renamed, or is on another machine
        return file.stat().st_size > MAX_DOWNLOAD
    return False
