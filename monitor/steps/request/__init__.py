"""`request` and its options. `sending` sends it, and `rules` judges its answer."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from json import dumps
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from monitor.domain.options import Null, Quoted, plain_key
from monitor.domain.placeholders import ADDRESS, JMESPATH, JSON, PLACEHOLDER, Variable, names_in
from monitor.domain.values import Count, Duration, HeaderName, Many, Name, Text, from_text
from monitor.engine.step import Expectation, Fields, Form, Step
from monitor.steps.options import Address, CaptureOptions, Headers, Regex, StepOptions, named_values

if TYPE_CHECKING:
    from monitor.engine.step_run import StepRun

# Pydantic's models have a method `json`, which is deprecated and which we never call.
warnings.filterwarnings("ignore", 'Field name "json"')
_REQUEST_LINE = re.compile(r"([A-Za-z]+)\s+((?:/|https?://|\{\{).*?)(?:\s+HTTP/[\d.]+)?", re.IGNORECASE)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class JsonValue:
    query: str = field(metadata=JMESPATH)
    json: str = field(metadata=JSON)
    as_text: bool = False  # it holds a variable, and a captured 17 is "17"


@dataclass(frozen=True, kw_only=True)
class ResponseExpectation:
    status: tuple[str, ...] = ()  # such as `201` and `4xx`
    values: tuple[JsonValue, ...] = ()
    body: Expectation = Expectation()
    headers: Fields = ()


def as_json(value: Any) -> str:
    """Writes a value as JSON. It is a number, a boolean or null only if it is unquoted and spelled as in JSON."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(Quoted(key))}: {as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    if isinstance(value, Null):
        return "null"
    if not isinstance(value, Quoted) and (_NUMBER.fullmatch(value) or value.lower() in ("true", "false")):
        return str(value.lower())
    return dumps(value, ensure_ascii=False)


def _check_query(text: str) -> str:
    import jmespath  # which most projects need not load
    from jmespath.functions import Functions

    try:
        tree = jmespath.compile(PLACEHOLDER.sub("x", text)).parsed
    except (ValueError, RecursionError):
        raise ValueError(
            'not a JMESPath; write one such as ticket.state or items[0].id, with no $. before it, and "double quotes"'
            " around a name that has a hyphen or a space"
        ) from None
    # The library would find these only when it meets an answer.
    for name, given in _function_calls(tree):
        if name not in Functions.FUNCTION_TABLE:
            raise ValueError(f"JMESPath has no function `{name}`; see jmespath.org for those that it has")
        takes = Functions.FUNCTION_TABLE[name]["signature"]
        if given < len(takes) or (given > len(takes) and not takes[-1].get("variadic")):
            raise ValueError(f"in JMESPath, `{name}` takes {len(takes)} in its brackets, not {given}")
    return text


def _function_calls(node: Any) -> Iterator[tuple[str, int]]:
    if isinstance(node, dict):
        if node["type"] == "function_expression":
            yield node["value"], len(node["children"])
        for child in node["children"]:
            yield from _function_calls(child)


def _check_method(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]+", text.strip()) or text.strip().upper() == "CONNECT":
        raise ValueError("not a method; write one such as GET, POST, PUT, PATCH or DELETE")
    return text.strip().upper()


def _expected_json(value: Any) -> str:
    if isinstance(value, Null) and not value:
        raise ValueError("has no value; write the one that it must have, or null if there must be none")
    return as_json(value)


def _check_status(text: str) -> str:
    if not re.fullmatch(r"[2-5](\d\d|xx)", text.strip().lower()):
        raise ValueError("not a status; write one such as 201, or a class such as 4xx")
    return text.strip().lower()


Json = Annotated[str, PlainValidator(as_json), WithJsonSchema({})]
ExpectedJson = Annotated[str, PlainValidator(_expected_json), WithJsonSchema({})]
Query = Annotated[Text, AfterValidator(_check_query)]
Status = Annotated[str, from_text(_check_status)]


class ResponseOptions(StepOptions):
    shorthand = "text"

    status: Many[Status] = Field(default=(), description="The statuses that pass, such as 201 or 4xx. Default: 2xx.")
    json: dict[Query, ExpectedJson] = Field(default={}, description="The value that each JMESPath must have.")  # type: ignore[assignment]
    text: Many[Text] = Field(
        default=(),
        description="Text that the body must show, as whole words in any case. In HTML, the markup, scripts and hidden "
        "elements do not count.",
    )
    no_text: Many[Text] = Field(default=(), description="Text that the body must not show. An empty body fails.")
    matches: Many[Regex] = Field(default=(), description="A Python regular expression to find in the body's source.")
    headers: dict[HeaderName, Text] = Field(
        default={}, description="Words that each of these response headers must contain."
    )
    at_least: Count | None = Field(
        default=None, description="How many times each `text` and each `matches` must appear."
    )

    @model_validator(mode="before")
    @classmethod
    def _is_no_bare_status(cls, data: Any) -> Any:
        if isinstance(data, str) and not isinstance(data, Quoted) and re.fullmatch(r"[2-5](\d\d|xx)", data):
            raise ValueError(f"this would be text in the body; write `expect: {{status: {data}}}`, or quote it")
        return data

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if self.at_least and not (self.text or self.matches):
            raise ValueError("`at_least` has nothing to count; give text or matches")
        if not any(value for _, value in self):
            raise ValueError("expects nothing; give status, json, text, no_text, matches or headers")
        return self

    def build(self) -> ResponseExpectation:
        values = tuple(
            JsonValue(query=query, json=value, as_text=bool(PLACEHOLDER.search(value)))
            for query, value in self.json.items()
        )
        body = Expectation(text=self.text, no_text=self.no_text, matches=self.matches, at_least=self.at_least)
        return ResponseExpectation(status=self.status, values=values, body=body, headers=tuple(self.headers.items()))


