"""Chooses the profile and the flows that `synthmon init` writes for a site, and their names.

Until the site has been seen with its account, the chat is a guess. A later `init` takes back a guess that proves wrong,
and touches nothing else that exists.

Only a visit that met no trouble counts as having seen the site, since a broken site shows no form and no chat either.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from monitor.authoring.plan import as_text
from monitor.authoring.survey import Survey
from monitor.config import starter
from monitor.config.errors import SecretUnavailable
from monitor.config.files import find_files
from monitor.config.last_good import LastGood
from monitor.config.profile import Profile
from monitor.config.project import home_of
from monitor.config.sources import substitute
from monitor.domain.site import origin_of
from monitor.store.scripts import ScriptFolder


class FirstFlow(NamedTuple):
    name: str
    about: str
    steps: tuple[str, ...]  # each a line of YAML


_CHAT = "chat  # asks for the sum of two fresh numbers, and expects it in the reply"
SIGN_IN = FirstFlow("sign-in", "Sign in.", ("login",))
GUESSED_CHAT = FirstFlow("chat", "Sign in and chat, as `init` guessed before it had seen inside.", ("login", _CHAT))


def flows_for(visitor: Survey, inside: Survey | None, url: str) -> list[FirstFlow]:
    """Returns the flows that fit what a visitor saw, and what the account saw if it signed in."""
    # A query may hold a secret, and `#` leads to the profile's url, whatever that is.
    address = urlsplit(url).path or "/" if re.fullmatch(r"[\w:/.~\[\]-]+", url) else "#"
    flows = []
    if visitor.json:
        request = {"request": {"url": address, "expect": {"json": visitor.json}}}
        flows.append(FirstFlow("api", "Ask for the address, with no browser.", (as_text(request),)))
    elif not visitor.shows_form:
        expect = visitor.expect and visitor.expect.get("text", visitor.expect)
        step = as_text({"expect": expect} if expect else {"goto": address})
        flows.append(FirstFlow("home", "Open the page as a visitor.", (step,)))
    if inside:
        flows.append(SIGN_IN)
    if inside and inside.has_chat:
        flows.append(FirstFlow("chat", "Sign in and hold a short conversation.", ("login", _CHAT)))
    elif visitor.has_chat:
        flows.append(FirstFlow("chat", "Hold a short conversation.", (_CHAT,)))
    return flows


def profile_name(root: Path, url: str) -> str:
    """Names the site's profile. Another origin never shares one, or it would get the first one's verdict."""
    profiles, name = LastGood(root).profiles, starter.site_name(url)
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(name for name in names if not _is_elsewhere(profiles.get(name), url, root))


def _is_elsewhere(profile: Profile | None, url: str, root: Path) -> bool:
    with suppress(SecretUnavailable, ValueError):  # looking at the site then says what is wrong
        return profile is not None and origin_of(substitute(profile.url, root, [])) != origin_of(url)
    return False


@dataclass
class SiteFiles:
    """One site's files in a project. Each method returns what it did, as an outcome and a file. Raises OSError."""

    root: Path
    profile: str
    url: str
    names: list[str] = field(default_factory=list)  # of the flows that were written or kept

    def __post_init__(self) -> None:
        self._files = LastGood(self.root)
        self._paths = find_files(self.root, "flows", [])
        self.is_new = self.profile not in self._files.profiles

    @property
    def has_flows(self) -> bool:
        return any(map(self._is_for_the_site, self._paths))

    @property
    def chat_flow(self) -> str | None:
        """Names the chat flow that the site had already, if it still has it."""
        return name if (name := self._name_for(GUESSED_CHAT)) in self._paths else None

    def write_profile(self, name: str, *, has_account: bool) -> tuple[str, Path]:
        path = find_files(self.root, "profiles", []).get(name, self.root / "profiles" / f"{name}.yaml")
        return starter.create(path, starter.profile_text(name, self.url, has_account=has_account)), path

    def write_flow(self, flow: FirstFlow, profile: str | None = None) -> tuple[str, Path]:
        name = self._name_for(flow)
        self.names.append(name)
        path = self._paths.get(name, self.root / "flows" / f"{name}.yaml")
        return starter.create(path, self._text(flow, name, profile)), path

    def take_back_guesses(self, *, chat: bool, account: bool) -> Iterator[tuple[str, Path]]:
        """Removes the guessed chat, and the account from the profile, unless they were edited or have been of use."""
        name = self._name_for(GUESSED_CHAT)
        script = ScriptFolder(home_of(self.root) / "scripts", f"{name}/{self.profile}", origin_of(self.url))
        if chat and _holds(self._paths.get(name), self._text(GUESSED_CHAT, name)) and not script.steps():
            path = self._paths.pop(name)
            path.unlink()
            yield "removed", path
        path = self.root / "profiles" / f"{self.profile}.yaml"
        guessed = starter.profile_text(self.profile, self.url, has_account=True)
        if account and not self.has_flows and _holds(path, guessed):
            path.write_text(starter.profile_text(self.profile, self.url, has_account=False), encoding="utf-8")
            yield "updated", path

    @property
    def visitor_profile(self) -> str:
        """Names a profile with no account, with which a public page is checked while the account is missing."""
        return f"{self.profile}-visitor"

    def _name_for(self, flow: FirstFlow) -> str:
        """A second site joins the project under its own name."""
        own = self.profile if flow.name == "chat" else f"{self.profile}-{flow.name}"
        names = [own, flow.name, own, *(f"{own}-{number}" for number in range(2, len(self._paths) + 2))]
        existing = (name for name in names if name in self._paths and self._is_for_the_site(name))
        return next(existing, None) or next(name for name in names[1:] if name not in self._paths)

    def _is_for_the_site(self, name: str) -> bool:
        flow = self._files.flow_files[name].flow
        return bool({self.profile, self.visitor_profile} & set(flow.profile)) if flow else not self.is_new

    def _text(self, flow: FirstFlow, name: str, profile: str | None = None) -> str:
        return starter.flow_text(name, profile or self.profile, flow.about, flow.steps)


def _holds(path: Path | None, text: str) -> bool:
    return path is not None and path.is_file() and path.read_bytes() == text.encode()
