"""A project's files, with the last good versions that its state folder holds."""

from dataclasses import dataclass
from pathlib import Path

from monitor.config.errors import SecretUnavailable
from monitor.config.last_good import LastGood
from monitor.config.project import home_of
from monitor.store import last_good
from monitor.store.home import Home

_NAME = "configuration"


@dataclass(frozen=True)
class _InDatabase:
    home: Home

    def load(self) -> bytes | None:
        return last_good.load(self.home, _NAME)

    def save(self, value: bytes) -> None:
        last_good.save(self.home, _NAME, value)


def stored_files(root: Path, home: Path | None = None) -> LastGood:
    """It writes nothing until `start_saving` is called, and reads the database only if a file has a mistake."""
    try:
        return LastGood(root, _InDatabase(Home(home or home_of(root))))
    except SecretUnavailable:  # `.env` says where the state is, and its problem is reported with the others
        return LastGood(root)
