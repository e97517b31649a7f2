"""What a `do` step brought about, and whether a replay has brought it about again."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from monitor.domain import statuses
from monitor.domain.page import Page
from monitor.domain.script import Effect
from monitor.domain.text import quoted, without_ids
from monitor.domain.traffic import Request
from monitor.pilots import notices

_KEPT = 6
_LONGEST_MARK = 100  # characters


def observe(before: Page, after: Page, own: Sequence[Request]) -> Effect:
    shown, gone = _differences(before, after)
    return Effect(
        path=_path(after.url) if _path(after.url) != _path(before.url) else "",
        shown=tuple(shown[:_KEPT]),
        gone=tuple(gone[:_KEPT]),
        requests=tuple(routes_written(own)),
    )


def missing(effect: Effect, before: Page, after: Page, own: Sequence[Request]) -> str | None:
    """In words, what has not happened. A redesign may change any one trace, so another that holds is enough."""
    shown, gone = _differences(before, after)
    writes = routes_written(own)
    if effect.requests and not writes:
        return f"it should send {effect.requests[0]}"
    notice = [
        block.text for block in after.blocks_new_since(before) if block.alarming or block.heading or block.announced
    ]
    if any(notices.is_failure(text) and without_ids(text) not in effect.shown for text in notice):
        return "it should not end in an error"
    if (effect.path and _path(after.url) == effect.path) or _mostly_shown(effect, shown):
        return None
    complaint = any(block.alarming or notices.is_failure(block.text) for block in after.blocks_new_since(before))
    moved_on = not effect.path or _path(after.url) != _path(before.url)
    sent_the_same = set(effect.requests) & set(writes)
    shows_a_change = shown or not effect.shown
    if sent_the_same and shows_a_change and moved_on and not complaint:
        return None
    if effect.path or effect.shown:
        return f"it should lead to {effect.path}" if effect.path else f"it should show {quoted(effect.shown[0])}"
    if effect.gone and not set(effect.gone) & set(gone):
        return f"it should remove {quoted(effect.gone[0])}"
    return f"it should send {effect.requests[0]}" if effect.requests and complaint else None


def _mostly_shown(effect: Effect, shown: list[str]) -> bool:
    """Half of its texts; or, where they have been reworded on the same page, all of its controls."""
    ids = {mark for mark in effect.shown if mark.startswith("#")}
    texts = set(effect.shown) - ids
    return bool(texts and 2 * len(texts & set(shown)) >= len(texts)) or bool(
        ids and not effect.path and ids <= set(shown)
    )


def _differences(before: Page, after: Page) -> tuple[list[str], list[str]]:
    return _marks(after, before), _marks(before, after)


def _marks(page: Page, other: Page) -> list[str]:
    """What the page has that the other lacks, headings first. Numbers change from run to run, so they are left out."""
    blocks = sorted(page.blocks_new_since(other), key=lambda block: not (block.heading or block.announced))
    texts = [without_ids(block.text) for block in blocks if len(block.text) <= _LONGEST_MARK]
    ticking = {without_ids(block.text) for block in other.blocks}
    ids = {control.id for control in other.controls}
    controls = [f"#{control.id}" for control in page.controls if control.id not in ids and control.id]
    texts = [text for text in texts if text not in ticking and re.search(r"[^\W\d]{2}", text)]
    return list(dict.fromkeys([*texts[: _KEPT - 2], *controls[:2], *texts, *controls]))


def routes_written(own: Sequence[Request]) -> list[str]:
    done = [request for request in own if request.writes and request.status and not statuses.is_error(request.status)]
    return list(dict.fromkeys(request.route for request in done))


def _path(url: str) -> str:
    parts = urlsplit(url)
    return without_ids(parts.path + (f"#{parts.fragment}" if parts.fragment else ""))
