"""The files in `assets/`, dressed for the site's current state."""

import html
import re
import zlib
from importlib.resources import files
from string import Template

from monitor.demo.states import State

_OWN_NAME = re.compile(r"\blm-[a-z-]+")  # every id and class in the assets


def asset(name: str, state: State) -> str:
    text = files("monitor.demo").joinpath("assets", name).read_text(encoding="utf-8")
    if state.generated_names:
        return _OWN_NAME.sub(lambda found: f"css-{zlib.crc32(found[0].encode()):x}", text)
    return text


def page(name: str, state: State, *, title: str, **texts: str) -> str:
    texts |= {"title": title, "theme": state.theme, "sign_in": state.sign_in, "send": state.send}
    texts |= {"latest_invoice": state.latest_invoice, "billing_note": state.billing_note}
    values = {key: html.escape(text) for key, text in texts.items()}
    values["billing_link"] = state.billing and f'<a href="/billing">{html.escape(state.billing)}</a>'
    values["sidebar"] = Template(asset("sidebar.html", state)).safe_substitute(values)
    values["body"] = Template(asset(name, state)).substitute(values)
    return Template(asset("layout.html", state)).substitute(values)
