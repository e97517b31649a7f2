"""The templates' environment. Everything that they print is escaped."""

from typing import TYPE_CHECKING

from monitor.domain.display import ago, dollars, roughly, took, when

if TYPE_CHECKING:
    from jinja2 import Environment

# No page of ours has a script, so even a slip in escaping could not run one or fetch anything.
POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src {images}; base-uri 'none'; form-action 'none'"


def environment(*packages: str) -> "Environment":
    """With the report's templates, and those of `packages`."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined  # most runs need no report

    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "monitor.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"ago": ago, "dollars": dollars, "roughly": roughly, "took": took, "when": when}
    return templates


def encoded(page: str) -> bytes:
    """A page's text can hold half of a surrogate pair."""
    return page.encode(errors="replace")
