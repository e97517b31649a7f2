"""All the cases of one seed."""

from benchmarks.accuracy import changes, chats, lookalikes, moves, pages, shop
from benchmarks.accuracy.case import Case

_FAMILIES = {kind: family for family in (chats, lookalikes, moves, pages) for kind in (*family.HARMLESS, *family.FATAL)}
_HARMLESS = [kind for kind, family in _FAMILIES.items() if kind in family.HARMLESS]
_FATAL = [kind for kind, family in _FAMILIES.items() if kind in family.FATAL]
KINDS = (*changes.HARMLESS, *changes.FATAL, *_HARMLESS, *_FATAL)


def generate(seed: int, count: int, extra: int) -> list[Case]:
    """`count` changes to controls, then `extra` chat cases, lookalikes and pages. Every second one is fatal."""
    cases = [shop.case(number, change) for number, change in enumerate(changes.generate(seed, count))]
    for number in range(extra):
        kinds = _FATAL if number % 2 else _HARMLESS
        kind = kinds[number // 2 % len(kinds)]
        cases.append(_FAMILIES[kind].case(seed, number, kind))
    return cases
