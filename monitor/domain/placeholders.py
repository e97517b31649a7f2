"""`{{ name }}` in a step's text."""

import re
from collections.abc import Mapping

PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_][\w-]*)\s*\}\}")


def placeholder(name: str) -> str:
    return f"{{{{ {name} }}}}"


def names_in(text: str) -> set[str]:
    return set(PLACEHOLDER.findall(text))


def expand(text: str, values: Mapping[str, str]) -> str:
    """Fill in the names that `values` has, once; the others stay as they are."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)
