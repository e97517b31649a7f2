"""How each kind of step is written, and how what is written becomes its fields."""

from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, fields
from functools import cache
from typing import Any, NamedTuple

from pydantic import create_model

from monitor.config import step_options as options
from monitor.config.request_options import CertificateOptions, PageCaptures, RequestOptions
from monitor.config.values import FileName, Text
from monitor.domain import steps
from monitor.steps import BY_VERB


@dataclass(frozen=True, kw_only=True)
class Use(steps.Step):
    """Run the steps of the flow with this name here."""

    flow: str


KINDS = BY_VERB | {"use": Use}  # `inlining` replaces a `use` before anyone else sees it


class Form(NamedTuple):
    written: Any  # the type of what follows the verb
    values: Callable[[Any], tuple[Any, ...]]  # the step's own fields, in their order
    subject: Callable[[Any], str] = lambda _: ""  # what follows the verb in its name


def _text(written: Any) -> Form:
    return Form(written, lambda text: (text,), str)


def _labelled(written: Any) -> Form:
    return Form(written, lambda pairs: (tuple(pairs.items()),), ", ".join)


# A step with one field, or none, is written as that field's type suggests.
_BY_FIELDS: dict[tuple[Any, ...], Form] = {
    (): Form(options.NoOptions, lambda _: ()),
    (str,): _text(Text),
    (steps.Fields,): _labelled(options.Choices),
    (steps.Target,): Form(options.TargetOptions, lambda target: (target.build(),), lambda target: target.text),
    (steps.Expectation,): Form(options.ExpectOptions, lambda wanted: (wanted.build(),), options.ExpectOptions.in_words),
}
_OF_THEIR_OWN: dict[type[steps.Step], Form] = {
    steps.Login: Form(options.LoginOptions, options.LoginOptions.values),
    steps.Chat: Form(options.ChatOptions, options.ChatOptions.values, options.ChatOptions.in_words),
    steps.HttpRequest: Form(RequestOptions, RequestOptions.values, RequestOptions.in_words),
    steps.Certificate: Form(CertificateOptions, CertificateOptions.values, lambda written: written.url or ""),
    steps.Capture: Form(
        PageCaptures, lambda pairs: (tuple(one.build(name) for name, one in pairs.items()),), ", ".join
    ),
    steps.Goto: _text(options.Address),
    steps.Press: _text(options.Key),
    steps.Fill: _labelled(options.Texts),
    Use: _text(FileName),
}


@cache
def form_of(verb: str) -> Form:
    shape = tuple(field.type for field in _own_fields(verb))
    return _OF_THEIR_OWN.get(KINDS[verb]) or _BY_FIELDS.get(shape) or _with_options(verb)


def _with_options(verb: str) -> Form:
    """Each field is an option. The first may be written bare, and is the step's subject."""
    first, *_ = own = _own_fields(verb)
    written: dict[str, Any] = {one.name: (one.type, ... if one.default is MISSING else one.default) for one in own}
    model = create_model(f"{KINDS[verb].__name__}Options", __base__=options.StepOptions, **written)
    model.shorthand = first.name
    return Form(model, lambda given: tuple(dict(given).values()), lambda given: str(getattr(given, first.name)))


def build(verb: str, written: Any, name: str | None, timeout: float | None) -> steps.Step:
    form = form_of(verb)
    if not name and verb != "use":  # whose steps keep their own names
        name = ": ".join(filter(None, [verb, form.subject(written)]))
    own = {field.name: value for field, value in zip(_own_fields(verb), form.values(written), strict=True)}
    return KINDS[verb](name=" ".join((name or "").split()), timeout=timeout, **own)


@cache
def _own_fields(verb: str) -> tuple[Field[Any], ...]:
    return fields(KINDS[verb])[len(fields(steps.Step)) :]
