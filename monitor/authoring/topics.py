"""Whether two texts are about the same thing, as far as their words can tell."""

from monitor.checks.meaning import other_words, things
from monitor.domain.text import words

_GENERAL = "check test work page site user customer can should must be is are make sure verify all only when"


def shared_topics(one: str, other: str) -> int:
    return len(_topics(one) & _topics(other))


def _topics(text: str) -> set[str]:
    stems = {word.removesuffix("s") for word in other_words(words(text))} - set(_GENERAL.split())
    return {stem for stem in stems if len(stem) > 1} | things(text)


def is_about_chat(text: str) -> bool:
    return bool(things(text) & {"chat"} or {"reply", "replies", "answers", "message"} & set(words(text).split()))
