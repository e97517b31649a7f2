"""One check in full: what its page shows, and `/api/check` returns."""

from datetime import datetime

from pydantic import BaseModel

from monitor.daemon.status import CheckStatus
from monitor.domain.result import first_text_ms
from monitor.domain.verdict import Cause, Verdict
from monitor.store.incident_log import ended_episodes
from monitor.store.incidents import Episode
from monitor.store.scripts import HealStatus, ScriptFolder
from monitor.web.overview import CheckSummary, View

_RUNS, _HEALS = 96, 20


class Point(BaseModel):
    run_id: str
    started_at: datetime
    verdict: Verdict
    cause: Cause | None
    healed: bool
    health_description: str
    duration_ms: int
    first_text_ms: int | None  # of its slowest reply


class HealSummary(BaseModel):
    run_id: str
    at: datetime
    status: HealStatus
    changes: list[str]


class Detail(BaseModel):
    """Each list has the newest first."""

    at: datetime
    check: CheckSummary
    runs: list[Point]
    incidents: list[Episode]
    heals: list[HealSummary]


def detail_of(view: View, status: CheckStatus) -> Detail:
    [check], name, home = view.overview([status]).checks, status.check, view.home
    results = view.history.newest(name, _RUNS)
    site = next((result.site for result in results if result.site), None)
    heals = ScriptFolder(home.scripts, name, site).readable_heals() if site else []
    return Detail(
        at=view.now,
        check=check,
        runs=[Point(**vars(result), first_text_ms=first_text_ms(result.steps)) for result in results],
        incidents=[*filter(None, [check.incident]), *ended_episodes(home, name)],
        heals=[
            HealSummary(run_id=heal.id, at=heal.at, status=heal.status, changes=heal.changes)
            for heal in heals[::-1][:_HEALS]
        ],
    )
