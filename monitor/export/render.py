"""Putting the test file together."""

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from monitor.domain.placeholders import PLACEHOLDER, names_in, placeholder
from monitor.domain.scrub import SHORT
from monitor.domain.site import Site
from monitor.export.bundle import bundle_for
from monitor.export.code import INDENT, WIDTH, Call, lines_of, literal
from monitor.export.locators import LocatedControl
from monitor.export.runtime.locator import Locator
from monitor.export.runtime.text import label_of
from monitor.export.statements import ExportedTest, Statement
from monitor.export.variables import URL, EnvironmentVariable

_LONGEST_NAME = 80  # of a test function
_ABOUT = """\
Exported by synthmon. It needs Chrome or Chromium, and `pip install {packages}`.

{variables}CHROME_BINARY, CHROMEDRIVER and CHROME_ARGS choose the browser, and HEADED=1 shows its window."""


@dataclass(frozen=True)
class ExportSpec:
    tests: list[ExportedTest]
    site: Site
    variables: dict[str, EnvironmentVariable]
    step_timeout: float
    files: str  # the project's folder, from the test's


@dataclass(frozen=True)
class RenderedFile:
    source: str
    controls: dict[int, list[LocatedControl]]  # by each line that may use them
    uses_code: bool  # a one-time code
    environment: dict[str, str] = field(repr=False)


def render(spec: ExportSpec, repairs: Mapping[LocatedControl, Locator]) -> RenderedFile:
    writer = _TestWriter(spec.variables, repairs)
    for name, test in zip(_function_names(spec.tests), spec.tests, strict=True):
        writer.add(name, test)
    tests = "\n".join(writer.lines).rstrip()
    named = names_in(tests) | ({"totp_secret"} if writer.uses_code else set())
    used = {key: variable for key, variable in spec.variables.items() if key in named or key == URL}

    bundle = bundle_for(tests, _settings(spec, used))
    head = f'"""{_about(used, needs_pyotp=writer.uses_code)}\n"""\n\n{bundle.above}\n\n\n'
    ast.parse(source := f"{head}{tests}\n\n\n{bundle.below}\n")
    controls = {number + head.count("\n"): found for number, found in writer.controls.items()}
    return RenderedFile(source, controls, writer.uses_code, {one.name: one.value for one in used.values()})


class _TestWriter:
    def __init__(self, variables: dict[str, EnvironmentVariable], repairs: Mapping[LocatedControl, Locator]) -> None:
        self._secrets = {key: one.value for key, one in variables.items() if key != URL and len(one.value) >= SHORT}
        self._repairs = repairs
        self._so_far: list[LocatedControl] = []
        self.lines: list[str] = []
        self.controls: dict[int, list[LocatedControl]] = {}
        self.uses_code = False

    def add(self, name: str, test: ExportedTest) -> None:
        self._so_far = []
        self.lines.append(f"def {name}(page):")
        if test.description:
            self.lines.append(INDENT + literal(self._text(test.description)))
        if test.cleanup:
            self._write_block("try:", test.steps)
            self._write_block("finally:", test.cleanup)
        else:
            for statement in test.steps:
                self._write(statement, INDENT)
        self.lines += ["", ""]

    def _write_block(self, opening: str, statements: list[Statement]) -> None:
        self.lines.append(INDENT + opening)
        for statement in statements:
            self._write(statement, INDENT * 2)

    def _write(self, statement: Statement, indent: str) -> None:
        self.uses_code |= statement.call.function in ("enter_code", "type_code")
        if statement.loop:
            variable, values = statement.loop
            self.lines += lines_of(self._resolved(values), indent, f"for {variable} in ", ":")
            indent += INDENT
        for line in lines_of(self._resolved(statement.call), indent, statement.assigns and f"{statement.assigns} = "):
            self.lines.append(line)
            self.controls[len(self.lines)] = self._so_far[::-1]

    def _resolved(self, value: object) -> object:
        match value:
            case LocatedControl():
                self._so_far.append(value)
                return self._resolved(self._repairs.get(value, value.locator))
            case Locator(css, name, within, nth):
                return Locator(self._text(css), name and self._text(name), within and self._text(within), nth)
            case Call(function, args, keywords):
                resolved = [self._resolved(one) for one in args]
                return Call(function, resolved, {key: self._resolved(one) for key, one in keywords.items()})
            case list() | tuple():
                return [self._resolved(one) for one in value]
            case dict():
                return {key: self._resolved(one) for key, one in value.items()}
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        """With placeholders in one spelling, also where a flow spells a secret out."""
        parts = PLACEHOLDER.split(text)
        for key, value in self._secrets.items():
            parts[::2] = [part.replace(value, placeholder(key)) for part in parts[::2]]
        parts[1::2] = map(placeholder, parts[1::2])
        return "".join(parts)


def _function_names(tests: list[ExportedTest]) -> Iterator[str]:
    taken = set()
    for number, test in enumerate(tests, start=1):
        name = "_".join(["test", *re.findall(r"[a-z0-9]+", test.title.lower())])[:_LONGEST_NAME]
        while name in taken or name == "test":
            name += f"_{number}"
        taken.add(name)
        yield name


def _settings(spec: ExportSpec, used: dict[str, EnvironmentVariable]) -> dict[str, str]:
    closers = sorted({label_of(name) for test in spec.tests for name in test.closers})
    return {
        "URL": f"os.environ[{literal(used[URL].name)}]" if URL in used else literal(spec.site.url),
        "ALLOWED_ORIGINS": f"{_source(spec.site.allowed_origins)}  # where else secrets may be typed",
        "SECRETS": _source({key: variable.name for key, variable in used.items() if key != URL}),
        "FILES": f'Path(os.environ.get("FILES_FOLDER") or Path(__file__).parent / {literal(spec.files)})',
        "SITE_CLOSERS": f"{_source(closers)}  # what else may be pressed to close an overlay",
        "TIMEOUT": f"{_source(spec.step_timeout)}  # seconds, for each wait",
    }


def _source(value: object) -> str:
    return "\n".join(lines_of(value))


def _about(used: dict[str, EnvironmentVariable], *, needs_pyotp: bool) -> str:
    names = ", ".join(dict.fromkeys(variable.name for variable in used.values()))
    variables = f"Set {names} in the environment. A secret is written {{{{ name }}}} here, until it is typed."
    packages = "pytest selenium pyotp idna" if needs_pyotp else "pytest selenium idna"
    return _ABOUT.format(packages=packages, variables=f"{textwrap.fill(variables, WIDTH)}\n" if names else "")
