"""Turns a machine's scripts into controls that can be shared, and merges those into the project's files.

A script is reduced on the machine that holds it, so that nothing else of it travels.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel

from monitor.config.flow import Flow
from monitor.config.learned import (
    FOLDER,
    SharedStep,
    as_text,
    is_said_by,
    keyed_steps,
    learned_path,
    read_learned,
    values_digest,
)
from monitor.config.project import Check, Project
from monitor.config.references import resolve
from monitor.domain.locators import is_locator
from monitor.domain.placeholders import PLACEHOLDER, placeholder
from monitor.domain.script import Action, Fingerprint, Named, Purpose, SharedControl, StepScript, step_key
from monitor.domain.site import origin_of
from monitor.domain.text import has_text, plural, quoted, same_label, whole, words
from monitor.engine.step import Step, names_used, texts_of
from monitor.pilots import repair
from monitor.pilots.fingerprint import signature
from monitor.pilots.meaning import DESTRUCTIVE, concepts, other_words
from monitor.pilots.selector import LABELLED
from monitor.pilots.shared import digest_of, mark_of, name_digest, without_count
from monitor.store.files import write_atomically
from monitor.store.home import Home
from monitor.store.scripts import Heal, ScriptFolder, all_folders

_OF_AN_ACCOUNT = {"account", "user", "name", "email", "company"}  # a control for one of these often shows it
LIKE_A_RECORD = re.compile(r"[\d@]|\w[/._]\w")


class LearnedStep(BaseModel):
    controls: list[SharedControl] = []
    outdated: list[SharedControl] = []  # those that a heal replaced, and those whose heal was rejected or reverted
    is_left_out: bool = False  # it has a script that cannot be shared


class Export(BaseModel):
    format: Literal[1]
    flows: dict[str, dict[str, LearnedStep]]  # by flow, and then by the step's key in the file
    pending: dict[str, list[str]] = {}  # the ids of the heals that wait for review, by flow


def parse_export(content: bytes) -> Export:
    """Raises ValueError, with words that follow the name of the input."""
    try:
        data = json.loads(content)
        is_newer = data["format"] > 1
        export = None if is_newer else Export.model_validate(data)
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("is not what `synthmon heals export` prints; run that on the other machine") from None
    if not export:
        raise ValueError("comes from a newer synthmon; upgrade this one")
    return export


def export(project: Project, flows: Sequence[str]) -> Export:
    """Gathers what each check has learned on its profile's own origin. A preview's scripts are left out."""
    scripts, found = Home(project.home).scripts, Export(format=1, flows={})
    have_run = {folder.check for folder in all_folders(scripts)}
    for check in (check for check in project.checks(flows) if check.name in have_run):
        others = type(check.profile).model_fields.keys() - {"url", "username", "vars"}
        profile = resolve(check.profile, project.root, leave=others)
        folder = ScriptFolder(scripts, check.name, origin_of(profile.url))
        heals, variables = folder.heals(), profile.vars | check.vars
        account = " ".join([profile.url, profile.username or "", *variables.values()])
        _add_steps(found.flows.setdefault(check.flow.name, {}), check, folder.steps(), heals, variables, account)
        if pending := [heal.id for heal in heals if heal.status == "pending"]:
            found.pending.setdefault(check.flow.name, []).extend(pending)
    return found


def _add_steps(
    steps: dict[str, LearnedStep],
    check: Check,
    scripts: list[StepScript],
    heals: list[Heal],
    variables: dict[str, str],
    account: str,
) -> None:
    for step, key, script_key in keyed_steps(check.flow, variables):
        reducer = _Reducer(step, variables, account)
        for script in (script for script in scripts if step_key(script.key) == script_key and script.actions):
            learned, controls = steps.setdefault(key, LearnedStep()), reducer.controls_of(script)
            learned.is_left_out |= step.is_free_form and not controls
            # A `do` is one route, so the first profile that has learned it speaks for all.
            routes = {control.values for control in learned.controls} if step.is_free_form else set()
            learned.controls += [control for control in controls if control.values not in routes]
        for script in (script for script in _outdated(heals) if step_key(script.key) == script_key):
            steps.setdefault(key, LearnedStep()).outdated += reducer.controls_of(script)


def _outdated(heals: list[Heal]) -> Iterator[StepScript]:
    """Yields each healed step with only the controls that lost: the old ones, or those that a person turned down."""
    for heal in (heal for heal in heals if heal.status in ("applied", "rejected", "reverted")):
        for step in heal.steps:
            labels = {action.control: action.label for action in (*step.before.actions, *step.after.actions)}
            lost = []
            for swap in step.swaps:
                if swap.job == Purpose.OPEN:  # its `old` is the control in the menu
                    lost += [action for action in step.after.actions if action.control == swap.old]
                elif control := swap.old if heal.status == "applied" else swap.new:
                    lost.append(Action(job=swap.job, label=labels[swap.new or swap.old], control=control))
            yield step.after.model_copy(update={"actions": tuple(lost)})


class _Reducer:
    """Takes from one step's script what may go into git. Whatever it does not name is left behind."""

    def __init__(self, step: Step, variables: dict[str, str], account: str) -> None:
        self._step, self._variables = step, variables
        self._said = " ".join(texts_of(step))
        self._account_words = other_words(account)

    def controls_of(self, script: StepScript) -> list[SharedControl]:
        """Returns nothing for a `do` of which any action cannot be shared."""
        controls, menus = [], list[Named]()
        for action in script.actions:
            if action.job == Purpose.OPEN:
                menus += filter(None, [self._named(action)])
            elif shared := self._shared(action):
                is_on_the_way = action.job == Purpose.DISMISS
                controls.append(shared if is_on_the_way else shared.model_copy(update={"under": tuple(menus)}))
                menus = menus if is_on_the_way else []
            elif self._step.is_free_form and action.job != Purpose.DISMISS:
                return []
            elif action.job != Purpose.DISMISS:
                menus = []
        return controls

    def _shared(self, action: Action) -> SharedControl | None:
        known, label, is_free_form = action.control, self._general(action.label), self._step.is_free_form
        named = self._named(action) if known else Named() if is_free_form else None
        if not named or self._unknown_words(label):
            return None
        has_twins = known is not None and signature(known) in known.neighbours
        # With no word of the flow's to go by, it could be another record's. Markup is in the flow already.
        needs_its_row = known and not label and (has_twins or concepts(known.name) & DESTRUCTIVE)
        if needs_its_row or (known and known.markup):
            return None
        says_how = is_free_form or action.job == Purpose.EXTRA
        shared = SharedControl(
            **vars(named),
            job=action.job,
            label=label,
            values=values_digest(self._step, label, self._variables),
            row=name_digest(known.context) if known and has_twins else "",
            lookalikes=_has_lookalikes(action),
            tool=action.tool if says_how else "",
            text=self._general(action.text) if says_how else "",
        )
        return shared if is_said_by(self._step, shared) else None

    def _named(self, action: Action) -> Named | None:
        if not (known := action.control):
            return None
        if not known.name:
            return Named(role=known.role, digest=digest_of(mark_of(known))) if mark_of(known) else None
        name = known.name if same_label(known.name, action.label) else without_count(known)
        general = self._general(name)
        if not self._unknown_words(general) or self._is_the_sites_wording(general, action, known):
            return Named(role=known.role, name=general)
        return Named(role=known.role, digest=name_digest(name))

    def _general(self, text: str) -> str:
        """Puts placeholders back for the variables that the step uses."""
        used = {self._variables[name]: name for name in sorted(names_used(self._step) & self._variables.keys())}
        if not (values := sorted(filter(str.strip, used), key=len, reverse=True)):
            return text
        pattern = f"{PLACEHOLDER.pattern}|{whole('|'.join(map(re.escape, values)))}"
        return re.sub(pattern, lambda found: placeholder(used[found[0]]) if found[0] in used else found[0], text)

    def _unknown_words(self, text: str) -> frozenset[str]:
        """Returns those that neither the step nor the word list has."""
        return other_words(PLACEHOLDER.sub(" ", text)) - other_words(self._said) - set(words(self._said).split())

    def _is_the_sites_wording(self, name: str, action: Action, known: Fingerprint) -> bool:
        """Says whether a name with unknown words is one that every account sees.

        That is believed only of a control that has taken over from the flow's words, or that is part of a sign-in or
        a chat, and only if nothing in the name looks like a person's or a record's.
        """
        label = action.label
        if action.job in LABELLED:
            is_about_the_account = action.job == Purpose.CLICK and concepts(label) & _OF_AN_ACCOUNT
            if not label or is_locator(label) or has_text(words(name), words(label)) or is_about_the_account:
                return False
        shows_a_value = known.opens or known.other_captions or action.job in (Purpose.OPEN, Purpose.MESSAGE)
        unknown = self._unknown_words(name)
        is_its_rows = bool(unknown & other_words(known.context))
        is_the_accounts = unknown & self._account_words or LIKE_A_RECORD.search(name)
        return not (shows_a_value or is_its_rows or is_the_accounts or _has_a_proper_name(name, unknown))


