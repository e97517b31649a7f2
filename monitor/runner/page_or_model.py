"""When a chat fails, what the same site's other kind of chat says of where the fault is."""

from collections.abc import Iterator
from datetime import timedelta

from monitor.config.project import Check, Project
from monitor.domain.result import Result, StepResult
from monitor.domain.steps import Chat
from monitor.domain.verdict import Verdict
from monitor.runner.bookkeeping import Bookkeeping

_RECENT = timedelta(minutes=15)
# By whether the chat that failed is the API's, and whether the other works.
_FINDINGS = {
    (False, True): "The model's API answered {where}, so the fault is likely in the page or its own server.",
    (False, False): "The model's API failed too {where}, so the fault is likely in the model.",
    (True, True): "The chat on the page worked {where}, so the fault is likely in the API alone.",
    (True, False): "The chat on the page failed too {where}, so the fault is likely in the model.",
}


def with_diagnosis(result: Result, check: Check, project: Project, books: Bookkeeping) -> Result:
    at_fault = [chat for chat, done in _chats(check, result) if done.verdict == Verdict.UNHEALTHY][:1]
    if not at_fault or result.verdict != Verdict.UNHEALTHY:
        return result
    by_api = at_fault[0].api is not None
    for neighbour, run in _recent_runs(result, check, project, books):
        for chat, done in _chats(neighbour, run):
            if (chat.api is not None) != by_api and (done.verdict.ok or done.verdict == Verdict.UNHEALTHY):
                where = "in this run" if run is result else f"in {run.check} at {run.started_at:%H:%M} UTC"
                finding = _FINDINGS[by_api, done.verdict.ok].format(where=where)
                return result.model_copy(update={"health_description": f"{result.health_description} {finding}"})
    return result


def _chats(check: Check, result: Result) -> Iterator[tuple[Chat, StepResult]]:
    if len(result.steps) == len(check.flow.steps) + len(check.flow.cleanup):  # or the flow has been edited since
        pairs = zip(check.flow.steps, result.steps, strict=False)
        yield from ((step, done) for step, done in pairs if isinstance(step, Chat))


def _recent_runs(result: Result, check: Check, project: Project, books: Bookkeeping) -> Iterator[tuple[Check, Result]]:
    """This one, then those of the profile's other chats. A pass from before this outage began says nothing of it."""
    yield check, result
    profile, last_pass = check.profile.name, books.last_pass(check.name)
    since = max(result.started_at - _RECENT, last_pass.started_at) if last_pass else result.started_at - _RECENT
    for flow in project.flows.values():
        if flow.name != check.flow.name and profile in flow.profile and any(isinstance(s, Chat) for s in flow.steps):
            for other in project.checks([flow.name], profile):
                is_alike = all(check.vars.get(name, value) == value for name, value in other.vars.items())
                if is_alike and (run := books.last_result(other.name)) and run.started_at >= since:
                    yield other, run
