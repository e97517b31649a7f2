"""Telling a check that keeps changing from one that has had an outage. Pure."""

from datetime import timedelta
from itertools import groupby

from monitor.domain.result import Result
from monitor.store.incidents import CheckState, Flapping

_FAILED, _PASSED = "x", "."
_WINDOW = 12  # runs
_SPELLS = 3  # separate spells of failure in the window
_SETTLED = 6  # runs in a row with one outcome
OUTAGE = 3  # failures in a row, which are an outage even of a check that flaps
_TOO_FAR_APART = timedelta(hours=6)  # for two runs to be part of one pattern


def counted(check_state: CheckState, result: Result, *, failed: bool) -> CheckState:
    """The check's state with one more result in its pattern."""
    apart = check_state.heard_at and result.started_at - check_state.heard_at > _TOO_FAR_APART
    before, flapping = (check_state.recent, check_state.flapping) if check_state.flapping or not apart else ("", None)
    recent = (before + (_FAILED if failed else _PASSED))[-_WINDOW:].lstrip(_PASSED)
    spells = [len(list(runs)) for outcome, runs in groupby(recent) if outcome == _FAILED]
    if flapping and (recent.endswith((_FAILED * _SETTLED, _PASSED * _SETTLED)) or not recent):
        recent, flapping = "", None
    elif flapping:
        flapping = Flapping(runs=flapping.runs + 1, failures=flapping.failures + (1 if failed else 0))
    elif failed and sum(length < OUTAGE for length in spells) >= _SPELLS and spells[-1] == 1:
        flapping = Flapping(runs=len(recent), failures=sum(spells))
    return check_state.model_copy(update={"recent": recent, "flapping": flapping})


def in_words(flapping: Flapping) -> str:
    return f"{flapping.failures} of its last {flapping.runs} runs failed ({flapping.failures / flapping.runs:.0%})"
