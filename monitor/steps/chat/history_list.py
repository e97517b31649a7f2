"""Finding a chat's list of conversations, and the entries in it that may be this run's and are safe to press."""

import re
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

from monitor.domain.page import PRESS_ROLES, Control, Page
from monitor.domain.result import Round
from monitor.domain.site import origin_of
from monitor.domain.text import words
from monitor.pilots import notices
from monitor.pilots.meaning import CONSEQUENTIAL, actions, concepts, meant, other_words
from monitor.steps.chat.link_safety import Caution, caution_for

_THE_LIST = re.compile(
    r"\b(history|conversations|chats|threads|recents?|sessions|verlauf|unterhaltungen|historique|discussions"
    r"|historial|conversaciones|cronologia|histórico|история)\b|历史|履歴"
)
_ITS_PANEL = re.compile(
    r"\b(side ?bar|side panel|drawer|navigation|seitenleiste|hamburger|(main|open|toggle) menu)\b|^menu$|☰"
)
_PLAIN_WORDS = frozenset({"all", "past", "previous", "earlier", "saved", "expand", "list", "chat", "conversation"})
_NARROWEST_ENTRY = 80  # pixels; a row's own buttons are narrower
_TITLE_START = 12  # characters
_ROW_DEPTH = 3  # levels from a list down to an entry
_TELLING_WORD = 4  # letters


def list_openers(page: Page) -> list[Control]:
    """Returns what may show the list, by its words or, for an icon, its markup. The clearest comes first."""
    closed = [
        control for control in page.controls if _is_pressable(control) and not control.expanded and not control.checked
    ]
    openers = [control for control in closed if not actions(_about(control)) - {"view", "back"}]
    openers = [control for control in openers if len(control.name.split()) <= 4 and not meant(control) & CONSEQUENTIAL]
    lists = [control for control in openers if says_it_only_opens(control) and _THE_LIST.search(_about(control))]
    icons = [control for control in openers if not words(control.name) and _THE_LIST.search(_about(control))]
    return [*lists, *icons, *(control for control in openers if _ITS_PANEL.search(_about(control)))]


def says_it_only_opens(control: Control) -> bool:
    """Whether its name is just that of the list. "Pause history" and "Toggle history" may change a setting."""
    rest = _ITS_PANEL.sub("", _THE_LIST.sub("", words(control.name)))
    return (
        bool(words(control.name))
        and not other_words(rest) - _PLAIN_WORDS
        and not concepts(rest) - {"view", "chat", "back"}
    )


def _about(control: Control) -> str:
    return words(control.name) or f"{control.name} {words(control.hints)}".strip()


def _is_pressable(control: Control) -> bool:
    if control.role not in PRESS_ROLES or control.disabled or any(map(notices.is_bot_check, control.labels)):
        return False
    is_safe_link = origin_of(control.href) == control.origin and caution_for(control.href) == Caution.NONE
    return not control.href or is_safe_link


def _kind(control: Control) -> tuple[str, str, int]:
    """Returns what the entries of one list have in common."""
    return control.role, control.tag, len(control.path)


def _are_in_one_list(entry: Control, other: Control) -> bool:
    is_aligned = (entry.box.left, entry.box.right) == (other.box.left, other.box.right)
    return _kind(entry) == _kind(other) and is_aligned and entry.shared_depth(other) >= len(entry.path) - _ROW_DEPTH


def _is_over(control: Control, box: Control | None) -> bool:
    return box is not None and control.box.shares_column(box.box)


def _identity(control: Control) -> tuple[object, ...]:
    return control.name, control.href, _kind(control)


def entry_key(entry: Control, page: Page) -> tuple[object, ...]:
    """Names an entry in a way that outlasts a redrawing, and tells it from those with the same title."""
    return _identity(entry), sum(
        _identity(other) == _identity(entry) and other.order < entry.order for other in page.controls
    )


