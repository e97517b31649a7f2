"""Translates the conditions of a Gatus endpoint. Gatus compares values as text, and orders them as numbers."""

import json
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from monitor.authoring.importing.form import Draft, Untranslatable, as_pattern, is_secret_name, short
from monitor.domain.placeholders import inert
from monitor.domain.statuses import REDIRECTS
from monitor.domain.url_secrets import BLANK
from monitor.domain.values import parse_duration

_CONDITION = re.compile(r"(?s)\s*(.*?) (==|!=|<=|>=|<|>) (.*?)\s*")
_BODY = re.compile(r"(?i)(?:(len|has)\()?\[BODY\]((?:\.?[^.\[\]()]+|\.?\[\d+\])*+)(?(1)\))")
_FUNCTION = re.compile(r"(?s)(pat|any)\((.*)\)")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SIGNS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_STATUSES = frozenset(range(200, 600))
_NO_MATCH = "no step can judge this"


def quotable(condition: str) -> str:
    """Returns a condition without any secret that it compares."""
    scratch = Draft("")
    scratch.without_secrets(inert(condition))
    if scratch.values or is_secret_name(condition):
        return " ".join([*re.findall(r"\[[A-Z_]+\]", condition)[:1], BLANK])
    return str(condition)


@dataclass
class Wanted:
    """What an endpoint's conditions add up to."""

    kind: str  # the scheme of its address, or `dns`
    draft: Draft
    record_type: str
    statuses: frozenset[int] | None = None
    values: dict[str, Any] = field(default_factory=dict)  # by JMESPath
    patterns: list[str] = field(default_factory=list)
    records: list[str] = field(default_factory=list)
    slow_after: str | None = None
    certificate: str | None = None
    domain: str | None = None

    def add(self, condition: str) -> None:
        """Raises Untranslatable."""
        if not (found := _CONDITION.fullmatch(condition)):
            raise Untranslatable("it is not a condition")
        subject, sign, value = (part.strip() for part in found.groups())
        if re.search(r"\[[A-Z_]+\]", value):
            if re.search(r"\[[A-Z_]+\]", subject):
                raise Untranslatable("a step compares with a fixed value, and not with another part of the answer")
            subject, sign, value = value, _MIRRORED.get(sign, sign), subject
        match subject.upper(), sign, value:
            case "[CONNECTED]", "==", "true":
                pass  # every step needs that
            case "[DNS_RCODE]", "==", "NOERROR" if self.kind == "dns":
                pass
            case "[STATUS]", _, _ if self.kind == "http":
                self.statuses = _statuses(sign, value) & (_STATUSES if self.statuses is None else self.statuses)
                if not self.statuses:
                    raise Untranslatable("no status meets it")
            case "[RESPONSE_TIME]", "<" | "<=", _:
                self.slow_after = min(filter(None, [self.slow_after, _duration(value)]), key=parse_duration)
                self.draft.note("a slower answer makes the run degraded, and not down")
            case "[CERTIFICATE_EXPIRATION]", ">" | ">=", _ if self.kind in ("http", "tls"):
                self.certificate = max(filter(None, [self.certificate, _duration(value)]), key=parse_duration)
                self.draft.note("a certificate that ends sooner makes the run degraded, until it has ended")
            case "[DOMAIN_EXPIRATION]", ">" | ">=", _ if self.kind != "dns":
                self.domain = max(filter(None, [self.domain, _duration(value)]), key=parse_duration)
                self.draft.note("a domain that ends sooner makes the run degraded, until it has ended")
            case "[BODY]", "==", "pat(*.*.*.*)" if self.kind == "dns" and self.record_type == "A":
                pass  # the step needs a record, and each is such an address
            case "[BODY]", "==", _ if self.kind == "dns" and not _FUNCTION.fullmatch(value):
                self.records.append(value)
            case "[BODY]", "==" | "!=", _ if self.kind == "http":
                self.patterns.append(_pattern(self.draft.without_secrets(value), sign == "=="))
            case _ if self.kind == "http" and (body := _BODY.fullmatch(subject)):
                self._add_value((body[1] or "").lower(), body[2], sign, value)
            case _:
                raise Untranslatable(_NO_MATCH)

    def _add_value(self, function: str, path: str, sign: str, value: str) -> None:
        if not function and sign in ("==", "!=") and not _FUNCTION.fullmatch(value):
            is_secret = is_secret_name(path) and len(value) > len("false")
            value = self.draft.secret(path, value) if is_secret else self.draft.without_secrets(value)
        query, expected = _query(function, jmespath(re.findall(r"\[\d+\]|[^.\[\]]+", path)), sign, value)
        if self.values.setdefault(query, expected) != expected:
            raise Untranslatable("it contradicts an earlier condition")

    def response(self, ignores_redirects: bool) -> dict[str, Any]:
        """Returns a request's `expect`. That follows redirects unless it lists one."""
        statuses = set(self.statuses or ())
        if self.statuses is None:
            self.draft.note("no condition names a status, so the request must get a 2xx")
        if ignores_redirects and statuses.isdisjoint(REDIRECTS):
            statuses = (statuses or set(range(200, 300))) | {HTTPStatus.NOT_MODIFIED}  # which nobody asks for
        elif not ignores_redirects:
            statuses = statuses.difference(REDIRECTS) or statuses
        return dict(short({"status": as_statuses(statuses), "json": self.values, "matches": self.patterns}))