def _has_a_proper_name(name: str, unknown: frozenset[str]) -> bool:
    """Finds an unknown word with a capital that follows a word with none or another like it, or that owns something."""

    def is_proper(word: str) -> bool:
        return word[0].isupper() and not other_words(word).isdisjoint(unknown)

    if any(map(is_proper, re.findall(r"([^\W_]+)['’]s?\s", name))):
        return True
    pairs = pairwise(re.findall(r"[^\W_]+", name))
    return any(is_proper(word) and (before[0].islower() or is_proper(before)) for before, word in pairs)


def _has_lookalikes(action: Action) -> bool:
    """Says whether a neighbour could be taken for the control, by a machine that does not know its neighbours."""
    if not (known := action.control) or not action.label:
        return False
    others = [name for name in known.neighbours if name != signature(known)]
    return any(
        repair.is_worded_alike(known.name, name) or has_text(words(name), words(action.label)) for name in others
    )


@dataclass
class Pulled:
    lines: list[str] = field(default_factory=list)  # for the person who asked
    has_written: bool = False


def pull(project: Project, flows: Sequence[str], source: Export) -> Pulled:
    """Merges what a machine has learned into the flows' files. Raises ConfigError before it writes, or OSError."""
    pulled = Pulled()
    for flow, before in [(project.flows[name], read_learned(project.root, project.flows[name])) for name in flows]:
        learned, path = source.flows.get(flow.name, {}), learned_path(project.root, flow.name)
        after, shown = tuple(_merged_steps(flow, before, learned)), f"{FOLDER}/{flow.name}.yaml"
        if after != before:
            pulled.has_written = True
            if after:
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, as_text(after).encode(), 0o644)
            else:
                path.unlink()
            pulled.lines += [f"{'wrote  ' if after else 'removed'} {shown}", *_changes(before, after)]
        for step, key, _ in keyed_steps(flow, {}):
            if key in learned and learned[key].is_left_out:
                why = "it needs a row's words, or a text that the step does not give"
                pulled.lines.append(f"{flow.name}: `{step.name}` is left out, since {why}. A model learns it anew.")
        for heal in source.pending.get(flow.name, ()):
            pulled.lines.append(f"{flow.name}: heal {heal} is left out until it is approved.")
    return pulled


