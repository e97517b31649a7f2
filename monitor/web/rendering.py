"""Sets up the templates, so that everything that they print is escaped."""

from functools import cache
from typing import TYPE_CHECKING

from monitor.domain.text import ago, dollars, length_of_time, percent, roughly, took, when
from monitor.domain.transcript import laid_out
from monitor.store.scripts import reviews_of
from monitor.web.curl import curl_for

if TYPE_CHECKING:
    from jinja2 import Environment


# Even a slip in escaping could not run a script or fetch anything.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src {images}; base-uri 'none'; form-action {forms}"


@cache
def environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # most runs need no report

    templates = Environment(
        loader=PackageLoader("monitor.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    for helper in (ago, dollars, length_of_time, percent, roughly, took, when, laid_out):
        templates.filters[helper.__name__] = helper
    templates.globals["reviews_of"] = reviews_of
    templates.globals["curl_for"] = curl_for
    return templates


def encoded(page: str) -> bytes:
    """Encodes a page, whose text can hold half of a surrogate pair."""
    return page.encode(errors="replace")
