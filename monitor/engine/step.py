"""What every step has in common, and a step with its variables filled in."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

from monitor.domain import locators
from monitor.domain.placeholders import REGEX, Variable, expand, in_address, in_json, inert, is_only_a_name, names_in

if TYPE_CHECKING:
    from monitor.engine.plan import Task
    from monitor.engine.step_run import StepRun

Fields = tuple[tuple[str, str], ...]  # each label, and its value


@dataclass(frozen=True, kw_only=True)
class Expectation:
    text: tuple[str, ...] = ()
    no_text: tuple[str, ...] = ()
    matches: tuple[str, ...] = field(default=(), metadata=REGEX)
    url: str | None = None
    title: str | None = None
    any: tuple[str, ...] = ()
    at_least: int | None = None  # times that each text and pattern must be there, and those of `any` together
    within: str | None = field(default=None, metadata=locators.NAME)  # a locator of the elements that are read
    exact: bool = False


class Form(NamedTuple):
    """How a step is written after its verb."""

    written: Any  # the type of what follows the verb
    values: Callable[[Any], tuple[Any, ...]]  # gives the step's own fields from that, in their order
    subject: Callable[[Any], str] = lambda _: ""  # gives what follows the verb in the step's name


class Account(Protocol):
    """What a step may ask of the profile that it is to run with."""

    name: str
    url: str

    @property
    def can_sign_in(self) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Step:
    """Each subclass is a verb of the flow language. Its fields are its options, and its docstring is what editors show.

    Its texts hold their `{{ name }}` placeholders until `expanded` fills them in.
    """

    name: str  # the user's, else `login`, `chat`, or the verb and its subject, as in `click: Billing`
    timeout: float | None = None  # seconds; replaces the flow's `step_timeout`
    optional: bool = False  # it is skipped if what it looks for first is not there
    skips: int = 0  # steps after it that are then skipped too: the rest of an optional `use`
    poll: float | None = None  # seconds for which it is repeated until it passes
    time_budget: float | None = None  # the `slow_after` beside its verb

    written_as: ClassVar[Form | None] = None  # needed only where the types of the fields do not say how it is written
    node: ClassVar[str] = "task"  # in the run graph: `task`, `login`, `chat`, or `direct` for no browser
    needs_site: ClassVar[bool] = True  # a flow in which no step does may leave its `profile` out
    signs_in: ClassVar[bool] = False
    only_looks: ClassVar[bool] = False  # it reads the page, and does nothing to it
    checks: ClassVar[bool] = False  # it can show that a free-form step before it worked
    enters_data: ClassVar[bool] = False  # it changes what a form holds
    is_free_form: ClassVar[bool] = False  # a model works its actions out

    def tasks(self, step_run: "StepRun") -> Iterator["Task"]:
        """Yields what it does on the page: each task is a plan, and the rules that judge how that went."""
        raise NotImplementedError

    def run(self, step_run: "StepRun") -> None:
        """Takes the step, or raises StepFailed. Only a step that is no series of tasks overrides this."""
        from monitor.engine.loop import open_site, run_task  # LangGraph is slow to load, and `validate` needs none

        open_site(step_run)
        for task in self.tasks(step_run):
            run_task(task)

    def misfits(self, profile: Account, secrets: set[str]) -> Iterator[str]:
        """Yields why it could not run with this profile, for `validate`."""
        yield from ()

    def runs_after_failure_of(self, before: "Step") -> bool:
        """Whether it is still taken when the step just before it has found the site unhealthy."""
        return False

    @property
    def needs_browser(self) -> bool:
        return self.node != "direct"

    @property
    def needs_model(self) -> bool:
        return self.is_free_form

    @property
    def sets(self) -> tuple[Variable, ...]:
        return ()

    @property
    def sends_password(self) -> bool:
        """Whether it signs in with the account's password, so that refusals must be counted."""
        return self.signs_in

    @property
    def address(self) -> str | None:
        """The address that it opens or asks, as that is written."""
        return None

    @property
    def files(self) -> list[str]:
        """The paths of the project's files that it sends, as they are written."""
        return []

    @property
    def first_label(self) -> str | None:
        """The name of the first control that it needs. A `login` before it takes that control as a good sign."""
        return None

    @property
    def can_be_skipped(self) -> bool:
        """Whether it looks for something on the page, so that `optional` can skip it."""
        return self.first_label is not None

    @property
    def why_not_polled(self) -> str | None:
        """Why it cannot have a `poll`, with a fix. None means that its `run` repeats it."""
        return "only an `expect` or a `request` can be polled; add one after this step, and move `poll` there"

    @property
    def has_time_budget(self) -> bool:
        """Whether the flow says when it is slow, so that it is not held against its own history."""
        return bool(self.time_budget)

    @property
    def time_limits(self) -> dict[str, float]:
        """The seconds that it is told to wait for, by option. The flow's `timeout` must leave room for each."""
        return {"timeout": self.timeout} if self.timeout else {}


def verb_of(step: Step | type[Step]) -> str:
    kind = step if isinstance(step, type) else type(step)
    return getattr(kind, "verb", kind.__name__.lower())


def sure_to_follow(steps: Sequence[Step | None], position: int) -> Iterator[Step | None]:
    """Yields the steps after this one that no `optional` can skip. None stands for one with a mistake in it."""
    while (position := position + 1) < len(steps):
        if (step := steps[position]) and step.optional:
            position += step.skips
        else:
            yield step


def texts_of(step: Step) -> Iterator[str]:
    def walk(values: Iterable[Any]) -> Iterator[str]:
        for value in values:
            if isinstance(value, str):
                yield value
            elif value is not None and (isinstance(value, tuple) or is_dataclass(value)):
                yield from walk(value if isinstance(value, tuple) else vars(value).values())

    return walk([step])


def names_used(step: Step) -> set[str]:
    return {name for text in texts_of(step) for name in names_in(text)}


_ESCAPES: dict[str | None, Callable[[str], str]] = {
    "regex": re.escape,
    "json": in_json,
    "jmespath": lambda value: value.replace("'", "\\'"),
}


def expanded(step: Step, variables: Mapping[str, str], captured: Mapping[str, str] | None = None) -> Step:
    """With its variables filled in. Secrets stay placeholders until they are typed or sent."""
    if not names_used(step):
        return step
    filled: Step = _fill(step, None, variables, captured or {})
    return filled


def _fill(value: Any, syntax: str | None, variables: Mapping[str, str], captured: Mapping[str, str]) -> Any:
    if syntax == "names and values":
        return tuple(
            (_fill(name, "name", variables, captured), _fill(text, None, variables, captured)) for name, text in value
        )
    if isinstance(value, str) and syntax == "name":
        own = {name: text for name, text in variables.items() if name not in captured}
        return locators.with_values(_fill(value, None, own, {}), {name: inert(text) for name, text in captured.items()})
    if isinstance(value, str):
        # What the flow's author gave may be a whole path. What the site gave is one part, unless it stands alone.
        if syntax == "address" and not is_only_a_name(value):
            captured = {name: in_address(text) for name, text in captured.items()}
        escape = _ESCAPES.get(syntax, str)
        return expand(value, {name: escape(inert(text)) for name, text in {**variables, **captured}.items()})
    if isinstance(value, tuple):
        return tuple(_fill(item, syntax, variables, captured) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        syntaxes = {field.name: field.metadata.get("syntax") for field in dataclasses.fields(value)}
        parts = {name: _fill(part, syntaxes[name], variables, captured) for name, part in vars(value).items()}
        return dataclasses.replace(value, **parts)
    return value