def _merged_steps(flow: Flow, before: Sequence[SharedStep], learned: dict[str, LearnedStep]) -> Iterator[SharedStep]:
    """Follows the flow as it is now, so that an edited or deleted step loses its entry."""
    written = {step.key: step.controls for step in before}
    for step, key, _ in keyed_steps(flow, {}):
        merge = _merged_routes if step.is_free_form else _merged_controls
        if controls := merge(list(written.get(key, ())), learned.get(key, LearnedStep())):
            yield SharedStep(step=step.name, key=key, controls=tuple(controls))


def _identity(control: SharedControl) -> tuple[str, ...]:
    """A name that someone has written in place of its digest is still the same control."""
    return control.job, control.label, control.values, name_digest(control.name) if control.name else control.digest


def _merged_controls(written: list[SharedControl], learned: LearnedStep) -> list[SharedControl]:
    """Adds what the machine uses, and drops only what it knows to be outdated, so one that is behind undoes nothing."""
    outdated = set(map(_identity, learned.outdated))
    merged = {_identity(control): control for control in written}
    for identity in outdated & merged.keys():
        merged[identity] = merged[identity].model_copy(update={"under": ()})
    for control in learned.controls:
        old = merged.get(_identity(control), control)  # a line stays as it is, whichever machine is asked
        merged[_identity(control)] = old.model_copy(update={"under": old.under or control.under})
    gone = outdated - set(map(_identity, learned.controls))
    places = [identity[:3] for identity in merged]
    kept = [control for identity, control in merged.items() if identity not in gone]
    return sorted(kept, key=lambda control: places.index(_identity(control)[:3]))


def _merged_routes(written: list[SharedControl], learned: LearnedStep) -> list[SharedControl]:
    """A `do` has one route for each of its values, which the machine's own replaces."""

    def route(controls: list[SharedControl], values: str) -> list[SharedControl]:
        return [control for control in controls if control.values == values]

    merged = []
    for values in dict.fromkeys(control.values for control in (*written, *learned.controls)):
        old, new = route(written, values), route(learned.controls, values)
        is_the_same = [(_identity(c), c.text, c.under) for c in old] == [(_identity(c), c.text, c.under) for c in new]
        merged += old if is_the_same or not new else new
    return merged


def _changes(before: Sequence[SharedStep], after: Sequence[SharedStep]) -> list[str]:
    """Names each control that went or came. A new file is only counted."""
    old, new = ([(step.step, _in_words(c)) for step in steps for c in step.controls] for steps in (before, after))
    if not old:
        return [f"  {len(new)} {plural('control', len(new))}"]
    gone = [f"  - {step}: {control}" for step, control in old if (step, control) not in new]
    return gone + [f"  + {step}: {control}" for step, control in new if (step, control) not in old]


def _in_words(control: SharedControl) -> str:
    def called(named: Named) -> str:
        return f"{named.role} {quoted(named.name, 60) if named.name else named.digest}"

    return " under ".join(map(called, [control, *reversed(control.under)])) if control.role else control.text
