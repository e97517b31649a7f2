"""What goes wrong on a page without stopping a step, and how much of that is normal for a check."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from monitor.domain.stored import Stored

_MOST_KEPT = 1000  # of each list


@dataclass(frozen=True)
class ScriptError:
    """One that a page's script threw or logged. It is scrubbed."""

    text: str
    url: str  # of the script
    at: float  # on the `awake` clock
    uncaught: bool


@dataclass(frozen=True)
class Anomaly:
    """A broken image, an uncaught error, a refused request or the like."""

    signature: str  # the same from run to run, and from build to build
    description: str
    may_be_normal: bool = True  # otherwise only a person can accept it


class Baseline(Stored):
    """What a check's passing runs have shown. Requests are named by their signatures."""

    steps: tuple[str, ...] = ()  # the keys of those that have passed
    working: tuple[str, ...] = ()  # requests that succeeded
    in_json: tuple[str, ...] = ()  # those of them that were answered with JSON
    long_polls: tuple[str, ...] = ()  # requests that stay open
    harmless: tuple[str, ...] = ()  # anomalies
    new: tuple[str, ...] = ()  # the anomalies of the latest run that had any others

    def adding(self, **names: Iterable[str]) -> Self:
        """The oldest make room, so that a site whose addresses never repeat cannot fill the disk."""
        merged = {key: tuple(dict.fromkeys([*getattr(self, key), *more]))[-_MOST_KEPT:] for key, more in names.items()}
        return self.model_copy(update=merged)

    def accepted(self) -> Self:
        return self.adding(harmless=self.new).model_copy(update={"new": ()})
