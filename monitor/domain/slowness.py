"""The rule on a step that stays several times slower than its own history. It reads no clock and no file."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Self

from monitor.domain.script import Stored

RUNS_IN_A_ROW = 3
_TIMES_SLOWER = 3
_LEAST_CHANGE_MS = 250
_FEWEST_SAMPLES, _SAMPLES = 5, 20
_HARMLESS_LOAD_MS = 100
_SAMPLE_EVERY = timedelta(hours=4)  # so that the later samples span more than a quiet night or weekend


class StepTimes(Stored):
    """How long one step has waited for the site at one location, in milliseconds."""

    step: str = ""  # its name, for people
    first: tuple[int, ...] = ()  # the samples that make its usual time
    later: tuple[int, ...] = ()  # sparser ones since, which show whether the site has become quicker
    later_at: datetime | None = None
    over: tuple[int, ...] = ()  # the latest runs, while each has been over the limit
    spikes: tuple[int, ...] = ()  # those of them that will teach, if it turns out to be no slowdown

    @property
    def usual_ms(self) -> int | None:
        return _upper_quartile(self.first) if len(self.first) >= _FEWEST_SAMPLES else None

    @property
    def limit_ms(self) -> int | None:
        usual = self.usual_ms
        return None if usual is None else max(usual * _TIMES_SLOWER, usual + _LEAST_CHANGE_MS)

    @property
    def is_slow(self) -> bool:
        return len(self.over) >= RUNS_IN_A_ROW

    def accepted(self) -> Self:
        """Returns the times with the slowdown as the start of a new history."""
        return type(self)(step=self.step, first=self.over) if self.is_slow else self


def judge(times: StepTimes, ms: int, at: datetime, *, teaches: bool = True, own_ms: int = 0) -> tuple[StepTimes, bool]:
    """Returns a step's times after one more pass that waited `ms` for the site, and whether that pass is slow.

    `teaches` says that the run was healthy at its first attempt. `own_ms` is how much of `ms` may be our own load.
    """
    limit = times.limit_ms
    teaches = teaches and own_ms <= max(ms / 2, _HARMLESS_LOAD_MS)
    if limit is None or ms <= limit:
        spikes, times = times.spikes, times.model_copy(update={"over": (), "spikes": ()})
        return _taught(times, (*spikes, ms), at) if teaches else times, False
    if ms - own_ms > limit:  # otherwise this run cannot tell, and the step stays as it was
        over = (*times.over, ms)[-_FEWEST_SAMPLES:]
        may_be_a_spike = teaches and len(over) < RUNS_IN_A_ROW
        times = times.model_copy(update={"over": over, "spikes": (*times.spikes, ms) if may_be_a_spike else ()})
    return times, times.is_slow


def _taught(times: StepTimes, samples: tuple[int, ...], at: datetime) -> StepTimes:
    """Once it is learned, the usual time can only fall, so no slowdown becomes normal, however gradual."""
    if len(times.first) < _SAMPLES:
        return times.model_copy(update={"first": (*times.first, *samples)[:_SAMPLES]})
    if times.later_at and abs(at - times.later_at) < _SAMPLE_EVERY:
        return times
    later = (*times.later, samples[-1])[-_SAMPLES:]
    if len(later) == _SAMPLES and _upper_quartile(later) < _upper_quartile(times.first) / 2:
        return StepTimes(step=times.step, first=later)
    return times.model_copy(update={"later": later, "later_at": at})


def _upper_quartile(samples: Sequence[int]) -> int:
    """Unlike the median, it gives more room to a step whose times are spread out, as a model's replies are."""
    return sorted(samples)[math.ceil(len(samples) * 0.75) - 1]
