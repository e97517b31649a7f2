"""Replays a draft once, and puts the names that a person reads in place of its selectors."""

import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.api import Degraded, Session
from monitor.authoring.importing.form import Draft, short
from monitor.authoring.plan import StepData
from monitor.authoring.sharing import LIKE_A_RECORD
from monitor.config.envfile import environment
from monitor.domain import awake, locators
from monitor.domain.page import Control, Page, Target
from monitor.domain.placeholders import inert, names_in
from monitor.domain.script import Purpose
from monitor.domain.text import words
from monitor.pilots.meaning import other_words

if TYPE_CHECKING:
    from monitor.engine.run import Run

_JOBS = {"fill": Purpose.FILL, "select": Purpose.SELECT, "upload": Purpose.UPLOAD}
_JOBS |= dict.fromkeys(("tick", "untick"), Purpose.TICK) | dict.fromkeys(("click", "hover", "download"), Purpose.CLICK)
_LABELLED = ("fill", "select", "upload")
_TO_APPEAR = 5  # seconds
_LONGEST_NAME = 60
_OF_AN_ACCOUNT = re.compile(r"(?i)user|account|profile|avatar")  # in markup


class _Replay(Session):
    def ask(self, question: Callable[["Run"], Any]) -> Any:
        return self._open_attempt().ask(question)


def learn(draft: Draft, profile: str, root: Path) -> int:
    """Returns how many steps it renamed. Raises StepFailed or ConfigError, and then leaves the draft as it was."""
    with warnings.catch_warnings(action="ignore", category=Degraded), _Replay(profile, project=root) as session:
        session.controls()  # opens the site
        steps, account = [], _account_words(draft, root)
        for entry in draft.steps:
            steps.append(_renamed(entry.step, session, account) if entry.verb in _JOBS else entry.step)
            session.step(entry.verb if entry.step[entry.verb] is None else steps[-1])
    renamed = [(entry, step) for entry, step in zip(draft.steps, steps, strict=True) if step != entry.step]
    for entry, step in renamed:
        entry.step = step
    return len(renamed)


def uses_controls(draft: Draft) -> bool:
    return any(entry.verb in _JOBS for entry in draft.steps)


def _account_words(draft: Draft, root: Path) -> frozenset[str]:
    secrets = [value for value in draft.values.values() if value.secret]
    texts = [environment(root).get(value.variable or "") or value.text or "" for value in secrets]
    return other_words(" ".join(re.sub(r"@.*|\d", " ", text) for text in texts))


def _renamed(step: StepData, session: _Replay, account: frozenset[str]) -> StepData:
    (verb, value), *beside = step.items()
    options = (
        {"text": next(iter(value))} if verb in _LABELLED else value if isinstance(value, dict) else {"text": value}
    )
    if "any" in options or names_in(str(options)):
        return step
    target = Target(**options)
    if verb == "fill" and session.ask(partial(_is_a_drop_down, target)):  # a recording does not say
        verb = "select"
    if _selectors_in(target) and (found := session.ask(partial(_plainer, _JOBS[verb], target, account))):
        if verb not in _LABELLED:
            value = short({"text": found.text, "role": found.role, "within": found.within, "exact": found.exact})
        elif not found.role:
            value = {found.text: value[target.text]}
    return {verb: value, **dict(beside)}


def _selectors_in(target: Target) -> list[str]:
    return [name for name in (target.text, target.within) if name and locators.is_locator(name)]


def _look_for(target: Target, run: "Run") -> Page:
    """Runs in the worker, as do the functions below."""
    run.attempt.tab.selectors.update({name: locators.css_of(name) for name in _selectors_in(target)})
    run.settled()
    return run.attempt.tab.look(_selectors_in(target))


def _is_a_drop_down(target: Target, run: "Run") -> bool:
    page = _look_for(target, run)
    control = None if _found(Purpose.FILL, target, page) else _found(Purpose.SELECT, target, page)
    return control is not None and control.tag == "select"


def _plainer(job: Purpose, target: Target, account: frozenset[str], run: "Run") -> Target | None:
    """Returns a target with no selector, if one leads to the very same control and to no other."""
    from monitor.pilots.labels import EXACT, fit

    give_up = awake.now() + _TO_APPEAR
    while not (control := _found(job, target, _look_for(target, run))):
        if awake.now() > give_up:
            return None
        run.attempt.tab.wait(0.2)
    page = run.attempt.tab.look()  # a selector can make a control of any element, which a name would not find
    row = None if target.within in _selectors_in(target) else target.within
    uncounted = re.sub(r"\W+\d[\w.,]*\W*$", "", control.name)  # as in "Issues 3", whose number changes
    for name in filter(words, (uncounted, *control.labels, control.caption)):
        is_plain = len(name) <= _LONGEST_NAME and not locators.is_locator(name) and not names_in(name)
        if name != target.text and _may_be_the_accounts(name, control, target, account):
            continue
        is_shown_value = control.is_field and name == control.value
        for role in dict.fromkeys([None, target.role or {"button": "button", "link": "link"}.get(control.role)]):
            named = Target(text=name, within=row, role=role, exact=target.exact)
            other = _found(job, named, page) if is_plain and not is_shown_value else None
            if (
                other
                and other.node == control.node
                and (name == uncounted != control.name or fit(other, name) >= EXACT)
            ):
                return replace(named, text=inert(name))
    return None


def _may_be_the_accounts(name: str, control: Control, target: Target, account: frozenset[str]) -> bool:
    """Whether it may name a person or a record. That stays out of a flow, and another account would not see it."""
    unknown = other_words(name)
    has_a_proper_name = any(word[0].isupper() and other_words(word) for word in re.findall(r"\w+", name)[1:])
    is_the_accounts = _OF_AN_ACCOUNT.search(f"{target.text} {control.hints} {control.href}")
    shows_a_value = not control.is_field and (control.drops_down or is_the_accounts)
    return bool(LIKE_A_RECORD.search(name) or unknown & account or has_a_proper_name or (unknown and shows_a_value))


def _found(job: Purpose, target: Target, page: Page) -> Control | None:
    from monitor.pilots import labels
    from monitor.pilots.eligible import eligible
    from monitor.pilots.selector import Ambiguous, Selector

    selector = Selector(job, target)
    try:
        return labels.by_label(selector, eligible(selector, page), page)
    except Ambiguous:
        return None
