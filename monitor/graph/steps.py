"""Each kind of step, and what runs it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from monitor.domain import steps
from monitor.graph import tasks
from monitor.graph.context import Work
from monitor.graph.http_steps import run_certificate, run_request
from monitor.graph.signing_in import run_login
from monitor.graph.subgraphs.chat import run_chat
from monitor.graph.subgraphs.task import Task, run_task


class Kind(NamedTuple):
    run: Callable[[Any, Work], None]  # raises StepFailed
    node: str = "task"  # of the run graph


def of_tasks(tasks_of: Callable[[Any, Work], Iterator[Task]]) -> Kind:
    def run(step: steps.Step, work: Work) -> None:
        tasks.open_site(work)
        for task in tasks_of(step, work):
            run_task(task)

    return Kind(run)


KINDS: dict[type[steps.Step], Kind] = {
    steps.Login: Kind(run_login, "login"),
    steps.Chat: Kind(run_chat, "chat"),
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
    steps.Hover: of_tasks(tasks.hover),
    steps.Reload: of_tasks(tasks.reload),
    steps.Back: of_tasks(tasks.back),
    steps.Capture: of_tasks(tasks.capture),
    steps.HttpRequest: Kind(run_request, "http"),
    steps.Certificate: Kind(run_certificate, "http"),
}
