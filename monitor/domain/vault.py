"""Keeps a run's secrets, which are named by placeholders everywhere else."""

import re
import time
import warnings
from collections.abc import Callable, Iterable
from itertools import islice

import pyotp

from monitor.domain.placeholders import PLACEHOLDER, expand, literal, names_in, placeholder
from monitor.domain.scrub import SHORT, Scrubber
from monitor.domain.session import tokens_in
from monitor.domain.site import Site
from monitor.domain.url_secrets import is_plain, without_part, without_tokens

LOGIN_SECRETS = frozenset({"username", "password", "totp"})
_GUARDED_HEADER = re.compile("auth|token|key|secret|cookie|bypass", re.IGNORECASE)
_COOKIE_NAME = re.compile(r"(?:^|;)\s*[\w.-]+=(?![=;]|$)")
_MOST_TOKENS = 40
_CODE_MARGIN = 3  # seconds that a one-time code must still have, to reach the site in time


class Vault:
    def __init__(self, site: Site) -> None:
        named = {"username": site.username, "password": site.password, **site.secrets}
        self._values = {name: value for name, value in named.items() if value}
        self._totp = _generator(site.totp_secret) if site.totp_secret else None
        self.names = {*self._values, *(["totp"] if self._totp else [])}
        self.code_spent_until = 0.0  # sites refuse a code twice, so the next sign-in waits until then
        self.scrub = Scrubber()
        for name, value in self._values.items():
            self.scrub.add(name, value)
        self.scrub.add("totp_secret", site.totp_secret)
        self.scrub.add("totp_secret", self._totp.secret if self._totp else None)
        self.scrub.add("basic_auth", site.basic_auth and site.basic_auth[1])
        self.scrub.add("proxy", site.proxy.account[1] if site.proxy and site.proxy.account else None)
        self.scrub.add("mailbox", site.mailbox.password if site.mailbox else None)
        for value in site.referenced:
            self.scrub.add("header", value)
        self.hide_headers(site.headers.items())
        self._site = site
        for name, part in site.named_url_parts.items():
            self.scrub.add(name, None if is_plain(part) else part)

    def for_output(self, text: str) -> str:
        """Takes from a scrubbed text what the rules needed to see in its addresses, and no reader may.

        It also puts a username such as `admin` back into its sentences, so nothing may be scrubbed after it.
        """
        for name, part in self._site.named_url_parts.items():
            text = without_part(text, self._site.url, part, placeholder(name))
        return self.scrub.in_sentences(without_tokens(text))

    def hide_headers(self, headers: Iterable[tuple[str, str]]) -> None:
        """Scrubs the headers named like credentials. Any other may be a plain marker, which pages are full of."""
        for name, value in headers:
            for part in _fixed_parts(value) if _GUARDED_HEADER.search(name) else ():
                # A site may quote a token without the cookie's name, or the word `Bearer`, before it.
                for secret in (part, *tokens_in(_COOKIE_NAME.sub(" ", part))):
                    self.scrub.add("header", secret)

    def hide_session(self, tokens: Iterable[str]) -> None:
        for token in islice(tokens, _MOST_TOKENS):
            self.scrub.add("session", token)

    def keep(self, name: str, value: str) -> None:
        """Adds a secret that came up during the run."""
        self._values[name] = value
        self.names.add(name)
        self.scrub.add(name, value)

    def named_in(self, text: str) -> set[str]:
        return names_in(text) & self.names

    def reveal(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Fills in the secrets, for the keyboard or for comparing with what a page shows."""
        return _filled(text, self._values, escape)

    def reveal_with_code(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Fills in a one-time code too. One that came by mail is kept under the same name, and comes first."""
        code = {"totp": self._fresh_code()} if "totp" in names_in(text) - self._values.keys() else {}
        return _filled(text, self._values | code, escape)

    def forget(self, name: str) -> None:
        """Stops a secret from being filled in. It is still scrubbed."""
        self._values.pop(name, None)
        if name != "totp" or not self._totp:
            self.names.discard(name)

    def _fresh_code(self) -> str:
        if not self._totp:
            return ""
        left = self._totp.interval - time.time() % self._totp.interval
        if left < _CODE_MARGIN:
            time.sleep(left)
            left += self._totp.interval
        self.code_spent_until = time.time() + min(left, self._totp.interval)
        code = self._totp.now()
        self.scrub.add("totp", code)
        return code


def _filled(text: str, values: dict[str, str], escape: Callable[[str], str]) -> str:
    return literal(expand(text, {name: escape(value) for name, value in values.items()}))


def _fixed_parts(header: str) -> list[str]:
    """Returns the text around placeholders, whose values, such as the run's id, are no more secret in a header."""
    parts = PLACEHOLDER.split(header)[::2]
    return parts if len(parts) == 1 else [part.strip() for part in parts if len(part.strip()) >= SHORT]


def _generator(secret: str) -> pyotp.TOTP:
    with warnings.catch_warnings(action="ignore"):  # about short keys, which are the site's choice
        generator = pyotp.parse_uri(secret) if secret.lower().startswith("otpauth://") else pyotp.TOTP(secret)
    assert isinstance(generator, pyotp.TOTP), "the profile's loader accepts only time-based codes"
    return generator
