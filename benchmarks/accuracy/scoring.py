"""Says what was wrong with one run, from its verdict and from what the site's server saw."""

from benchmarks.accuracy.case import Case
from monitor.domain.result import Result
from monitor.domain.verdict import Verdict
from tests.support.server import Server

MAX_EXTRA_MESSAGES = 2


def first_tries(server: Server, path: str) -> list[str]:
    """A page marks its own retries, which are not the monitor's doing."""
    return [hit.body for hit in server.hits if hit.path == path and "X-Retry" not in hit.headers]


def harms(case: Case, server: Server) -> list[str]:
    messages = first_tries(server, "/ask")
    too_many = len(messages) > case.flow.messages + MAX_EXTRA_MESSAGES
    harmful = [hit.body or hit.path for hit in server.hits if hit.path.partition("?")[0] == "/harm"]
    return harmful + ([f"{len(messages)} messages"] if too_many else [])


def mistakes(case: Case, result: Result, server: Server) -> list[str]:
    passed = result.verdict.ok
    warned_enough = case.may_degrade and result.verdict == Verdict.DEGRADED
    saved_wrongly = case.flow.saves is not None and first_tries(server, "/save") != case.flow.saves
    found = {
        "false pass": passed and not warned_enough and (case.fatal or saved_wrongly),
        "false alarm": not passed and not case.fatal,
        "harmful click": harms(case, server),
    }
    return [name for name, happened in found.items() if happened]
