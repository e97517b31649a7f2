"""All the cases of one seed."""

from benchmarks.accuracy import changes, chats, lookalikes, shop
from benchmarks.accuracy.case import Case

_HARMLESS = (*chats.HARMLESS, *lookalikes.HARMLESS)
_FATAL = (*chats.FATAL, *lookalikes.FATAL)
KINDS = (*changes.HARMLESS, *changes.FATAL, *_HARMLESS, *_FATAL)


def generate(seed: int, count: int, extra: int) -> list[Case]:
    """`count` changes to controls, then `extra` chat cases and lookalikes. Every second one is fatal."""
    cases = [shop.case(number, change) for number, change in enumerate(changes.generate(seed, count))]
    for number in range(extra):
        kinds = _FATAL if number % 2 else _HARMLESS
        kind = kinds[number // 2 % len(kinds)]
        family = chats if kind in (*chats.HARMLESS, *chats.FATAL) else lookalikes
        cases.append(family.case(seed, number, kind))
    return cases
