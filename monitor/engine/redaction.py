"""What a step's result leaves out beyond the known secrets: tokens in addresses, and pages that may show a secret.

Known secrets are scrubbed as soon as they are read. The site's own tokens are blanked only on the way out, because the
rules must see what a request carries, and must tell one page from another.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from monitor.domain.placeholders import Variable, placeholder
from monitor.domain.result import Round, StepResult
from monitor.domain.traffic import Interaction
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding
from monitor.engine.step import Step
from monitor.store.evidence import Evidence

_QUOTED = re.compile(r'".*"', re.DOTALL)


def finding_for_output(finding: Finding, vault: Vault) -> Finding:
    expected, seen = (text and vault.for_output(text) for text in (finding.expected, finding.seen))
    return replace(finding, description=vault.for_output(finding.description), expected=expected, seen=seen)


def prepare_for_output(result: StepResult, vault: Vault) -> None:
    """Blanks tokens in all but the finding, which is done already. Rounds are copied, as later steps read them."""
    shown = vault.for_output
    result.heals = list(map(shown, result.heals))
    result.rules = [rule.model_copy(update={"detail": shown(rule.detail)}) for rule in result.rules]

    def copied(round_: Round) -> Round:
        message = vault.scrub.in_sentences(round_.message)
        return round_.model_copy(update={"message": message, "reply": shown(round_.reply)})

    result.rounds, result.cross_checks = list(map(copied, result.rounds)), list(map(copied, result.cross_checks))


class Withholding:
    """Keeps nothing of the page when a step fails between an action and the `capture` of the secret that it brings.

    The page may show the secret in a form that its pattern misses, and then nothing can find it there.
    """

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._steps: Sequence[Step] = ()
        self._secret = ""  # the placeholder of the one that was missed
        self._results: dict[int, StepResult] = {}  # by the step's number

    @property
    def missed_secret(self) -> str:
        """The placeholder of the secret that the page may be showing unmasked, if there is one."""
        return self._secret

    def foresee(self, steps: Sequence[Step], taken: int) -> None:
        """Notes the run's steps. The pages of those already taken may show a secret that only now has a pattern."""
        unforeseen = _secrets_on_pages(steps) - _secrets_on_pages(self._steps)
        if unforeseen and taken:
            name = min(variable.name for variable in unforeseen)
            self._evidence.remove_pages(range(1, taken + 1), f"the page may show {placeholder(name)}")
        self._steps = steps

    def after_failure(self, number: int, finding: Finding, interactions: Sequence[Interaction]) -> Finding:
        """Returns the finding of the step with this number, without what it quotes of a page with a secret."""
        step, first = self._steps[number - 1], self._last_action(number)
        brought_nothing = first == number and not _only_reads(step) and not _has_acted(step, interactions)
        if not self._secret and not brought_nothing and (name := self._awaited(number)):
            self._secret = placeholder(name)
            self._evidence.withhold(range(first, len(self._steps) + 1), f"the page may show {self._secret}")
            for earlier in self._results.keys() & range(first, number):
                _strip(self._results[earlier])
        return _without_quotes(finding, self._secret) if self._secret and step.needs_browser else finding

    def add(self, number: int, result: StepResult) -> None:
        self._results[number] = result
        if self._secret:
            _strip(result)

    def _last_action(self, number: int) -> int:
        return next((n for n in range(number, 0, -1) if not _only_reads(self._steps[n - 1])), 1)

    def _awaited(self, number: int) -> str | None:
        """Returns the name of a secret that is to be captured before the next action."""
        for at, step in enumerate(self._steps[number - 1 :]):
            if at and not _only_reads(step):
                break
            if step.needs_browser and (names := [variable.name for variable in step.sets if variable.secret]):
                return names[0]
        return None


def _secrets_on_pages(steps: Sequence[Step]) -> set[Variable]:
    return {variable for step in steps if step.needs_browser for variable in step.sets if variable.secret}


def _only_reads(step: Step) -> bool:
    return step.only_looks or not step.needs_browser


def _has_acted(step: Step, interactions: Sequence[Interaction]) -> bool:
    """Opening the site, or a sign-in that failed, brings no secret."""
    own = [action for action in interactions if not action.incidental and (action.tool != "navigate" or step.address)]
    return bool(own) and not step.signs_in


def _without_quotes(finding: Finding, secret: str) -> Finding:
    """A description has the page's words in quotation marks, and a model's reason as what was seen."""
    wanted = f"Expected {finding.expected}"
    start = wanted if finding.description.startswith(wanted) else ""
    rest = finding.description.removeprefix(start)
    rest = rest.replace(finding.seen, '"…"') if finding.seen and finding.cause == Cause.REPORTED else rest
    description = start + _QUOTED.sub('"…"', rest)
    if description != finding.description:
        description += f" The page's words are left out, since they may hold {secret}."
    return replace(finding, description=description, seen=None)


def _strip(result: StepResult) -> None:
    result.screenshot = result.box = result.found_screenshot = result.found_box = None
    if result.description and result.verdict.ok:
        result.description, result.seen = _QUOTED.sub('"…"', result.description), None
    result.rules, result.heals, result.cross_checks, result.page_loads = [], [], [], []
    result.rounds = [round_.model_copy(update={"reply": ""}) for round_ in result.rounds]
