"""Writes drafts into a project. It overwrites nothing, and every flow that it writes loads."""

import hashlib
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monitor.authoring.importing.form import Draft, Entry, Remark, unused
from monitor.authoring.importing.profiles import Chosen, Profiles
from monitor.authoring.plan import flow_text
from monitor.config.envfile import add_variables
from monitor.config.errors import ConfigError, Problem
from monitor.config.files import find_files, load_flow_file
from monitor.config.json_schema import modeline
from monitor.config.linking import link_flow
from monitor.config.starter import create, keep_out_of_git
from monitor.domain.placeholders import PLACEHOLDER, literal
from monitor.domain.url_secrets import BLANK

LEFT_OUT = "NOT IMPORTED"
_NO_TITLES = ("", "test", "example", "run")  # as recorders write them
_LONGEST_NAME, _LONGEST_SOURCE = 60, 200
_ADVICE = f"# Write steps for what is {LEFT_OUT}. Then remove `enabled`, and the `compare` that fails in their place.\n"
# `run` takes a disabled flow too. With this step it can neither pass nor go on past what is missing.
_STOP = "  - {{name: line {} was not imported, compare: {{today: before 2000-01-01}}}}\n"


@dataclass
class Written:
    name: str
    is_new: bool
    files: list[tuple[str, str]] = field(default_factory=list)  # what was done, and to which
    to_set: set[str] = field(default_factory=set)


class Writer:
    def __init__(self, root: Path, source: Path) -> None:
        self._root, self._source, self._profiles = root, source, Profiles(root)
        self._opening = f"# Imported from {one_line(_called(source, root))}.\n"
        self._existing, self._taken = find_files(root, "flows", []), set[str]()

    def write(self, draft: Draft, improve: Callable[[Draft, str], None] | None = None) -> Written:
        """`improve` may change the steps once the profile, whose name it is given, is there. Raises OSError."""
        name = self._name_for(draft)
        if name in self._existing:
            return Written(name, False, [("kept", f"flows/{self._existing[name].name}")])
        chosen = self._settle(draft, name)
        written = Written(name, True, to_set=chosen.to_set)
        if (ignored := keep_out_of_git(self._root)) != "kept":
            written.files.append((ignored, ".gitignore"))
        if chosen.to_store:
            add_variables(self._root, chosen.to_store)
            written.files.append(("added", f"{', '.join(chosen.to_store)} to .env"))
        if chosen.text:
            self._create(f"profiles/{chosen.profile.name}.yaml", chosen.text, written)
            self._profiles.remember(chosen.profile)
        if improve:
            improve(draft, chosen.profile.name)
        self._create(f"flows/{name}.yaml", self._text(draft, chosen)[0], written)
        return written

    def _create(self, file: str, text: str, written: Written) -> None:
        written.files.append((create(self._root / file, text), file))

    def _name_for(self, draft: Draft) -> str:
        """Returns a free name, or that of the flow which an earlier import of this file has written."""

        def is_taken(name: str) -> bool:
            earlier = self._existing.get(name)
            is_anothers = earlier and (not earlier.is_file() or self._opening.encode() not in earlier.read_bytes())
            return name in self._taken or bool(is_anothers)

        title = "" if draft.title.lower() in _NO_TITLES else _slug(PLACEHOLDER.sub("", draft.title))
        self._taken.add(name := unused(title or _slug(self._source.name.split(".")[0]) or "imported", is_taken))
        return name

    def _settle(self, draft: Draft, name: str) -> Chosen:
        """Leaves out whatever `validate` would refuse, and returns the profile for the rest."""
        if not draft.steps and draft.is_whole:
            draft.leave_out("it has no step that a flow could take")
        while True:
            try:
                chosen = self._profiles.choose(draft)
            except ConfigError as error:
                why = f"its profile's `{error.problems[0].key}` cannot be written: {error.problems[0].message}"
                draft.entries = [
                    _left_out(entry, why) if isinstance(entry, Entry) else entry for entry in draft.entries
                ]
                draft.url = ""
                continue
            text, places = self._text(draft, chosen)
            try:
                file = load_flow_file(self._root / "flows" / f"{name}.yaml", self._root, text.encode())
                link_flow(name, {name: file}, {chosen.profile.name: chosen.profile}, self._root)
                return chosen
            except ConfigError as error:
                _drop_cause_of(error.problems[0], places, draft)

    def _text(self, draft: Draft, chosen: Chosen) -> tuple[str, dict[int, int]]:
        """Returns the flow's file, and the number of the entry that each of its lines comes from."""
        header: dict[str, Any] = {"profile": chosen.profile.name} if draft.url else {}
        header |= {"description": literal(one_line(draft.title))} if draft.title.lower() not in _NO_TITLES else {}
        header |= draft.keys | ({} if draft.is_whole else {"enabled": False})
        text = modeline("flow") + self._opening
        text += "" if draft.is_whole else _ADVICE
        text += (flow_text(header, [], []) if header else "") + "steps:\n"
        places, first_gap = dict[int, int](), next((remark for remark in draft.remarks if remark.disables), None)
        for number, entry in enumerate(draft.entries):
            if isinstance(entry, Remark):
                text += f"  # {LEFT_OUT if entry.disables else 'Note'}, line {entry.line}: {in_words(entry)}\n"
                text += _STOP.format(entry.line) if entry is first_gap else ""
            elif not _only_opens_the_site(entry, draft, chosen):
                start = text.count("\n") + 1
                text += flow_text({}, [entry.step], []).partition("steps:\n")[2]
                places |= dict.fromkeys(range(start, text.count("\n") + 1), number)
        return text, places


def _called(source: Path, root: Path) -> str:
    """Tells the file from others of its name. A folder outside the project is private, and is not spelled out."""
    source, root = source.resolve(), root.resolve()
    if source.is_relative_to(root):
        return source.relative_to(root).as_posix()
    return f"{source.name} (folder {hashlib.sha256(bytes(source.parent)).hexdigest()[:8]})"


def _only_opens_the_site(entry: Entry, draft: Draft, chosen: Chosen) -> bool:
    """Whether it is a first `goto` to the profile's `url`, which the next step opens anyway."""
    verbs = [step.verb for step in draft.steps[:2]]
    return chosen.starts_there and entry is draft.steps[0] and verbs[0] == "goto" and verbs[1:] not in ([], ["request"])


def _drop_cause_of(problem: Problem, places: dict[int, int], draft: Draft) -> None:
    key = problem.key.partition(".")[0]
    if key in draft.keys:
        del draft.keys[key]
        draft.entries.insert(0, Remark(draft.steps[0].line if draft.steps else 1, key, problem.message))
        return
    numbers = [places[problem.line]] if problem.line in places else set(places.values())
    if not numbers:
        raise ConfigError([problem])
    for number in numbers:
        entry = draft.entries[number]
        assert isinstance(entry, Entry)
        draft.entries[number] = _left_out(entry, problem.message)


def _left_out(entry: Entry, why: str) -> Remark:
    return Remark(entry.line, entry.source, f"as a `{entry.verb}` step: {why}")


def in_words(remark: Remark) -> str:
    source = remark.source if len(remark.source) <= _LONGEST_SOURCE else remark.source[:_LONGEST_SOURCE] + BLANK
    return one_line(f"{source}: {remark.why}" if source else remark.why)


def one_line(text: str) -> str:
    """Blanks whatever could end a comment or steer a terminal."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in literal(text)).split())


def _slug(title: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title).lower())
    return "-".join(words)[:_LONGEST_NAME].strip("-")
