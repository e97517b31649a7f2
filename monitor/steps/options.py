"""How a step is written after its verb, and the options that several steps share."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitor.domain.locators import check_name, is_locator
from monitor.domain.options import ConfigModel, suggest
from monitor.domain.page import ROLES, Target
from monitor.domain.placeholders import PLACEHOLDER
from monitor.domain.values import (
    Count,
    HeaderName,
    HeaderValue,
    Many,
    Text,
    check_site_url,
    checked_by,
    each_header_once,
    not_empty,
)
from monitor.engine.step import Expectation, Fields, Form

_ROLES_AS_ALSO_CALLED = {"dropdown": "combobox", "listbox": "combobox", "searchbox": "textbox", "radiobutton": "radio"}
_PRIVATE_ENDINGS = ("example", "test", "invalid", "localhost", "local", "internal", "lan", "corp", "svc")


def _check_regex(pattern: str) -> str:
    try:
        re.compile(PLACEHOLDER.sub("x", pattern))
    except (re.error, OverflowError, RecursionError) as error:
        reason = error.msg if isinstance(error, re.error) else "too large"
        raise ValueError(
            f"not a regular expression ({reason}); put \\ before a symbol that is meant literally"
        ) from None
    return pattern


def check_address(text: str) -> str:
    """Raises ValueError for an address that would be taken for a path, and was most likely not meant as one."""
    address = text.strip()
    if re.match(r"[A-Za-z]+\s", address):
        raise ValueError("has a word before the address; write only a path such as /health, or a whole address")
    if _starts_with_a_host(address):
        raise ValueError("could be a host or a path; put https:// before a host, or / before a path")
    if re.match(r"(?i)[a-z][a-z0-9+.-]*:|//", address):
        # Only the scheme and credentials can be judged before the placeholders have their values.
        check_site_url(PLACEHOLDER.sub("1", f"https:{address}" if address.startswith("//") else address))
    return address


def _starts_with_a_host(address: str) -> bool:
    """Whether it starts with a host. A name with dots is a file's only if it stands alone and ends as no host does."""
    found = re.match(r"((?:[\w-]+\.)+[\w-]+|localhost)(/|[?#]|$)", PLACEHOLDER.sub("x", address).lower())
    if not found or re.fullmatch(r"v?\d+(\.\d+){1,2}", found[1]):  # an API's version
        return False
    from publicsuffixlist import PublicSuffixList  # most addresses start with a slash

    ending = found[1].rpartition(".")[2]
    is_public = PublicSuffixList(accept_unknown=False).is_public(ending)
    return found[2] == "/" or ending.isdigit() or ending in _PRIVATE_ENDINGS or is_public