class ConversationList:
    """Tells a list's entries by what has changed. `start` and `end` are the page before and after this run's chat."""

    def __init__(self, start: Page, end: Page, rounds: Sequence[Round]) -> None:
        self._address = end.url if end.url != start.url else None
        self._at_start, self._at_end = (Counter(map(_identity, page.controls)) for page in (start, end))
        self._messages = [words(round_.message) for round_ in rounds]
        self._said = set(words(" ".join(f"{round_.message} {round_.reply}" for round_ in rounds)).split())

    def entries(self, page: Page, box: Control | None) -> list[Control]:
        """Returns the likeliest first. The newest is at one end of its list, so the last comes early too.

        Buttons in the column of the message `box` may be suggested questions, and are left out unless they are ours.
        """
        counts = Counter(map(_identity, page.controls))
        # A full list of namesakes looks just as it did.
        new = [entry for entry in page.controls if counts[_identity(entry)] > min(self._at_start[_identity(entry)], 1)]
        titles = [entry for entry in new if self._is_a_title(entry, page)]
        rows = {control.node for control in page.controls if control.href} | {title.node for title in titles}
        titles = [title for title in titles if rows.isdisjoint(title.path[:-1])]  # one press for each row
        entries = [
            entry for entry in titles if entry.href or not _is_over(entry, box) or self.is_ours(entry, page, box)
        ]
        kinds = Counter(map(_kind, entries))

        def rank(entry: Control) -> tuple[object, ...]:
            return entry.href != self._address, not self.is_likely(entry, page), -kinds[_kind(entry)], entry.order

        entries.sort(key=rank)
        alike = [entry for entry in entries if _kind(entry) == _kind(entries[0])]
        last = [max(alike, key=lambda entry: entry.order)] if alike else []
        return list(dict.fromkeys([*entries[:2], *last, *entries[2:]]))

    def is_ours(self, entry: Control, page: Page, box: Control | None = None) -> bool:
        """Whether it is surely a conversation: it has our address or our words, or joined a list while we chatted."""
        identity = _identity(entry)
        if entry.href == self._address:
            return True
        if sum(_identity(other) == identity for other in page.controls) <= self._at_start[identity]:
            return False
        old = [other for other in page.controls if self._at_start[_identity(other)] and _are_in_one_list(entry, other)]
        has_joined = bool(old) and self._at_end[identity] > self._at_start[identity]
        is_only_a_title = bool(other_words(entry.name)) and not actions(entry.name)
        return self._starts_a_message(entry) or (has_joined and is_only_a_title and not _is_over(entry, box))

    def is_likely(self, entry: Control, page: Page) -> bool:
        shares_a_word = any(len(word) >= _TELLING_WORD for word in other_words(entry.name) & self._said)
        has_an_id = any(map(str.isdigit, entry.href.removeprefix(entry.origin)))
        return shares_a_word or has_an_id or self.is_ours(entry, page)

    def _starts_a_message(self, entry: Control) -> bool:
        title = words(entry.name)
        return any(
            len(commonprefix([title, message])) >= min(len(message), _TITLE_START) > 0 for message in self._messages
        )

    def _is_a_title(self, control: Control, page: Page) -> bool:
        """Whether it reads and looks like one. A title may name a refund because we did, but orders nothing."""
        is_wide = control.box.right - control.box.left >= _NARROWEST_ENTRY or bool(control.href)
        if not _is_pressable(control) or not is_wide or not words(control.name):
            return False
        if not any(control.node in block.path or block.node == control.path[-2] for block in page.blocks):
            return False
        title = words(control.name)
        is_our_message = len(title) >= _TITLE_START and any(message.startswith(title) for message in self._messages)
        if is_our_message and not concepts(" ".join(title.split()[:2])) & CONSEQUENTIAL:
            return True
        unsaid = " ".join(word for word in title.split() if word not in self._said)
        if meant(control) & {"delete", "sign_out"} or concepts(unsaid) & CONSEQUENTIAL or _THE_LIST.search(unsaid):
            return False
        is_only_a_command = actions(control.name) - {"add", "view"} and not other_words(control.name)
        return not is_only_a_command and not actions(unsaid) & {"edit", "copy", "retry", "send", "accept"}
