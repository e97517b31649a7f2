"""Each kind of step, and what runs it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from monitor.domain import steps
from monitor.graph import tasks
from monitor.graph.context import StepRun
from monitor.graph.http_steps import run_certificate, run_request
from monitor.graph.signing_in import run_login
from monitor.graph.subgraphs.chat import run_chat
from monitor.graph.subgraphs.task import Task, run_task


class StepKind(NamedTuple):
    run: Callable[[Any, StepRun], None]  # raises StepFailed
    node: str = "task"  # of the run graph


def of_tasks(tasks_of: Callable[[Any, StepRun], Iterator[Task]]) -> StepKind:
    def run(step: steps.Step, step_run: StepRun) -> None:
        tasks.open_site(step_run)
        for task in tasks_of(step, step_run):
            run_task(task)

    return StepKind(run)


_KINDS: dict[type[steps.Step], StepKind] = {
    steps.Login: StepKind(run_login, "login"),
    steps.Chat: StepKind(run_chat, "chat"),
    steps.Goto: of_tasks(tasks.goto),
    steps.Click: of_tasks(tasks.click),
    steps.Fill: of_tasks(tasks.fill),
    steps.Select: of_tasks(tasks.select),
    steps.Tick: of_tasks(tasks.tick),
    steps.Press: of_tasks(tasks.press),
    steps.Upload: of_tasks(tasks.upload),
    steps.Download: of_tasks(tasks.download),
    steps.Do: of_tasks(tasks.do),
    steps.Expect: of_tasks(tasks.expect),
    steps.Judge: of_tasks(tasks.judge),
    steps.Capture: of_tasks(tasks.capture),
    steps.HttpRequest: StepKind(run_request, "http"),
    steps.Certificate: StepKind(run_certificate, "http"),
}
NODES = ("chat", "http", "login", "task")


def kind_of(step: steps.Step) -> StepKind:
    return _KINDS.get(type(step)) or StepKind(type(step).run, "task" if step.needs_browser else "http")
