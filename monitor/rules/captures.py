"""Rules for `capture`. A wrong value could make a cleanup remove the wrong thing, so it never guesses."""

from dataclasses import dataclass
from functools import cached_property

from monitor.checks import triage
from monitor.checks.expect import revealed_pattern
from monitor.checks.responses import usable
from monitor.domain.page import Page
from monitor.domain.placeholders import placeholder
from monitor.domain.steps import Variable
from monitor.domain.text import SearchTooSlow, values_matching
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.rules.observation import Observation
from monitor.rules.ruling import Pending, Rule, proof, veto


@dataclass(frozen=True, kw_only=True)
class Capturing(Observation):
    variable: Variable
    has_written: bool = False  # the last action did

    @cached_property
    def new(self) -> list[str]:
        """The values that the last action brought."""
        before = self._values(self.interactions[-1].before) if self.interactions else []
        return [value for value in self._values(self.page) if value not in before]

    @cached_property
    def candidates(self) -> list[str]:
        nth = self.variable.nth
        return self._values(self.page)[nth - 1 : nth] if nth else self.new or self._values(self.page)

    def _values(self, page: Page) -> list[str]:
        boxes = [control.raw_value for control in page.controls if not control.is_password]
        pattern = revealed_pattern(str(self.variable.matches), self.reveal)
        try:
            return list(filter(usable, values_matching(pattern, "\n".join([page.raw_text, *boxes]))))
        except SearchTooSlow as error:
            wanted = f"text matching /{self.variable.matches}/"
            raise StepFailed(Finding(Cause.EXPECTATION_FAILED, f"Expected {wanted}, but {error}.", wanted)) from None


@veto
def nothing_to_capture(seen: Capturing) -> Pending | None:
    if seen.candidates:
        return None
    wanted, shown = f"text matching /{seen.variable.matches}/", triage.glimpse(seen.page)
    return Pending(Finding(Cause.EXPECTATION_FAILED, f"Expected {wanted}, but the site shows {shown}.", wanted, shown))


@veto
def only_older_values(seen: Capturing) -> Pending | None:
    """The last action sent something, and every match was there before it: they are somebody else's."""
    if not seen.candidates or seen.new or seen.variable.nth or not seen.has_written:
        return None
    wanted = f"new text matching /{seen.variable.matches}/"
    description = f"Expected {wanted}, but the site shows only what it did before. If that is meant, give an `nth`."
    return Pending(Finding(Cause.EXPECTATION_FAILED, description, wanted, triage.glimpse(seen.page)))


@veto
def several_to_capture(seen: Capturing) -> Pending | None:
    if (count := len(seen.candidates)) < 2:
        return None
    description = (
        f"{count} different texts fit {placeholder(seen.variable.name)}. Put more of the words around it in the "
        "pattern, or say which with `nth`."
    )
    return Pending(Finding(Cause.AMBIGUOUS_TARGET, description, "one match", f"{count} matches"))


@proof
def new_value_appeared(seen: Capturing) -> str | None:
    is_new = seen.candidates and seen.candidates[0] in seen.new
    return f"The text for {placeholder(seen.variable.name)} was not there before, and is now." if is_new else None


RULES: tuple[Rule[Capturing], ...] = (nothing_to_capture, only_older_values, several_to_capture, new_value_appeared)
