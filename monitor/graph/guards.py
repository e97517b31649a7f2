"""The rules that bind every pilot, applied to each action just before it is taken."""

from urllib.parse import unquote, urljoin, urlsplit

from monitor.checks import notices
from monitor.domain.page import Control
from monitor.domain.placeholders import placeholder
from monitor.domain.site import Site, origin_of
from monitor.domain.text import quoted
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause
from monitor.graph.moves import Move, Refused


def check(move: Move, site: Site, vault: Vault, step_secrets: frozenset[str]) -> None:
    control, secrets = move.control, vault.named_in(unquote(move.text) if move.tool == "navigate" else move.text)
    if control and any(map(notices.is_bot_check, control.labels)):
        raise Refused("bot checks are never answered", Cause.BOT_CHECK)
    if secrets and move.tool not in ("type_text", "select_option"):
        raise Refused("a secret is only ever typed into a box")
    if move.tool == "type_text" and control and not (control.editable or control.type == "range"):
        raise Refused(f"{quoted(control.name)} is not a text box")
    if unnamed := secrets - step_secrets:
        raise Refused(f"this step may not type {placeholder(min(unnamed))}")
    if secrets and control:
        _check_box(control, secrets, site)


def _check_box(box: Control, secrets: set[str], site: Site) -> None:
    if not site.trusts(box.origin):
        advice = "If it is yours, add it to the profile's allowed_origins"
        raise Refused(f"the form is on {box.origin}, where secrets may not be typed. {advice}", Cause.UNTRUSTED_ORIGIN)
    if "password" in secrets and not box.is_password:
        raise Refused(f"the password is only typed into a password box, and {quoted(box.name)} is not one")


def address(url: str, site: Site) -> str:
    """The absolute address of a page of the site."""
    try:
        absolute = urljoin(site.url, url.strip().replace("\\", "/"))
        parts = urlsplit(absolute)
    except ValueError:
        raise Refused("that is not an address") from None
    if parts.scheme not in ("http", "https") or parts.username or not site.trusts(origin_of(absolute)):
        advice = "Add its origin to the profile's allowed_origins if it should be"
        raise Refused(f"{quoted(url)} is not a page of the site. {advice}", Cause.UNTRUSTED_ORIGIN)
    return absolute
