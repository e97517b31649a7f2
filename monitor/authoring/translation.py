"""A scenario as a flow's steps, as far as rules can take it."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from monitor.authoring.plain_results import as_result, expectation_in, is_about_reply, shown_by
from monitor.authoring.plain_steps import HOME, plain_steps
from monitor.authoring.plan import Scenario, Statement, Unusable
from monitor.authoring.step_code import REPLY
from monitor.authoring.step_data import ExpectData, StepData, is_simple, long_form, short_form
from monitor.checks.meaning import concepts
from monitor.domain.text import quoted

_HOLD_ONE_TEXT = {"url", "title"}


@dataclass
class Translation:
    steps: list[StepData] = field(default_factory=list)  # an unclear line is a `do`, and an unclear result a `judge`
    cleanup: list[StepData] = field(default_factory=list)

    def lines(self, verb: str) -> list[str]:
        return [step[verb] for step in (*self.steps, *self.cleanup) if verb in step]


def translate(scenario: Scenario, home: str = HOME) -> Translation:
    """Only what is in English is interpreted. `home` is the path of the profile's url. Raises Unusable."""
    try:
        steps = _steps(scenario.steps, home)
        for result in (one.statement for one in scenario.expected):
            if isinstance(result, str):
                _add_english_result(steps, as_result(result) or result)
            else:
                _add_step(steps, result)
        return Translation(steps, _steps(scenario.cleanup, home))
    except Unusable as error:
        raise Unusable(f"{quoted(scenario.title)}: {error}") from None


def route_of(steps: list[Statement]) -> list[StepData]:
    """The steps without signing in, by which scenarios and pages are told apart."""
    return [step for step in _steps(steps, HOME) if "login" not in step]


def page_expectation(result: Statement) -> ExpectData | None:
    """The texts that a result wants of a page, if that is all that it asks."""
    if isinstance(result, str):
        return expectation_in(result)
    expect = long_form(result.get("expect"))
    return expect if expect and is_simple(expect) else None


def _steps(statements: list[Statement], home: str) -> list[StepData]:
    steps: list[StepData] = []
    for statement in statements:
        if isinstance(statement, str):
            _add_english_step(steps, statement, home)
        else:
            _add_step(steps, statement)
    return steps


def _add_step(steps: list[StepData], step: StepData) -> None:
    if REPLY in step:
        actions = [one for one in steps if "expect" not in one and "judge" not in one]
        _expect_of_reply(actions, long_form(step[REPLY]))
    elif expect := page_expectation(step):
        _expect_of_page(steps, expect)
    else:
        steps.append(deepcopy(step))


def _add_english_step(steps: list[StepData], line: str, home: str) -> None:
    if (plain := plain_steps(line)) is not None:
        opened_sign_in = bool(steps) and concepts(str(steps[-1].get("click"))) == {"sign_in"}
        if opened_sign_in and plain[:1] == [{"login": None}]:
            steps.pop()  # `login` finds its form, and the site may show that at once
        steps += [{"goto": home} if one == {"goto": HOME} and HOME not in line else one for one in plain]
    elif result := as_result(line):
        _add_english_result(steps, result)
    else:
        steps.append({"do": line})


def _add_english_result(steps: list[StepData], result: str) -> None:
    verb = shown_by(result)
    if verb and any(verb in step for step in steps):
        return
    if verb == "login" and not steps:
        steps.append({"login": None})
    elif not (expect := expectation_in(result)):
        steps.append({"judge": result})
    elif _last_messages(steps) and is_about_reply(result):
        _expect_of_reply(steps, expect)
    else:
        _expect_of_page(steps, expect)


def _expect_of_page(steps: list[StepData], expect: ExpectData) -> None:
    earlier = page_expectation(steps[-1]) if steps else None
    if earlier and not earlier.keys() & expect.keys() & _HOLD_ONE_TEXT:
        steps[-1] = {"expect": _joined(earlier, expect)}
    else:
        steps.append({"expect": short_form(expect)})


def _expect_of_reply(steps: list[StepData], expect: ExpectData) -> None:
    if not (messages := _last_messages(steps)):
        raise Unusable(f"`{REPLY}` must follow a step such as `chat: {{messages: [Hello]}}`")
    *earlier, last = messages
    message = last if isinstance(last, dict) else {"say": last}
    steps[-1]["chat"]["messages"] = [*earlier, message | {"expect": _joined(long_form(message.get("expect")), expect)}]


def _last_messages(steps: list[StepData]) -> list[Any]:
    """Those that the last step sends, if it is a chat that lists them."""
    chat = steps[-1].get("chat") if steps else None
    messages = chat.get("messages") if isinstance(chat, dict) else None
    if not messages or messages == "improvise":
        return []
    return messages if isinstance(messages, list) else [messages]


def _joined(one: ExpectData, other: ExpectData) -> Any:
    return short_form({key: list(dict.fromkeys(one.get(key, []) + other.get(key, []))) for key in one | other})
