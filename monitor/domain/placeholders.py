"""`{{ name }}` in a step's text."""

import re
from collections.abc import Mapping

PLACEHOLDER = re.compile(r"\{\{\s*([A-Za-z_][\w-]*)\s*\}\}")
_INERT = "{\u2060{"  # braces that came from a value, and so name nothing


def placeholder(name: str) -> str:
    return f"{{{{ {name} }}}}"


def names_in(text: str) -> set[str]:
    return set(PLACEHOLDER.findall(text))


def expand(text: str, values: Mapping[str, str]) -> str:
    """Fill in the names that `values` has, once; the others stay as they are."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text)


def inert(value: str) -> str:
    """A value that looks like a placeholder stays text when the secrets are filled in later."""
    return value.replace("{{", _INERT)


def literal(text: str) -> str:
    return text.replace(_INERT, "{{")
