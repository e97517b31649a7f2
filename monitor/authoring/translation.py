"""A scenario as a flow's steps, as far as rules can take it."""

from dataclasses import dataclass, field
from typing import Any

from monitor.authoring.plain_results import ExpectData, as_result, expectation_in, is_about_reply, shown_by
from monitor.authoring.plain_steps import HOME, StepData, plain_steps
from monitor.authoring.plan import Scenario
from monitor.checks.meaning import concepts


@dataclass
class Translation:
    steps: list[StepData] = field(default_factory=list)  # an unclear line is a `do`, and an unclear result a `judge`
    cleanup: list[StepData] = field(default_factory=list)

    def lines(self, verb: str) -> list[str]:
        return [entry[verb] for entry in (*self.steps, *self.cleanup) if verb in entry]


def translate(scenario: Scenario, home: str = HOME) -> Translation:
    """`home` is the path of the profile's url."""
    steps = _entries(scenario.steps, home)
    for expected in scenario.expected:
        _add_result(steps, as_result(expected.text) or expected.text)
    return Translation(steps, _entries(scenario.cleanup, home))


def _entries(lines: list[str], home: str) -> list[StepData]:
    entries: list[StepData] = []
    for line in lines:
        if (plain := plain_steps(line)) is not None:
            if plain[:1] == [{"login": None}] and entries and concepts(str(entries[-1].get("click"))) == {"sign_in"}:
                entries.pop()  # `login` finds its form, and the site may show that at once
            entries += [{"goto": home} if one == {"goto": HOME} and HOME not in line else one for one in plain]
        elif result := as_result(line):
            _add_result(entries, result)
        else:
            entries.append({"do": line})
    return entries


def _add_result(entries: list[StepData], result: str) -> None:
    last, verb = entries[-1] if entries else {}, shown_by(result)
    if verb and any(verb in entry for entry in entries):
        return
    if verb == "login" and not entries:
        entries.append({"login": None})
    elif not (wanted := expectation_in(result)):
        entries.append({"judge": result})
    elif last.get("chat") and is_about_reply(result):
        message = last["chat"]["messages"][-1]
        message = message if isinstance(message, dict) else {"say": message}
        last["chat"]["messages"][-1] = message | {"expect": _short(_merged(message.get("expect"), wanted))}
    elif "expect" in last and not wanted.keys() & _merged(last["expect"], {}).keys() & {"url", "title"}:
        last["expect"] = _short(_merged(last["expect"], wanted))
    else:
        entries.append({"expect": _short(wanted)})


def _merged(written: Any, more: ExpectData) -> ExpectData:
    parts = written if isinstance(written, dict) else {"text": written} if written else {}
    known = {key: value if isinstance(value, list) else [value] for key, value in parts.items()}
    return {key: list(dict.fromkeys(known.get(key, []) + more.get(key, []))) for key in known | more}


def _short(wanted: ExpectData) -> Any:
    """As a person would write it."""
    parts = {key: texts[0] if len(texts) == 1 else texts for key, texts in wanted.items()}
    return parts["text"] if list(parts) == ["text"] else parts
