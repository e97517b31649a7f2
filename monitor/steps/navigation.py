"""`goto`, `reload` and `back`. Their rules are in `engine/navigation.py`, since any step may open the site."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from monitor.domain.placeholders import ADDRESS, names_in, placeholder
from monitor.engine.navigation import navigation_task, open_page
from monitor.engine.plan import Task, ToolCall
from monitor.engine.step import Account, Step
from monitor.engine.step_run import StepRun
from monitor.steps.options import Address, one_text


@dataclass(frozen=True, kw_only=True)
class Goto(Step):
    """Open a page of the site or of its `allowed_origins`, such as /pricing."""

    path: str = field(metadata=ADDRESS)

    written_as = one_text(Address)

    @property
    def address(self) -> str:
        return self.path

    def misfits(self, profile: Account, secrets: set[str]) -> Iterator[str]:
        for name in sorted(names_in(self.path) & secrets):
            yield f"{placeholder(name)} is a secret, which never goes in a URL; use a plain var"

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        yield open_page(step_run, self.path)


@dataclass(frozen=True, kw_only=True)
class Reload(Step):
    """Load the current page again."""

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        yield navigation_task(step_run, ToolCall("reload"), "reloading the page")


@dataclass(frozen=True, kw_only=True)
class Back(Step):
    """Go back one page, as the browser's Back button does."""

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        yield navigation_task(step_run, ToolCall("back"), "going back")