class FromResponse(CaptureOptions):
    shorthand = "json"
    just_one_of = ("json", "header", "matches")

    json: Query | None = Field(default=None, description="A JMESPath into the answer.")  # type: ignore[assignment]
    header: HeaderName | None = Field(default=None, description="The name of one of the answer's headers.")
    matches: Regex | None = Field(
        default=None, description="A regular expression to find in the body. The value is its first group."
    )

    def build(self, name: str) -> Variable:
        return Variable(name=name, query=self.json, header=self.header, matches=self.matches, secret=self.secret)


class RequestOptions(StepOptions):
    shorthand = "url"

    url: Address = Field(
        description="A path on the site, or a whole address. You can put the method first, as in `POST /orders`. A "
        "leading `/` drops any path in the profile's `url`, so write the whole path, as in `/api/v1/orders`."
    )
    method: Annotated[str, AfterValidator(_check_method)] | None = Field(
        default=None, description="The HTTP method. Default: POST if there is a body, otherwise GET."
    )
    headers: Headers = Field(
        default={},
        description="Request headers. They are added to the profile's headers, and replace any of the same name.",
    )
    json: Json | None = Field(default=None, description="A JSON body. A value in quotes is text.")  # type: ignore[assignment]
    form: dict[Text, str] | None = Field(default=None, description="A body of form fields.")
    body: str | None = Field(default=None, description="A body of plain text.")
    expect: ResponseOptions | None = Field(default=None, description="What the answer must be.")
    capture: Annotated[dict[Name, FromResponse], BeforeValidator(named_values)] = Field(
        default={}, description="Variables to set from the answer, each by a JMESPath."
    )
    slow_after: Duration | None = Field(
        default=None,
        description="The run is degraded if the answer takes longer than this, with its redirects and body.",
    )

    @model_validator(mode="before")
    @classmethod
    def _takes_a_request_line(cls, data: Any) -> Any:
        """Reads `GET /health` as a method and an address."""
        options = {"url": data} if isinstance(data, str) else data
        if not isinstance(options, dict):
            return data
        keys = {plain_key(key): key for key in options}
        url, method = (options.get(keys.get(name)) for name in ("url", "method"))
        line = _REQUEST_LINE.fullmatch(url.strip()) if isinstance(url, str) else None
        if not line or line[1].upper() not in _METHODS:
            return data
        if method is not None and str(method).strip().upper() != line[1].upper():
            raise ValueError("has one method in `url` and another in `method`; keep only one")
        return options | {keys["url"]: line[2], keys.get("method", "method"): line[1]}

    @model_validator(mode="after")
    def _reads_no_body_of_head(self) -> Self:
        expect = self.expect
        expects_body = expect and (expect.json or expect.text or expect.no_text or expect.matches)
        if self.method == "HEAD" and (expects_body or any(not source.header for source in self.capture.values())):
            raise ValueError("the answer to HEAD has no body; use GET, or look only at the status and headers")
        return self

    @model_validator(mode="after")
    def _has_one_body_at_most(self) -> Self:
        if [self.json, self.form, self.body].count(None) < 2:
            raise ValueError("has more than one body; keep only one of json, form and body")
        return self

    @property
    def verb(self) -> str:
        return self.method or ("GET" if (self.json, self.form, self.body) == (None, None, None) else "POST")

    def in_words(self) -> str:
        return self.url if self.verb == "GET" else f"{self.verb} {self.url}"

    def values(self) -> tuple[Any, ...]:
        form = None if self.form is None else tuple(self.form.items())
        expect = self.expect.build() if self.expect else ResponseExpectation()
        variables = tuple(source.build(name) for name, source in self.capture.items())
        sent = self.url, self.verb, tuple(self.headers.items()), self.json, form, self.body
        return *sent, expect, variables, self.slow_after


@dataclass(frozen=True, kw_only=True)
class HttpRequest(Step):
    """Send an HTTP request with no browser, and check its answer."""

    url: str = field(metadata=ADDRESS)
    method: str = "GET"
    headers: Fields = ()
    json: str | None = field(default=None, metadata=JSON)
    form: Fields | None = None
    body: str | None = None
    expect: ResponseExpectation = ResponseExpectation()
    variables: tuple[Variable, ...] = ()
    slow_after: float | None = None

    verb = "request"
    written_as = Form(RequestOptions, RequestOptions.values, RequestOptions.in_words)
    node = "direct"
    checks = True

    def run(self, step_run: "StepRun") -> None:
        from monitor.steps.request.sending import run_request  # the HTTP client is slow to load

        run_request(self, step_run)

    @property
    def address(self) -> str:
        return self.url

    @property
    def has_time_budget(self) -> bool:
        return bool(self.slow_after or self.time_budget)

    @property
    def why_not_polled(self) -> str | None:
        if self.method in ("GET", "HEAD", "OPTIONS"):
            return None
        return f"a {self.method} may change something, so it is never repeated; poll a GET after it"

    @property
    def sets(self) -> tuple[Variable, ...]:
        return self.variables

    @property
    def sends_password(self) -> bool:
        fields = [text for pair in (*self.headers, *(self.form or ())) for text in pair]
        return "password" in names_in("\n".join([self.url, self.json or "", self.body or "", *fields]))