def _one_mapping(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("needs a label and a value; write {Label: value}")
    # Each would be looked for as a field's label, and the site blamed for not having it.
    for key in value if isinstance(value, dict) and len(value) > 1 else ():
        fix = f"if a field really has that label, write `{key.capitalize()}`"
        if key in ("nth", "within") or (key == "role" and "text" in value):
            how = "write {Label: value}, and name one of several by its own caption, `testid=...` or `css=...`"
            raise ValueError(f"takes only labels and their values, and `{key}` is not an option here; {how}; {fix}")
        if key == "optional" and str(value[key]).lower() in ("true", "false"):
            raise ValueError(f"`optional` goes beside the verb, on a line of its own; {fix}")
    return value


def _role(written: str) -> str:
    plain = re.sub(r"[\s_-]+", "", written.lower())
    role = _ROLES_AS_ALSO_CALLED.get(plain, plain)
    if role not in ROLES:
        raise ValueError(f"unknown role; {suggest(plain, ROLES)}")
    return role


def named_values(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("needs a name and what to take; write {name: ...}")
    return value


Address = Annotated[Text, AfterValidator(check_address)]
Regex = Annotated[Text, AfterValidator(_check_regex)]
Headers = Annotated[dict[HeaderName, HeaderValue], AfterValidator(each_header_once)]
ControlName = Annotated[Text, checked_by(check_name)]
# A text may be empty, since a box may be emptied.
Texts = Annotated[dict[ControlName, str], BeforeValidator(_one_mapping), AfterValidator(not_empty)]
Choices = Annotated[dict[ControlName, Text], BeforeValidator(_one_mapping), AfterValidator(not_empty)]


class StepOptions(ConfigModel):
    @classmethod
    def null_means_absent(cls, key: str) -> bool:
        # Dropping an empty `expect:` would quietly weaken the check, and `no_text: null` is about the word.
        return False


class NoOptions(StepOptions):
    pass


class ExpectOptions(StepOptions):
    shorthand = "text"

    text: Many[Text] = Field(default=(), description="Text that must be visible, as whole words in any letter case.")
    any: Many[Text] = Field(default=(), description="A list of texts. At least one of them must be visible.")
    no_text: Many[Text] = Field(
        default=(), description="Text that must not be visible once the page has settled. A blank page fails."
    )
    matches: Many[Regex] = Field(
        default=(),
        description="A Python regular expression to find in the visible text. Letter case counts, and `^` and `$` "
        "match at each line.",
    )
    url: Text | None = Field(
        default=None,
        description="Whole words that the address must contain. Its query counts only if you write a `?` or `=`.",
    )
    title: Text | None = Field(default=None, description="Words that the window's title must contain.")
    at_least: Count | None = Field(
        default=None,
        description=(
            "How many times each `text` and each `matches` must appear. The texts of `any` are counted together."
        ),
    )

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if self.at_least and not (self.text or self.any or self.matches):
            raise ValueError("`at_least` has nothing to count; give text, any or matches")
        if not any(value for key, value in self if key != "exact"):
            raise ValueError("expects nothing; give text, any, no_text, matches, url or title")
        return self

    def build(self) -> Expectation:
        return Expectation(**dict(self))

    def in_words(self) -> str:
        absent = [f"no {text}" for text in self.no_text]
        either = [" or ".join(self.any)] if self.any else []
        return ", ".join(self.text or [*either, *absent, *self.matches, *filter(None, (self.url, self.title))])


def _locator(name: str) -> str:
    if not is_locator(name):
        raise ValueError('names no element; write one such as testid=cart or "css=#cart"')
    return name


class PageExpectOptions(ExpectOptions):
    within: Annotated[ControlName, AfterValidator(_locator)] | None = Field(
        default=None,
        description="Read only the text of this element, given as `testid=…` or `css=…`. The element must be visible.",
    )
    exact: bool = Field(
        default=False,
        description=(
            "Each text must be a whole line, or all that `within` shows. `title` and `url` must match in full too."
        ),
    )

    def in_words(self) -> str:
        return super().in_words() or str(self.within)


class TargetOptions(StepOptions):
    shorthand = "text"
    just_one_of = ("text", "any")

    text: ControlName | None = Field(
        default=None,
        description="The control's text, label, placeholder, tooltip, icon, test id or id, or else `testid=…` or "
        "`css=…`. Leave out a count that changes: `Issues` finds `Issues 3`.",
    )
    any: Many[ControlName] = Field(
        default=(), description="Several names, in place of `text`. The first name that is on the page is used."
    )
    within: ControlName | None = Field(
        default=None,
        description=(
            "Where the control is: text in its row, the heading of its section, or a `testid=…` or `css=…` around it."
        ),
    )
    nth: Count | None = Field(default=None, description="Which of several matching controls, from 1, in reading order.")
    role: Annotated[Text, AfterValidator(_role)] | None = Field(
        default=None, description=f"The kind of control, for when two kinds share a name: {', '.join(ROLES)}."
    )
    exact: bool = Field(
        default=False, description="Match only the whole name, so that `Send` does not find `Send to all`."
    )

    def in_words(self) -> str:
        return self.text or " or ".join(self.any)

    def build(self) -> Target:
        text, *otherwise = [self.text] if self.text else self.any
        return Target(**self.model_dump(exclude={"text", "any"}), text=text, otherwise=tuple(otherwise))


class CaptureOptions(StepOptions):
    secret: bool = Field(
        default=False,
        description="Treat the value as a secret: hide it, and send it only to the origins that the profile allows.",
    )


def one_text(written: Any) -> Form:
    """Returns the form of a step that is written with one text, such as `goto: /pricing`."""
    return Form(written, lambda text: (text,), str)


def labelled(written: Any) -> Form:
    """Returns the form of a step that is written with labels and values, such as `fill: {City: Oslo}`."""
    return Form(written, lambda pairs: (tuple(pairs.items()),), ", ".join)


# A step with one field, or none, is written as that field's type suggests.
BY_FIELDS: dict[tuple[Any, ...], Form] = {
    (): Form(NoOptions, lambda _: ()),
    (str,): one_text(Text),
    (Fields,): labelled(Choices),
    (Target,): Form(TargetOptions, lambda target: (target.build(),), TargetOptions.in_words),
    (Expectation,): Form(PageExpectOptions, lambda wanted: (wanted.build(),), PageExpectOptions.in_words),
}
