"""Telling a partial outage from a brief one and from noise, by a mark for each of a check's last runs. Pure."""

import math
import re

FAILED, RETRIED, DEGRADED, HEALTHY = "x", "r", "d", "."
WINDOW = 100  # runs
LASTING = 3  # bad runs in a row
_NEAR = 20
# So many setbacks in so many runs. One request in a hundred may fail without meeting either, and one in ten may not.
_KEEPS_COMING_BACK = ((4, _NEAR), (7, WINDOW))
_SHORT_SPELLS, _SHORT_SPELLS_IN = 3, 12
# The run in which an outage ends often passes on its retry, and that retry is part of the outage.
_SETBACK = re.compile(r"[xd]+r?|r")
_TELLING_RETRY = re.compile(r"(?<!x)r|rx")
_IN_DOUBT = 10  # healthy runs
_USUAL_GAPS = 8  # a steady fault stays away so long about once in 3,000 times


def is_unsteady(recent: str) -> bool:
    spells = re.findall("x+", recent[-_SHORT_SPELLS_IN:])
    flaps = sum(len(spell) < LASTING for spell in spells) >= _SHORT_SPELLS
    return flaps or any(len(_SETBACK.findall(recent[-runs:])) >= most for most, runs in _KEEPS_COMING_BACK)


def had_outage(recent: str, failures: int) -> bool:
    """Whether enough runs in a row have failed lately."""
    return FAILED * min(max(LASTING, failures), _NEAR) in recent[-_NEAR:]


def passes_needed(recent: str, *, unsteady: bool) -> int:
    """How many healthy runs in a row show that the trouble is over, and has not just missed a few."""
    trouble = recent.strip(HEALTHY)
    if unsteady:
        usual_gap = (len(trouble) + 5) / max(len(trouble) - trouble.count(HEALTHY), 1)  # a few runs overstate a rate
        return min(math.ceil(_USUAL_GAPS * usual_gap), WINDOW)
    spell = trouble.rpartition(HEALTHY)[2]
    looked_at = spell if FAILED * LASTING in spell else trouble  # an earlier retry says nothing of a total outage
    return _IN_DOUBT if has_retries(looked_at) else 1


def is_calm(recent: str) -> bool:
    """Whether a new setback would have nothing to do with the last."""
    return not recent.strip(HEALTHY) or recent.endswith(HEALTHY * _NEAR * 2)


def has_retries(recent: str) -> bool:
    return _TELLING_RETRY.search(recent[-_NEAR:]) is not None


def in_words(recent: str) -> str:
    """Such as `3 of its last 5 runs failed (60%)`."""
    counts = {"failed": FAILED, "passed only on a retry": RETRIED, "were degraded": DEGRADED}
    parts = [f"{recent.count(mark)} {what}" for what, mark in counts.items() if mark in recent]
    bad = len(recent) - recent.count(HEALTHY)
    return f"{bad} of its last {len(recent)} runs went wrong ({bad / len(recent):.0%}): {', '.join(parts)}"
