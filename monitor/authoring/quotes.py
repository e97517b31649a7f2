"""Telling a sentence's own words from those that it quotes."""

import re

_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|„([^“”]+)[“”]|«\s*([^»]+?)\s*»|(?<!\w)[\'‘](\S.*?)[\'’](?!\w)')
QUOTE = "\ue000\\d+\ue001"  # the pattern for a quotation in `Sentence.masked`


class Sentence:
    """In `masked`, each quotation is one token, so that its words are never read as instructions."""

    def __init__(self, text: str) -> None:
        self.quotes: list[str] = []
        self.masked = _QUOTED.sub(self._mask, re.sub("[\ue000\ue001]", "", text)).strip().rstrip(".;!").strip()

    def unmasked(self, part: str, mark: str = "") -> str:
        """With `mark` for its quotation marks."""
        return re.sub(QUOTE, lambda found: mark + self.quotes[int(found[0][1:-1])] + mark, part).strip()

    def _mask(self, found: re.Match[str]) -> str:
        self.quotes.append(found[found.lastindex or 0])
        return f"\ue000{len(self.quotes) - 1}\ue001"


def quotes_in(text: str) -> list[str]:
    return Sentence(text).quotes
