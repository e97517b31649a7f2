"""What a rule is, and how the evidence of several is weighed.

A rule is a pure function from an observation. Its name goes into results, and the first paragraph of its docstring into
docs/rules.md, so both are written for users.

Rules alone decide a pass, because whatever chooses the actions, a model above all, must not mark its own work. Being
pure, they can be tested without a browser.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from inspect import getdoc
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
    """What the rules of a step in a browser are given: the page, the actions and their requests."""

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
class Fired:
    rule: str
    kind: Kind
    detail: str
    finding: Finding | None = None
    pending: bool = False


@dataclass(frozen=True)
class Rule(Generic[Seen_contra]):
    name: str
    kind: Kind
    test: Callable[[Seen_contra], Finding | Pending | str | None]
    answered_by: tuple[str, ...] | None = None  # the proofs that settle a hint's doubt; None means any

    @property
    def sentence(self) -> str:
        return " ".join((getdoc(self.test) or "").partition("\n\n")[0].split())

    def evidence(self, found: Finding | Pending | str) -> Fired:
        """Returns the record of this rule having found that."""
        if isinstance(found, str):
            return Fired(self.name, self.kind, found)
        finding = found.finding if isinstance(found, Pending) else found
        return Fired(self.name, self.kind, finding.description, finding, pending=isinstance(found, Pending))


def veto(test: Callable[[Seen], Finding | Pending | None]) -> Rule[Seen]:
    """Makes a rule that finds something that cannot happen when the step worked."""
    return Rule(test.__name__, "veto", test)


def proof(test: Callable[[Seen], str | None]) -> Rule[Seen]:
    """Makes a rule that finds something that only a working site could show."""
    return Rule(test.__name__, "proof", test)


def hint(test: Callable[[Seen], Finding | str | None]) -> Rule[Seen]:
    """Makes a rule on wording or looks. Its text is only noted, and its finding is a doubt that a proof may settle."""
    return Rule(test.__name__, "hint", test)


def hint_answered_by(*proofs: Rule[Seen]) -> Callable[[Callable[[Seen], Finding | None]], Rule[Seen]]:
    """Makes a hint whose doubt only these proofs settle."""
    return lambda test: Rule(test.__name__, "hint", test, tuple(rule.name for rule in proofs))


def lasting_hint(test: Callable[[Seen], Finding | None]) -> Rule[Seen]:
    """Makes a hint whose doubt no proof settles."""
    return Rule(test.__name__, "hint", test, ())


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
        return any(fired.rule == rule.name for fired in self.evidence for rule in rules)


def weigh(rules: Iterable[Rule[Seen]], seen: Seen) -> Ruling:
    """A veto fails, a proof passes, and a hint asks for more. Among equals, the first rule gives the cause."""
    results = [(rule, rule.evidence(found)) for rule in rules if (found := rule.test(seen))]
    evidence = tuple(fired for _, fired in results)
    if vetoes := [fired for fired in evidence if fired.kind == "veto"]:
        first = min(vetoes, key=lambda fired: fired.pending)
        if first.pending:
            return Ruling(Decision.WAITING, evidence, first.finding)
        return Ruling(Decision.FAILED, tuple(fired for fired in evidence if not fired.pending), first.finding)
    proofs = {fired.rule for fired in evidence if fired.kind == "proof"}
    if doubts := [fired.finding for rule, fired in results if fired.finding and not _is_settled(rule, proofs)]:
        return Ruling(Decision.DOUBTED, evidence, min(doubts, key=lambda doubt: doubt.cause.verdict.ok))
    return Ruling(Decision.PROVED if proofs else Decision.ASSUMED, evidence)


def _is_settled(doubt: Rule[Seen], proofs: set[str]) -> bool:
    return bool(proofs if doubt.answered_by is None else proofs.intersection(doubt.answered_by))
