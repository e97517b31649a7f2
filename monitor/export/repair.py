"""From pytest's output to other ways of locating the control that a test could not find."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from monitor.domain.page import PRESS_ROLES, TICK_ROLES
from monitor.domain.script import Fingerprint
from monitor.domain.text import same_label, words
from monitor.export.locators import LocatedControl, marks_of
from monitor.export.pytest_run import FILE
from monitor.export.render import RenderedFile
from monitor.export.runtime.locator import Locator
from monitor.pilots.meaning import CONSEQUENTIAL, actions, concepts, other_words
from monitor.pilots.repair import contradicts

_TEXT = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|None)"""
_FAILURE = re.compile(rf"^{re.escape(FILE)}:(\d+): in test_.*?^E +(.*?)$((?:\nE .*?$)*)", re.MULTILINE | re.DOTALL)
_MISS = re.compile(rf"Failed: (\d+) controls fit Locator\(css=({_TEXT}), name=({_TEXT}),")
_LISTED = re.compile(rf"^E +Locator\(({_TEXT}), ({_TEXT})\)$", re.MULTILINE)
_BOX = re.compile(r"""^(textarea|input(?!\[type="(submit|button|image|reset|checkbox|radio|file)"))""")


@dataclass
class RepairCandidates:
    control: LocatedControl
    sure: list[Locator]
    doubtful: list[Locator]  # nothing speaks against these, but only a model may pick one


def candidates_from(
    output: str, rendered: RenderedFile, repairs: Mapping[LocatedControl, Locator]
) -> RepairCandidates | None:
    """None unless the first failure is a control that was missing or ambiguous: no other can be repaired."""
    failure = _FAILURE.search(output)
    if not failure or not (miss := _MISS.match(failure[2])):
        return None
    sought = ast.literal_eval(miss[2]), ast.literal_eval(miss[3])
    listed = [Locator(ast.literal_eval(css), ast.literal_eval(name)) for css, name in _LISTED.findall(failure[3])]
    for control in rendered.controls.get(int(failure[1]), []):
        now = repairs.get(control, control.locator)
        if (now.css, now.name) == sought:
            known, is_ambiguous = control.known, int(miss[1]) > 0
            sure, doubtful = (_narrower(known, now, listed), []) if is_ambiguous else _stand_ins(known, now, listed)
            return RepairCandidates(control, _other_than(now, sure), _other_than(now, doubtful))
    return None


def _other_than(now: Locator, locators: list[Locator]) -> list[Locator]:
    return [one for one in dict.fromkeys(locators) if one != now]


def _narrower(known: Fingerprint, now: Locator, twins: list[Locator]) -> list[Locator]:
    """Only what was true of the learned control can pick it out from among its twins."""
    telling = [mark for mark in marks_of(known) if sum(_has(one, mark) for one in twins) == 1]
    telling += [mark for mark in marks_of(known) if mark.startswith("[href") and mark not in now.css]
    if telling:
        return [replace(now, css=now.css + telling[0])]
    return [replace(now, within=known.context)] if known.context and not now.within else []


def _stand_ins(known: Fingerprint, now: Locator, listed: list[Locator]) -> tuple[list[Locator], list[Locator]]:
    sure, doubtful = [], []
    for seen in listed:
        name = seen.name or ""
        is_twin = known.name in known.neighbours and same_label(name, known.name)
        if not _is_same_kind(known, seen) or is_twin or _is_another(known, name):
            continue
        marks = [mark for mark in marks_of(known) if _has(seen, mark)]
        kind = re.match(r'[\w-]+(\[type="password"\])?', seen.css)
        css = kind[0].replace('"', "") if kind else now.css
        needs_mark = marks and not (known.name and name)
        candidate = replace(now, css=css + marks[0] if needs_mark else css, name=name)
        is_known_by_mark = marks and (known.role == "textbox" or _is_close(known.name, name))
        if _says_the_same(known.name, name) or is_known_by_mark:
            sure.append(candidate)
        elif name:
            doubtful.append(candidate)
    return sure, doubtful


def _is_another(known: Fingerprint, name: str) -> bool:
    gains_harm = (actions(name) - actions(known.name)) & CONSEQUENTIAL
    is_field = known.role not in PRESS_ROLES
    return name in known.neighbours or bool(gains_harm) or contradicts(known.name, name, is_field=is_field)


def _is_same_kind(known: Fingerprint, seen: Locator) -> bool:
    if known.role in ("file", *TICK_ROLES) or known.tag == "select":
        return seen.css.startswith(known.tag) and (not known.type or f'[type="{known.type}"]' in seen.css)
    was_box, was_password = known.role not in PRESS_ROLES, known.type == "password"
    is_box = bool(_BOX.match(seen.css)) or (was_box and seen.css.startswith(known.tag))
    is_password = seen.css.startswith('input[type="password"]')
    return is_box == was_box and is_password == was_password


def _says_the_same(old: str, new: str) -> bool:
    return bool(words(old)) and (concepts(old), other_words(old)) == (concepts(new), other_words(new))


def _is_close(old: str, new: str) -> bool:
    """Enough for a control that has kept an attribute too: it had no name, or one name says a little more."""
    before, after = set(words(old).split()), set(words(new).split())
    one_holds_the_other = bool(after) and (before <= after or after <= before)
    return not before or (one_holds_the_other and actions(old) == actions(new))


def _has(seen: Locator, mark: str) -> bool:
    return re.sub("['\"]", "", mark) in re.sub("['\"]", "", seen.css)
