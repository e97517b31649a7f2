"""A notice in fewer words, for a destination that cannot take all of it. A link goes whole or not at all."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from monitor.alerts.notice import Notice, one_line, paragraphs

_SHORT = 500  # characters, which the strictest chat services take
_LEAST_LINE = 80
_SHORTENED = "Shortened; `synthmon status` has more."
_BARE = "The rest of this notice was refused. See `synthmon status`."


def fitted(notice: Notice, limit: int, size: Callable[[str], int] = len) -> Notice:
    """`size` is that of a text as the destination counts it."""
    if size(notice.body) <= limit:
        return notice
    longest = max(limit // 5, _LEAST_LINE)
    diagnosis, *details = notice.body.split("\n\n")
    checks = [f"All {len(notice.names)}: {', '.join(notice.names)}"] if len(notice.names) > 1 else []
    parts = [_within(diagnosis, min(2 * longest, limit // 2), size), *(one_line(line, longest) for line in checks)]
    parts += ["\n".join(_clipped(line, longest) for line in part.split("\n")) for part in details]
    room, kept = limit - size(_SHORTENED), set()
    # One signed link can take the room of everything else.
    for number in sorted(range(len(parts)), key=lambda number: _longest_word(parts[number]) > 2 * longest):
        if (cost := size(f"{parts[number]}\n\n")) <= room:
            room -= cost
            kept.add(number)
    return replace(notice, body=paragraphs(*(parts[number] for number in sorted(kept)), _SHORTENED))


def ever_shorter(notice: Notice) -> Iterator[Notice]:
    """The last has none of a site's words, in case they are what is refused."""
    yield notice
    if notice.screenshot:
        yield (notice := replace(notice, screenshot=None))
    if len(notice.body) > _SHORT:
        yield fitted(notice, _SHORT)
    yield replace(notice, body=_BARE)


def _within(text: str, room: int, size: Callable[[str], int]) -> str:
    """A character can count as several, once it is escaped or encoded."""
    longest = room
    while size(line := one_line(text, longest)) > room and longest > 0:
        longest = longest * 3 // 4
    return line


def _clipped(line: str, longest: int) -> str:
    is_link = "://" in line and len(line.split()) <= 2  # alone, or after its label
    return line if is_link else one_line(line, longest)


def _longest_word(text: str) -> int:
    return max(map(len, text.split()), default=0)
