"""Measures how the text of a reply arrived, on a page or from an API: when, how quickly, and in how many pieces."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from monitor.domain.text import UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")  # where there are no spaces, a word is about two letters
_EDGE = 0.1  # of a reply; a page may draw a label long before the text, or a footer long after it
_MOMENT = 0.05  # seconds
_FEWEST_MOMENTS = 3
_LEAST_TIME = 0.2  # seconds


class Growth(NamedTuple):
    at: float  # seconds after sending
    length: int  # of the text by then


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """Describes the middle of a reply, which leaves out its first and last tenth. Times are in seconds."""

    words: int = 0  # of the whole reply
    began: float = 0  # after sending
    took: float = 0
    words_meanwhile: float = 0
    moments: int = 0  # at which more was seen
    in_one_piece: bool = False  # it was sent so, which a fast model's reply is not
    unseen: float = 0  # for how long the monitor may not have been looking

    @classmethod
    def of(cls, text: str, growth: Sequence[Growth], *, in_one_piece: bool, unseen: float) -> Self:
        if not growth or not (length := growth[-1].length):
            return cls()
        first, last = (next(seen for seen in growth if seen.length >= length * share) for share in (_EDGE, 1 - _EDGE))
        words = count_words(text)
        return cls(
            words=words,
            began=first.at,
            took=last.at - first.at,
            words_meanwhile=words * (last.length - first.length) / length,
            moments=len({(seen.at - first.at) // _MOMENT for seen in growth if first.at <= seen.at <= last.at}),
            in_one_piece=in_one_piece,
            unseen=unseen,
        )

    @property
    def words_per_second(self) -> float | None:
        """None unless the reply was seen to grow for long enough to tell."""
        if self.moments < _FEWEST_MOMENTS or self.took < max(_LEAST_TIME, self.unseen):
            return None
        return round(self.words_meanwhile / self.took, 1) or None


def count_words(text: str) -> int:
    return len(_WORD.findall(text))
