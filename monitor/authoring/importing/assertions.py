"""Translates Playwright's assertions. Each becomes a step that is at least as strict, or is refused."""

import operator
import re
from dataclasses import dataclass, replace
from typing import Any

from monitor.authoring.importing.conditions import as_statuses, jmespath
from monitor.authoring.importing.form import (
    ANY_HOST,
    Draft,
    Entry,
    Untranslatable,
    address_matches,
    as_pattern,
    is_secret_name,
    short,
    split_address,
)
from monitor.authoring.importing.locators import Locator, Words, label_of, options_of, plain_words, scope_of
from monitor.authoring.importing.syntax import Regex
from monitor.domain.statuses import REDIRECTS, SUCCESSES_AND_REDIRECTS

_EQUALS = ("tobe", "toequal", "tostrictequal")
_ORDERS = {
    "tobelessthan": ("<", operator.lt),
    "tobelessthanorequal": ("<=", operator.le),
    "tobegreaterthan": (">", operator.gt),
    "tobegreaterthanorequal": (">=", operator.ge),
}
_SUCCESSES, _STATUSES = set(range(200, 300)), set(range(200, 600))
_NOTHING = r"\A\s*\Z"
_NO_MATCH = "no `expect` says the same"


@dataclass(frozen=True)
class Reading:
    """A value that the test has read from the page, such as `await page.title()`."""

    what: str  # url, title, text, visible, hidden or count
    actions_before: int
    locator: Locator = Locator()


@dataclass(frozen=True)
class Response:
    """The answer to a `goto` or a request, or a part of it."""

    entry: Entry
    part: str = ""  # status, ok, json, text or headers
    path: tuple[str, ...] = ()


