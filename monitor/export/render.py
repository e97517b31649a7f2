"""Putting the test file together."""

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from monitor.browser.environment import ALLOWED, PROXY_ACCOUNT
from monitor.checks.notices import FILLER_PATTERN, TROUBLE_PATTERN
from monitor.domain.placeholders import PLACEHOLDER, names_in, placeholder
from monitor.domain.scrub import SHORT
from monitor.domain.site import Site
from monitor.domain.text import words
from monitor.export.code import INDENT, WIDTH, Call, lines_of, literal
from monitor.export.helpers import Definition, all_helpers, imports_for, needed_by
from monitor.export.lines import Case, Line
from monitor.export.locators import Locator, Spot
from monitor.export.variables import URL, Variable

_CLOSERS = (
    ("reject all", "reject", "decline", "only necessary", "no thanks", "not now", "maybe later", "skip"),
    ("close", "dismiss", "got it", "×"),
)
_WINDOWS = ("SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "PROGRAMDATA", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
_LABEL = r"^\W*$|^(assistant|bot|ai|you)\W*$|^.{0,24}\d:\d\d.{0,8}$"
_ABOUT = """\
Exported by synthmon. It needs Chrome or Chromium, and `pip install {packages}`.

{variables}CHROME_BINARY, CHROMEDRIVER and CHROME_ARGS choose the browser, and HEADED=1 shows its window."""


@dataclass(frozen=True)
class Blueprint:
    cases: list[Case]
    site: Site
    variables: dict[str, Variable]
    step_timeout: float
    files: str  # the project's folder, from the test's


@dataclass
class Draft:
    source: str = ""
    spots: dict[int, list[Spot]] = field(default_factory=dict)  # by each line that may use them
    environment: dict[str, str] = field(default_factory=dict, repr=False)


def render(plan: Blueprint, repairs: Mapping[Spot, Locator]) -> Draft:
    writer = _TestWriter(plan.variables, repairs)
    for name, case in zip(_function_names(plan.cases), plan.cases, strict=True):
        writer.add(name, case)
    tests = "\n".join(writer.lines).rstrip()
    named = names_in(tests) | ({"totp_secret"} if writer.enters_code else set())
    used = {key: variable for key, variable in plan.variables.items() if key in named or key == URL}

    settings, tables = _settings(plan, used), _tables(plan)
    needed = needed_by(tests, [*settings, *all_helpers(), *tables])
    top = "\n".join(one.source for one in needed if one in settings)
    rest = "\n\n\n".join([tests, *(one.source for one in needed if one not in settings)])
    imports = imports_for(f"{top}\n{rest}")
    head = f'"""{_about(used, needs_pyotp="pyotp" in imports)}\n"""\n\n{imports}\n\n{top}\n\n\n'
    ast.parse(source := f"{head}{rest}\n")
    spots = {number + head.count("\n"): found for number, found in writer.spots.items()}
    return Draft(source, spots, {variable.name: variable.value for variable in used.values()})


class _TestWriter:
    def __init__(self, variables: dict[str, Variable], repairs: Mapping[Spot, Locator]) -> None:
        self._secrets = {key: one.value for key, one in variables.items() if key != URL and len(one.value) >= SHORT}
        self._repairs = repairs
        self._so_far: list[Spot] = []
        self.lines: list[str] = []
        self.spots: dict[int, list[Spot]] = {}
        self.enters_code = False

    def add(self, name: str, case: Case) -> None:
        self._so_far = []
        self.lines.append(f"def {name}(page):")
        self.lines += [INDENT + literal(self._text(case.description))] if case.description else []
        blocks = {"try:": case.steps, "finally:": case.cleanup} if case.cleanup else {"": case.steps}
        for opening, lines in blocks.items():
            self.lines += [INDENT + opening] if opening else []
            for line in lines:
                self._write(line, INDENT * (2 if opening else 1))
        self.lines += ["", ""]

    def _write(self, line: Line, indent: str) -> None:
        self.enters_code |= line.call.function in ("enter_code", "type_code")
        if line.loop:
            self.lines += lines_of(self._resolved(line.loop[1]), indent, f"for {line.loop[0]} in ", ":")
            indent += INDENT
        for text in lines_of(self._resolved(line.call), indent, line.assigns and f"{line.assigns} = "):
            self.lines.append(text)
            self.spots[len(self.lines)] = self._so_far[::-1]

    def _resolved(self, value: object) -> object:
        match value:
            case Spot():
                self._so_far.append(value)
                return self._resolved(self._repairs.get(value, value.locator).call())
            case Call(function, args, keywords):
                resolved = [self._resolved(one) for one in args]
                return Call(function, resolved, {key: self._resolved(one) for key, one in keywords.items()})
            case list() | tuple():
                return [self._resolved(one) for one in value]
            case dict():
                return {key: self._resolved(one) for key, one in value.items()}
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        """With placeholders in the one spelling that the test knows, also where a flow spells a secret out."""
        parts = PLACEHOLDER.split(text)
        for key, value in self._secrets.items():
            parts[::2] = [part.replace(value, placeholder(key)) for part in parts[::2]]
        parts[1::2] = map(placeholder, parts[1::2])
        return "".join(parts)


def _function_names(cases: list[Case]) -> Iterator[str]:
    taken = set()
    for number, case in enumerate(cases, start=1):
        name = "_".join(["test", *re.findall(r"[a-z0-9]+", case.title.lower())])[:80]
        while name in taken or name == "test":
            name += f"_{number}"
        taken.add(name)
        yield name


def _settings(plan: Blueprint, used: dict[str, Variable]) -> list[Definition]:
    site = plan.site
    url, home = literal(site.url), _source([*dict.fromkeys([site.origin, site.origin.replace("http:", "https:", 1)])])
    if URL in used:
        url, home = f"os.environ[{literal(used[URL].name)}]", '["{}://{}".format(*urlsplit(URL))]'
    trusted = f"HOME + {_source(site.allowed_origins)}" if site.allowed_origins else "HOME"
    values = {
        "URL": url,
        "HOME": home,
        "TRUSTED": f"{trusted}  # where secrets may be typed",
        "SECRETS": _source({key: variable.name for key, variable in used.items() if key != URL}),
        "FILES": f'Path(os.environ.get("FILES_FOLDER") or Path(__file__).parent / {literal(plan.files)})',
        "TIMEOUT": f"{_source(plan.step_timeout)}  # seconds, for each wait",
    }
    return [Definition(name, f"{name} = {value}") for name, value in values.items()]


def _tables(plan: Blueprint) -> list[Definition]:
    closers = sorted({words(name) or name for case in plan.cases for name in case.closers}.difference(*_CLOSERS))
    rows = [INDENT + ", ".join(map(literal, row)) + "," for row in _CLOSERS]
    listed = "\n".join([*rows, *(f"{INDENT}{literal(name)}," for name in closers)])
    return [
        Definition("CLOSERS", f"# What may be pressed to close an overlay.\nCLOSERS = [\n{listed}\n]  # fmt: skip"),
        _pattern("FAILURE", "How error and rate-limit notices read.", TROUBLE_PATTERN),
        _pattern("NO_ANSWER", "Names, times, progress and small print.", f"{_LABEL}|{FILLER_PATTERN}"),
        _pattern("BROWSER_VARIABLES", "All that the browser gets of the environment.", "|".join(ALLOWED + _WINDOWS)),
        Definition("PROXY_ACCOUNT", f"PROXY_ACCOUNT = {literal(PROXY_ACCOUNT)}  # which the browser ignores"),
    ]


def _pattern(name: str, comment: str, pattern: str) -> Definition:
    pieces = re.findall(r".{1,88}(?:\||$)|.{1,88}", pattern)
    return Definition(name, "\n".join([f"# {comment}", f"{name} = (", *(INDENT + literal(one) for one in pieces), ")"]))


def _source(value: object) -> str:
    return "\n".join(lines_of(value))


def _about(used: dict[str, Variable], *, needs_pyotp: bool) -> str:
    names = ", ".join(dict.fromkeys(variable.name for variable in used.values()))
    variables = f"Set {names} in the environment. A secret is written {{{{ name }}}} here, until it is typed."
    packages = "pytest selenium" + " pyotp" * needs_pyotp
    return _ABOUT.format(packages=packages, variables=f"{textwrap.fill(variables, WIDTH)}\n" if names else "")
