"""Holding an `expect` against the page or a reply."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from monitor.domain.text import has_text
from monitor.export.runtime.actions import action
from monitor.export.runtime.browser import Chrome
from monitor.export.runtime.placeholders import reveal
from monitor.export.runtime.reading import controls, glimpse, read
from monitor.export.runtime.text import affirms, contains
from monitor.export.runtime.waiting import wait

ABSENT_FOR = 1  # seconds, for `no_text`


@action
def expect(page: Chrome, **wanted: Any) -> None:
    """Waits until `text`, `any_of`, `no_text`, `matches`, `url` and `title` all hold."""

    def missing() -> str:
        return unmet(page, "\n".join(read(page)), **wanted)

    def holds() -> bool:
        return not missing() and not ("no_text" in wanted and controls(page, "[aria-busy=true], [role=progressbar]"))

    steady = ABSENT_FOR if "no_text" in wanted else 0
    wait(page, holds, lambda: f"expected {missing() or 'a settled page'}, but the page shows {glimpse(page)}", steady)


def unmet(
    page: Chrome,
    shown: str,
    text: Sequence[str] = (),
    any_of: Sequence[str] = (),
    no_text: Sequence[str] = (),
    matches: Sequence[str] = (),
    url: str | None = None,
    title: str | None = None,
) -> str:
    """What is still wanted, in words."""
    wants = [repr(one) for one in text if not affirms(shown, reveal(one))]
    if any_of and not any(affirms(shown, reveal(one)) for one in any_of):
        wants.append(" or ".join(map(repr, any_of)))
    wants += [f"text without {one!r}" for one in no_text if not shown.strip() or has_text(shown, reveal(one))]
    wants += [f"text matching {one!r}" for one in matches if not re.search(reveal(one, re.escape), shown, re.MULTILINE)]
    if url and not is_at(page.current_url, url):
        wants.append(f"an address with {url!r}")
    if title and not contains(page.title, reveal(title)):
        wants.append(f"the title {title!r}")
    return " and ".join(wants)


def is_at(address: str, wanted: str) -> bool:
    """The query counts only when one is asked for, and a hyphen is part of a word."""
    searched = address if re.search("[?=]", wanted) else re.sub(r"\?[^#]*", "", address)
    return contains(unquote(searched).replace("-", "_"), unquote(reveal(wanted)).replace("-", "_"))
