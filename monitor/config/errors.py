"""Defines the base of every model of what a user writes, and puts pydantic's errors in the user's words."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

KeyPath = tuple[str | int, ...]
Mistake = tuple[KeyPath, str]  # where in a file's data, and what to do about it
# What a word processor makes of quotes. Kept in a password or a `no_text`, they would never match anything.
IN_CURLY_QUOTES = re.compile(r"[“”„][^“”]*[“”]|[‘’][^‘’]*[‘’]")
CURLY_QUOTES = "curly quotes would be part of the value; use straight ones, or put straight ones around them"


@dataclass(frozen=True)
class Problem:
    message: str
    file: str = ""
    line: int | None = None
    key: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(part for part in (place, self.key, self.message) if part)


class ConfigError(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = in_order(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class SecretUnavailable(Exception):
    """A reference has no value, or one that its key cannot take."""

    def __init__(self, message: str, mistakes: Iterable[Mistake] = (), unset: Iterable[KeyPath] = ()) -> None:
        super().__init__(message)
        self.mistakes = tuple(mistakes)
        self.unset = set(unset)  # the keys among them that got no value at all

    @classmethod
    def at_keys(cls, mistakes: list[Mistake], unset: Iterable[KeyPath] = ()) -> "SecretUnavailable":
        return cls(". ".join(f"{dotted(path)}: {message}" for path, message in mistakes), mistakes, unset)


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        problems += error.problems
    except SecretUnavailable as error:
        problems.append(Problem(str(error)))


def in_order(problems: Iterable[Problem]) -> list[Problem]:
    """Returns each problem once, in the order of the files and their lines."""
    return sorted(dict.fromkeys(problems), key=lambda problem: (problem.file, problem.line or 0))


def dotted(path: KeyPath) -> str:
    return ".".join(part for part in path if isinstance(part, str))