def as_statuses(statuses: set[int]) -> list[int | str] | int | str:
    """Names a whole class as such, and of most of a class only the statuses that are registered."""
    listed: list[int | str] = []
    for hundred in range(2, 6):
        own = sorted(int(status) for status in statuses if status // 100 == hundred)
        registered = [status for status in own if status in set(HTTPStatus) or len(own) < 10]
        listed += [f"{hundred}xx"] if len(own) == 100 else registered
    return listed[0] if len(listed) == 1 else listed


def jmespath(parts: list[str]) -> str:
    """Joins names and indexes such as `[0]`."""
    path = "".join(
        part
        if re.fullmatch(r"\[\d+\]", part)
        else f".{part if part.isidentifier() and part.isascii() else json.dumps(part)}"
        for part in parts
    )
    return path.removeprefix(".") or "@"


def _statuses(sign: str, value: str) -> frozenset[int]:
    if sign in _SIGNS:
        return frozenset(status for status in _STATUSES if _SIGNS[sign](status, int(value)))
    if not re.fullmatch(r"\d+|any\([\d, ]+\)|pat\([\d*?]+\)", value):
        raise Untranslatable(_NO_MATCH)
    meeting = frozenset(status for status in _STATUSES if re.search(_pattern(value, True), str(status)))
    return meeting if sign == "==" else _STATUSES - meeting


def _duration(value: str) -> str:
    written = f"{value}ms" if value.isdigit() else value
    parse_duration(written)
    return written


def _pattern(value: str, is_wanted: bool) -> str:
    """Returns a regular expression that is found in a whole body if that equals the value, or if it does not."""
    function = _FUNCTION.fullmatch(value)
    if function and function[1] == "any":
        inner = f"(?:{'|'.join(as_pattern(choice.strip()) for choice in function[2].split(','))})"
    elif function and re.search(r"[\[\\]", function[2]):
        raise Untranslatable("its pattern has more than * and ?; write it under `matches`")
    elif function:
        wildcards = {"*": r"[\s\S]*", "?": "."}
        inner = "".join(wildcards.get(part) or as_pattern(part) for part in re.split(r"([*?])", function[2]))
    else:
        inner = as_pattern(value)
    whole = rf"\A\s*{inner}\s*\Z"
    if not is_wanted:
        return rf"\A(?!{whole})"
    return whole.removeprefix(r"\A\s*[\s\S]*").removesuffix(r"[\s\S]*\s*\Z") or r"\A"


def _query(function: str, path: str, sign: str, value: str) -> tuple[str, Any]:
    """Returns a JMESPath, and the value that it must have."""
    if function == "has" and sign in ("==", "!=") and value in ("true", "false"):
        parent, _, name = path.rpartition(".")
        if (sign == "==") == (value == "true"):
            return f"{path} != `null`", True
        if not name.isidentifier():
            return path, None
        return f"contains(keys({parent or '@'} || `{{}}`), '{name}')", False
    if function == "len" and value.isdigit():
        return f"length({path}) {sign} `{value}`", True
    if function or (sign in _SIGNS and not _NUMBER.fullmatch(value)):
        raise Untranslatable(_NO_MATCH)
    if sign in _SIGNS:
        return f"to_number({path}) {sign} `{value}`", True
    if found := _FUNCTION.fullmatch(value):
        if found[1] == "any":
            choices = ", ".join(_quoted(choice.strip()) for choice in found[2].split(","))
            return f"contains([{choices}], to_string({path}))", sign == "=="
        if not (simple := re.fullmatch(r"(\*?)([^*?\[\\]+)(\*?)", found[2])) or "*" not in found[2]:
            raise Untranslatable("in a JSON value, a pattern may have a * only at its ends")
        test = "contains" if simple[1] and simple[3] else "ends_with" if simple[1] else "starts_with"
        return f"{path} != `null` && {test}(to_string({path}), {_quoted(simple[2])})", sign == "=="
    if sign == "!=":
        return f"to_string({path}) != {_quoted(value)}", True
    may_be_no_text = _NUMBER.fullmatch(value) or value in ("true", "false") or re.match(r"\[|\{(?!\{)", value)
    return f"to_string({path})" if may_be_no_text else path, value


def _quoted(text: str) -> str:
    if "\\" in text:
        raise Untranslatable(_NO_MATCH)
    return "'" + text.replace("'", "\\'") + "'"
