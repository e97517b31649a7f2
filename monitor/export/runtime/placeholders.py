"""Filling in secrets, and taking them out again."""

import base64
import json
import os
import re
import uuid
from collections.abc import Callable
from urllib.parse import quote, quote_plus

from monitor.domain.placeholders import expand, literal, placeholder
from monitor.export.runtime.settings import SECRETS

RUN_ID = uuid.uuid4().hex[:12]


def reveal(text: str, escape: Callable[[str], str] = str) -> str:
    values = {name: os.environ[variable] for name, variable in SECRETS.items()} | {"run_id": RUN_ID}
    return literal(expand(text, {name: escape(value) for name, value in values.items()}))


def scrub(text: str) -> str:
    """Puts each secret's placeholder in its place, as pages and addresses may spell it. Placeholders stay whole."""
    swaps = {placeholder(name).lower(): placeholder(name) for name in (*SECRETS, "totp", "run_id")}
    for name, variable in SECRETS.items():
        value = os.environ[variable]
        encoded = base64.b64encode(value.encode()).decode().rstrip("=")
        forms = [value, " ".join(value.split()), quote(value), quote(value, "!'()*"), quote_plus(value), encoded]
        swaps |= {form.lower(): placeholder(name) for form in [*forms, json.dumps(value)[1:-1], repr(value)[1:-1]]}
    pattern = "|".join(map(re.escape, sorted(filter(None, swaps), key=len, reverse=True)))
    return re.sub(pattern, lambda found: swaps.get(found[0].lower(), "…"), text, flags=re.IGNORECASE)
