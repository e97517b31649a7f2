"""Holding an `expect` against a page or a reply."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Literal, TypeVar

from monitor.domain.page import Page
from monitor.domain.script import StepScript
from monitor.domain.session import KnownForm
from monitor.domain.traffic import Hold, Interaction, Request
from monitor.domain.verdict import Finding
from monitor.engine.step import Expectation

Reveal = Callable[[str], str]
Seen = TypeVar("Seen")
Seen_contra = TypeVar("Seen_contra", contravariant=True)
Kind = Literal["veto", "proof", "hint"]


@dataclass(frozen=True, kw_only=True)
class Observation:
    page: Page
    interactions: Sequence[Interaction] = ()  # the actions that are being judged
    requests: Sequence[Request] = ()  # all that the step's actions caused
    own: Sequence[Request] = ()  # of those, the ones that asked the site to do something
    traffic: Sequence[Request] = ()  # every request, whatever its cause
    script: StepScript | None = None
    sign_in_form: KnownForm | None = None  # where the credentials went in, while the monitor is signed in
    hold: Hold | None = None  # on what the last press may send
    is_last: bool = True  # no step follows that could bring more evidence
    timeout: float = 20
    reveal: Reveal = str
    # What only some steps have:
    subject: str = ""  # the flow's words for what it acts on
    text: str = ""  # what it typed or chose, with placeholders for secrets
    expectation: Expectation | None = None


@dataclass(frozen=True)
class Pending:
    """A veto that the site may yet make good. It holds the pass back, and stands when time is up."""

    finding: Finding


@dataclass(frozen=True)
class Rule(Generic[Seen_contra]):
    name: str
    kind: Kind
    test: Callable[[Seen_contra], Finding | Pending | str | None]
    answered_by: tuple[str, ...] | None = None  # the proofs that settle a hint's doubt; None means any


def veto(test: Callable[[Seen], Finding | Pending | None]) -> Rule[Seen]:
    """Something that cannot happen when the step worked."""
    return Rule(test.__name__, "veto", test)


def proof(test: Callable[[Seen], str | None]) -> Rule[Seen]:
    """Something that only a working site could show."""
    return Rule(test.__name__, "proof", test)


def hint(test: Callable[[Seen], Finding | str | None]) -> Rule[Seen]:
    """Wording or looks. A text is only noted. A finding is a doubt, which stands unless a proof settles it."""
    return Rule(test.__name__, "hint", test)


def hint_answered_by(*proofs: Rule[Seen]) -> Callable[[Callable[[Seen], Finding | None]], Rule[Seen]]:
    """For a doubt that other proofs say nothing about."""
    return lambda test: Rule(test.__name__, "hint", test, tuple(one.name for one in proofs))


def lasting_hint(test: Callable[[Seen], Finding | None]) -> Rule[Seen]:
    """Makes a doubt that no proof settles."""
    return Rule(test.__name__, "hint", test, ())


@dataclass(frozen=True)
class Fired:
    rule: str
    kind: Kind
    detail: str
    finding: Finding | None = None
    pending: bool = False


class Decision(Enum):
    FAILED = auto()
    WAITING = auto()  # for the site
    DOUBTED = auto()  # get more evidence; where there is none to be had, the finding stands
    PROVED = auto()
    ASSUMED = auto()


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    evidence: tuple[Fired, ...] = ()
    finding: Finding | None = None

    @property
    def passes(self) -> bool:
        return self.decision in (Decision.PROVED, Decision.ASSUMED)

    def fired(self, *rules: Rule[Seen]) -> bool:
        return any(one.rule == rule.name for one in self.evidence for rule in rules)


def weigh(rules: Iterable[Rule[Seen]], seen: Seen) -> Ruling:
    """A veto fails, a proof passes, and a hint asks for more. Among equals, the first rule gives the cause."""
    fired = [(rule, _evidence(rule, said)) for rule in rules if (said := rule.test(seen))]
    evidence = tuple(one for _, one in fired)
    if vetoes := [one for one in evidence if one.kind == "veto"]:
        first = min(vetoes, key=lambda one: one.pending)
        told = tuple(one for one in evidence if one is first or not one.pending)
        if first.pending:
            return Ruling(Decision.WAITING, evidence, first.finding)
        return Ruling(Decision.FAILED, told, first.finding)
    proofs = {one.rule for one in evidence if one.kind == "proof"}
    if doubts := [one.finding for rule, one in fired if one.finding and not _is_settled(rule, proofs)]:
        return Ruling(Decision.DOUBTED, evidence, min(doubts, key=lambda doubt: doubt.cause.verdict.ok))
    return Ruling(Decision.PROVED if proofs else Decision.ASSUMED, evidence)


def _is_settled(doubt: Rule[Seen], proofs: set[str]) -> bool:
    return bool(proofs if doubt.answered_by is None else proofs.intersection(doubt.answered_by))


def _evidence(rule: Rule[Seen], said: Finding | Pending | str) -> Fired:
    if isinstance(said, str):
        return Fired(rule.name, rule.kind, said)
    finding = said.finding if isinstance(said, Pending) else said
    return Fired(rule.name, rule.kind, finding.description, finding, pending=isinstance(said, Pending))
