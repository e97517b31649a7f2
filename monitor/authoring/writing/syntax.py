"""Describes the steps for someone who has not read the manual. All but the examples comes from the registry."""

from collections.abc import Iterator
from typing import Any, get_args

from monitor.config.step_parser import VERBS, Beside, class_of, options_of
from monitor.domain.options import ConfigModel, suggest

EXAMPLES = """\
login
goto: /pricing
click: Billing
click: {text: Edit, within: Shipping address}
fill: {Title: "Test {{ code }}", City: Oslo}
select: {Size: Large}
tick: Remember me
press: Enter
expect: Order placed
expect: {url: /orders, no_text: Out of stock}
capture: {number: 'Order (\\d+)'}
request: {url: /api/orders, expect: {json: {state: paid}}}
"""
_VARIABLES = """\
Name a control by the words that a person reads on it. Quote a text that holds {{ }}, a colon, a comma or a #.
{{ code }} is a new word for each run. {{ name }} is a profile's variable or secret, or what a step has captured."""


def overview() -> str:
    """Lists examples, and every verb with its options."""
    verbs = [f"  {verb}: {summary(verb)}{_names_of_options(verb)}" for verb in VERBS]
    beside = f"Beside any verb, each on a line of its own: {', '.join(Beside.model_fields)}."
    return "\n".join([examples(), "Verbs:", *verbs, beside])


def brief() -> str:
    """Is short enough for a tool's description, which some clients cut at 2,000 characters."""
    return f"{examples()}\nAll the verbs: {', '.join(VERBS)}. `syntax` describes each."


def examples() -> str:
    return "\n".join(["A step is written as in a flow:", *(f"  {line}" for line in EXAMPLES.splitlines()), _VARIABLES])


def details(verb: str) -> str:
    verb = verb.strip(": ").lower()
    if verb not in VERBS:
        return f"No step is named `{verb}`; {suggest(verb, VERBS)}."
    lines = [f"{verb}: {summary(verb)}", *(f"For example, {line}" for line in examples_of(verb))]
    if model := options_of(verb):
        shorthand = f" `{model.shorthand}` may stand alone after the verb." if model.shorthand else ""
        lines += [f"Options, as in `{verb}: {{option: value}}`.{shorthand}", *_options(model, "  ")]
    return "\n".join([*lines, "Beside the verb, each on a line of its own:", *_options(Beside, "  ")])


def summary(verb: str) -> str:
    return " ".join((class_of(verb).__doc__ or "").split())


def examples_of(verb: str) -> list[str]:
    return [line for line in EXAMPLES.splitlines() if line.partition(":")[0] == verb]


def _names_of_options(verb: str) -> str:
    model = options_of(verb)
    return f" Options: {', '.join(model.model_fields)}." if model and model.model_fields else ""


def _options(model: type[ConfigModel], indent: str) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield f"{indent}{name}: {field.description or ''}".rstrip()
        for inner in dict.fromkeys(_models_in(field.annotation)):
            yield from _options(inner, indent + "  ") if inner is not model else ()


def _models_in(annotation: Any) -> Iterator[type[ConfigModel]]:
    if isinstance(annotation, type) and issubclass(annotation, ConfigModel):
        yield annotation
    for part in get_args(annotation):
        yield from _models_in(part)
