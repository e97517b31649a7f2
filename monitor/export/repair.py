"""From pytest's output to other ways of locating the control that a test could not find."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from monitor.checks.meaning import CONSEQUENTIAL, actions, concepts, other_words
from monitor.domain.page import PRESS_ROLES, TICK_ROLES
from monitor.domain.script import Fingerprint
from monitor.domain.text import same_label, words
from monitor.export.locators import Locator, Spot, marks_of
from monitor.export.render import Draft
from monitor.export.trial import FILE
from monitor.pilots.repair import contradicts

_TEXT = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|None)"""
_FAILURE = re.compile(rf"^{re.escape(FILE)}:(\d+): in test_.*?^E +(.*?)$((?:\nE .*?$)*)", re.MULTILINE | re.DOTALL)
_MISS = re.compile(rf"Failed: (\d+) controls fit Control\(css=({_TEXT}), name=({_TEXT}),")
_LISTED = re.compile(rf"^E +Control\(({_TEXT}), ({_TEXT})\)$", re.MULTILINE)
_BOX = re.compile(r"""^(textarea|input(?!\[type="(submit|button|image|reset|checkbox|radio|file)"))""")


@dataclass
class Options:
    spot: Spot
    sure: list[Locator] = field(default_factory=list)
    doubtful: list[Locator] = field(default_factory=list)  # nothing speaks against these, but only a model may pick one


def options_from(output: str, draft: Draft, repairs: Mapping[Spot, Locator]) -> Options | None:
    """None unless the first failure is a control that was missing or ambiguous: no other can be repaired."""
    failure = _FAILURE.search(output)
    if not failure or not (miss := _MISS.match(failure[2])):
        return None
    sought = ast.literal_eval(miss[2]), ast.literal_eval(miss[3])
    listed = [Locator(ast.literal_eval(css), ast.literal_eval(name)) for css, name in _LISTED.findall(failure[3])]
    for spot in draft.spots.get(int(failure[1]), []):
        now = repairs.get(spot, spot.locator)
        if (now.css, now.name) == sought:
            options = _narrower(spot, now, listed) if int(miss[1]) else _stand_ins(spot, now, listed)
            return Options(spot, *([one for one in dict.fromkeys(kind) if one != now] for kind in options))
    return None


def _narrower(spot: Spot, now: Locator, twins: list[Locator]) -> tuple[list[Locator], list[Locator]]:
    """Only what was true of the learned control can pick it out from among its twins."""
    telling = [mark for mark in marks_of(spot.known) if sum(_has(one, mark) for one in twins) == 1]
    telling += [mark for mark in marks_of(spot.known) if mark.startswith("[href") and mark not in now.css]
    by_row = [replace(now, within=spot.known.context)] if spot.known.context and not now.within else []
    return [*(replace(now, css=now.css + mark) for mark in telling), *by_row][:1], []


def _stand_ins(spot: Spot, now: Locator, listed: list[Locator]) -> tuple[list[Locator], list[Locator]]:
    known, sure, doubtful = spot.known, [], []
    for seen in listed:
        name = seen.name or ""
        is_twin = known.name in known.neighbours and same_label(name, known.name)
        if not _is_same_kind(known, seen) or is_twin or _is_another(known, name):
            continue
        marks = [mark for mark in marks_of(known) if _has(seen, mark)]
        kind = re.match(r'[\w-]+(\[type="password"\])?', seen.css)
        css = kind[0].replace('"', "") if kind else now.css
        option = replace(now, css=css + "".join(marks[:1] if not known.name or not name else []), name=name)
        if _says_the_same(known.name, name) or (marks and (known.role == "textbox" or _is_close(known.name, name))):
            sure.append(option)
        elif name:
            doubtful.append(option)
    return sure, doubtful


def _is_another(known: Fingerprint, name: str) -> bool:
    gains_harm = (actions(name) - actions(known.name)) & CONSEQUENTIAL
    is_field = known.role not in PRESS_ROLES
    return name in known.neighbours or bool(gains_harm) or contradicts(known.name, name, is_field=is_field)


def _is_same_kind(known: Fingerprint, seen: Locator) -> bool:
    if known.role in ("file", *TICK_ROLES) or known.tag == "select":
        return seen.css.startswith(known.tag) and (not known.type or f'[type="{known.type}"]' in seen.css)
    is_box = bool(_BOX.match(seen.css)) or (known.role not in PRESS_ROLES and seen.css.startswith(known.tag))
    return is_box == (known.role not in PRESS_ROLES) and (known.type == "password") == ('"password"]' in seen.css[:22])


def _says_the_same(old: str, new: str) -> bool:
    return bool(words(old)) and (concepts(old), other_words(old)) == (concepts(new), other_words(new))


def _is_close(old: str, new: str) -> bool:
    """Enough for a control that has kept an attribute too: it had no name, or one name says a little more."""
    before, after = set(words(old).split()), set(words(new).split())
    return not before or (bool(after) and (before <= after or after <= before) and actions(old) == actions(new))


def _has(seen: Locator, mark: str) -> bool:
    return re.sub("['\"]", "", mark) in re.sub("['\"]", "", seen.css)
