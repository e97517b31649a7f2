"""What is normal for a check's pages, as its good runs showed it."""

from monitor.domain.stored import Stored


class Baseline(Stored):
    steps: tuple[str, ...] = ()  # the keys of those that have had a good run