@dataclass(frozen=True)
class Assertion:
    matcher: str  # its plain name
    arguments: list[Any]
    negated: bool
    draft: Draft

    @property
    def expected(self) -> Any:
        return self.arguments[0] if self.arguments and not isinstance(self.arguments[0], dict) else None

    @property
    def truth(self) -> bool | None:
        """What it wants of a boolean, if it asks about one."""
        if self.matcher in _EQUALS and isinstance(self.expected, bool):
            return self.expected != self.negated
        return {"tobetruthy": not self.negated, "tobefalsy": self.negated}.get(self.matcher)

    def of_page(self) -> None:
        if self.matcher not in ("tohaveurl", "tohavetitle"):
            raise Untranslatable(_NO_MATCH)
        self._of_window(self.matcher.removeprefix("tohave"), is_whole=True)

    def of_locator(self, locator: Locator) -> None:
        match self.matcher, self.expected:
            case "tobevisible", None:
                self.shows(locator, not self.negated)
            case "tobeattached", None if not self.negated:
                self.shows(locator, True)
            case "tobehidden", None:
                self.shows(locator, self.negated)
            case "tohavecount", 0:
                self.shows(locator, self.negated)
            case "tohavetext" | "tocontaintext", str() | Regex():
                self._of_text(locator, is_whole=self.matcher == "tohavetext")
            case "tohavevalue", str(value) if not self.negated and self._has_just_filled(locator, value):
                pass  # `fill` passes only if the box holds its text
            case "tohavecount", _:
                raise Untranslatable("an `expect` counts only texts, and only with `at_least`")
            case _:
                raise Untranslatable(_NO_MATCH)

    def of_reading(self, reading: Reading) -> None:
        is_about_text = self.matcher in (*_EQUALS, "tocontain", "tomatch") and isinstance(self.expected, str | Regex)
        wants_one = (self.matcher, self.expected) in (("tobegreaterthan", 0), ("tobegreaterthanorequal", 1))
        if reading.what in ("url", "title") and is_about_text:
            self._of_window(reading.what, is_whole=self.matcher in _EQUALS)
        elif reading.what == "text" and is_about_text:
            self._of_text(reading.locator, is_whole=self.matcher in _EQUALS)
        elif reading.what in ("visible", "hidden") and self.truth is not None:
            self.shows(reading.locator, self.truth == (reading.what == "visible"))
        elif reading.what == "count" and wants_one and not self.negated:
            self.shows(reading.locator, True)
        else:
            raise Untranslatable(_NO_MATCH)

    def shows(self, locator: Locator, is_shown: bool) -> None:
        within, words = scope_of(locator, is_whole=locator.exact)
        if is_shown:
            self._add(self._wanting(words, locator.exact) | {"within": within})
        elif words:  # on all of the page, since `within` must be there; and a line may hold more than the element
            if within:
                self.draft.note("the text must be gone from all of the page, and not only from this part")
            self._add(self._refusing(words, is_whole=False))
        else:
            raise Untranslatable("an `expect` can tell that a text is gone, but not an element")

    def _has_just_filled(self, locator: Locator, value: str) -> bool:
        return [entry.step for entry in self.draft.steps[-1:]] == [{"fill": {label_of(locator): value}}]

    def _of_text(self, locator: Locator, *, is_whole: bool) -> None:
        within, words = scope_of(locator, is_whole=is_whole or locator.exact)
        expected = self.expected
        says_as_much = isinstance(words, str) and isinstance(expected, str) and words.lower() in expected.lower()
        if locator.nth or (words and (self.negated or not says_as_much)):
            raise Untranslatable("an `expect` reads an element by its selector alone, and not by its number or name")
        is_whole = (is_whole or locator.exact) and isinstance(expected, str)
        if isinstance(expected, Regex):  # an element's text is one whole, however many lines it has
            expected = replace(
                expected, pattern=re.sub(r"(?<!\\)\$$", r"\\Z", re.sub(r"^\^", r"\\A", expected.pattern))
            )
        if isinstance(expected, str) and not expected.strip():
            self._add({"matches": r"\S" if self.negated else _NOTHING, "within": within})
        else:
            self._add((self._refusing if self.negated else self._wanting)(expected, is_whole) | {"within": within})

    def _wanting(self, words: Words, is_whole: bool) -> dict[str, Any]:
        if isinstance(words, Regex):
            return {"matches": self._pattern(words)}
        return {"text": " ".join(words.split()), "exact": is_whole and bool(words)}

    def _refusing(self, words: Words, is_whole: bool) -> dict[str, Any]:
        texts = plain_words(words) if isinstance(words, Regex) else [words]
        if not texts:
            raise Untranslatable("`no_text` takes no regular expression; list the texts")
        if not is_whole:
            self.draft.note(
                "`no_text` looks for whole words that are shown, so not for a part of one or an icon's name"
            )
        return {"no_text": texts if len(texts) > 1 else texts[0], "exact": is_whole}

    def _pattern(self, regex: Regex) -> str:
        flags = regex.flags.replace("m", "") + "i" * bool(self._options.get("ignorecase") and "i" not in regex.flags)
        return (f"(?{flags})" if flags else "") + regex.pattern.replace("{{", r"\{\{")

    def _of_window(self, key: str, *, is_whole: bool) -> None:
        expected = self.expected
        if isinstance(expected, str) and not self.negated:
            text = self._address(expected, is_whole) if key == "url" else expected
            self._add({key: text, "exact": is_whole})
            return
        if not isinstance(expected, str | Regex):
            raise Untranslatable(_NO_MATCH)
        texts = plain_words(expected) if isinstance(expected, Regex) and not self.negated else []
        pattern = expected.pattern if isinstance(expected, Regex) else ""
        anchors = pattern.startswith("^"), pattern.endswith("$")
        if len(texts) == 1 and (not any(anchors) or (all(anchors) and ".*" not in pattern)):
            self._add({key: texts[0], "exact": all(anchors)})
        elif key == "title":
            raise Untranslatable("`title` takes only words that the title must have")
        else:
            self._match_address(expected, is_whole)

    def _address(self, url: str, is_whole: bool) -> str:
        """A whole address on the site loses its host, so that the flow holds on a preview too."""
        address, origin = self.draft.address(url), split_address(url)[0]
        if is_whole and not split_address(address)[0] and address.startswith("/"):
            self.draft.note_once(ANY_HOST)
            return address
        rest = split_address(address)[1]
        return origin + (rest or "/" * is_whole) if origin else address

    def _match_address(self, expected: Words, is_whole: bool) -> None:
        if isinstance(expected, str):
            ends = r"^(?:\w+://[^/]*)?{}$" if is_whole else "{}"
            expected = Regex(ends.format(as_pattern(self.draft.address(expected))))
        flags = self._pattern(replace(expected, pattern=""))
        pattern = self._pattern(expected).removeprefix(flags)
        if re.search(r"\\\d", pattern):  # its groups would have other numbers
            raise Untranslatable(_NO_MATCH)
        self.draft.add(address_matches(pattern, flags, negated=self.negated) | self._beside, denies=self.negated)

    @property
    def _options(self) -> dict[str, Any]:
        return options_of(self.arguments, "timeout", "ignorecase", "useinnertext", "waituntil")

    @property
    def _beside(self) -> dict[str, str]:
        timeout = self._options.get("timeout")
        return {"timeout": f"{timeout}ms"} if timeout else {}

    def _add(self, expect: dict[str, Any]) -> None:
        if self._options.get("ignorecase") is False:
            raise Untranslatable("an `expect` takes a text in any letter case; write it under `matches`")
        denies = "no_text" in expect or expect.get("matches") == _NOTHING
        self.draft.add({"expect": short(expect), **self._beside}, denies=denies)

    def of_response(self, response: Response) -> None:
        statuses = self._statuses(response)
        if response.entry.verb == "goto":
            if statuses is None or not statuses >= {200}:
                raise Untranslatable("`goto` knows only that the page opened; use a `request` for more")
            if not statuses >= set(SUCCESSES_AND_REDIRECTS).difference(REDIRECTS):
                self.draft.note("`goto` takes any status below 400 that comes with a page")
            return
        expect = response.entry.step["request"].setdefault("expect", {})
        if statuses is not None:
            if "status" in expect and statuses >= _SUCCESSES:
                return
            if not statuses or ("status" in expect and len(statuses) > 1):
                raise Untranslatable(_NO_MATCH)
            expect["status"] = as_statuses(statuses.difference(REDIRECTS) or statuses)
        elif response.part == "json":
            query, value = self._of_json(response.path)
            if expect.setdefault("json", {}).setdefault(query, value) != value:
                raise Untranslatable("it contradicts an earlier assertion")
        elif self.negated or self.matcher != "tocontain" or not isinstance(self.expected, str):
            raise Untranslatable(_NO_MATCH)
        elif response.part == "text" and not response.path:
            expect.setdefault("matches", []).append(as_pattern(self.draft.without_secrets(self.expected)))
        elif (
            response.part == "headers" and len(response.path) == 1 and response.path[0] not in expect.get("headers", ())
        ):
            expect.setdefault("headers", {}).update(self.draft.headers({response.path[0]: self.expected}))
        else:
            raise Untranslatable(_NO_MATCH)

    def _statuses(self, response: Response) -> set[int] | None:
        if (response.part, self.matcher) == ("", "tobeok"):
            return _STATUSES - _SUCCESSES if self.negated else _SUCCESSES
        if response.part == "ok" and self.truth is not None:
            return _SUCCESSES if self.truth else _STATUSES - _SUCCESSES
        if response.part != "status" or not isinstance(self.expected, int):
            return None
        if not (test := operator.eq if self.matcher in _EQUALS else _ORDERS.get(self.matcher, ("", None))[1]):
            return None
        return {status for status in _STATUSES if test(status, self.expected) != self.negated}

    def _of_json(self, parts: tuple[str, ...]) -> tuple[str, Any]:
        """Returns a JMESPath, and the value that it must have."""
        path = f"length({jmespath(list(parts[:-1]))})" if parts[-1:] == ("length",) else jmespath(list(parts))
        expected = self.arguments[0] if len(self.arguments) == 1 else ...
        if isinstance(expected, str) and any(map(is_secret_name, parts)):
            expected = self.draft.secret(parts[-1], expected)
        match self.matcher, expected:
            case _ if self.negated:
                pass
            case matcher, str() | int() | float() if matcher in _EQUALS:
                return path, expected
            case matcher, int() | float() if matcher in _ORDERS:
                return f"{path} {_ORDERS[matcher][0]} `{expected}`", True
            case "tohavelength", int():
                return f"length({path})", expected
            case "tohaveproperty", str():
                return f"{jmespath([*parts, *expected.split('.')])} != `null`", True
            case "tobedefined", _:
                return f"{path} != `null`", True
            case "tobetruthy", _:
                return f"!!({path}) && {path} != `0`", True
        raise Untranslatable(_NO_MATCH)
