"""Finds the profile that a draft needs among the project's, or makes one. Its secrets are references to `.env`."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from monitor.authoring.importing.form import Draft, split_address, unused, with_texts
from monitor.config.document import read_document
from monitor.config.envfile import environment, own_variables
from monitor.config.errors import ConfigError, SecretUnavailable
from monitor.config.files import find_files, load_profile
from monitor.config.json_schema import modeline
from monitor.config.profile import Profile
from monitor.config.references import written_keys
from monitor.config.sources import substitute
from monitor.config.starter import site_name
from monitor.domain.options import ConfigModel
from monitor.domain.placeholders import expand, literal, names_in
from monitor.domain.site import origin_of

_ACCOUNT = ("username", "password")


@dataclass
class Chosen:
    profile: Profile
    text: str = ""  # of a new file
    to_store: dict[str, str] = field(default_factory=dict, repr=False)  # in `.env`
    to_set: set[str] = field(default_factory=set)  # variables that the file names, and gives no value
    starts_there: bool = True  # its `url` is the page where the draft starts


class Profiles:
    def __init__(self, root: Path) -> None:
        self._root, paths = root, find_files(root, "profiles", [])
        self._names, self._loaded = set(paths), list[Profile]()
        for path in paths.values():
            with suppress(ConfigError):
                self._loaded.append(load_profile(read_document(path, root)))

    def choose(self, draft: Draft) -> Chosen:
        """Raises ConfigError if the draft's keys make no profile."""
        if not draft.url:
            return Chosen(Profile.model_construct(name="default", url=""))
        known = {name: self._known_value(draft, name) for name in draft.values}
        wanted = _keys(draft, known, escape=False)
        for profile in self._loaded:
            has = with_texts(_as_data(profile), self._resolved)
            if _serves(has, wanted):
                return Chosen(profile, starts_there=_same_page(has["url"], wanted["url"]))
        return self._new(draft, wanted["url"])

    def remember(self, profile: Profile) -> None:
        self._names.add(profile.name)
        self._loaded.append(profile)

    def _resolved(self, text: str) -> str:
        try:
            return substitute(text, self._root, []) if not re.search(r"\$\{(ssm|secretsmanager):", text) else text
        except SecretUnavailable:
            return text

    def _known_value(self, draft: Draft, name: str) -> str:
        value = draft.values[name]
        found = environment(self._root).get(value.variable or "") or value.text
        return found or f"${{{value.variable}}}"

    def _new(self, draft: Draft, url: str) -> Chosen:
        origin = origin_of(re.sub(r"\$\{\w+\}", "site", split_address(url)[0]))
        name = unused(site_name(origin) if origin else "site", lambda name: name in self._names or name == "default")
        set_already, own = environment(self._root), own_variables(self._root)
        references, to_store, to_set = {}, dict[str, str](), set[str]()
        for key in sorted(_used_values(draft)):
            value = draft.values[key]
            variable = value.variable or unused(
                f"{name}_{key}".upper().replace("-", "_"),
                lambda other, text=value.text: own.get(other) != text and (other in set_already or other in to_store),  # type: ignore[misc]
                "_",
            )
            is_inline = value.text and not value.secret and not re.search("[{}]", value.text)
            references[key] = f"${{{variable}:-{value.text}}}" if is_inline else f"${{{variable}}}"
            if value.text and not is_inline and not own.get(variable):
                to_store[variable] = value.text
            elif not value.text and not set_already.get(variable):
                to_set.add(variable)
        keys = _keys(draft, references, escape=True)
        text = modeline("profile") + yaml.safe_dump(keys, allow_unicode=True, sort_keys=False, width=10_000)
        document = read_document(self._root / "profiles" / f"{name}.yaml", self._root, text.encode())
        return Chosen(load_profile(document), text, to_store, to_set)


def _in_steps(draft: Draft) -> set[str]:
    return names_in(str([entry.step for entry in draft.steps])) & draft.values.keys()


def _used_values(draft: Draft) -> set[str]:
    return _in_steps(draft) | (draft.values.keys() & {*_ACCOUNT, *names_in(str([draft.url, draft.profile_keys]))})


def _keys(draft: Draft, values: dict[str, str], *, escape: bool) -> dict[str, Any]:
    """Returns a profile's keys, with these values for the draft's placeholders."""

    def filled(text: str) -> str:
        return literal(expand(text.replace("${", "$${") if escape else text, values))

    keys = {"url": filled(draft.url)} | {key: values[key] for key in _ACCOUNT if key in draft.values}
    named = sorted(_in_steps(draft).difference(_ACCOUNT))
    groups = {
        "secrets": {name: values[name] for name in named if draft.values[name].secret},
        "vars": {name: values[name] for name in named if not draft.values[name].secret},
    }
    keys |= with_texts(draft.profile_keys, filled)
    return keys | {key: group for key, group in groups.items() if group}


def _as_data(value: Any) -> Any:
    if isinstance(value, ConfigModel):
        return {key: _as_data(item) for key, item in written_keys(value).items()}
    return list(value) if isinstance(value, tuple) else value


def _same_page(first: str, second: str) -> bool:
    return first.rstrip("/") == second.rstrip("/")


def _serves(has: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """Whether a profile has the site and all else that is wanted, and nothing that would change a request."""
    origin = origin_of(wanted["url"])
    if not (origin and origin == origin_of(has["url"])) and not _same_page(has["url"], wanted["url"]):
        return False
    has, wanted = ({"device": "desktop"} | keys for keys in (has, wanted))
    if any(has.get(key) != wanted.get(key) for key in ("headers", "basic_auth", "device")):
        return False
    if any(has.get(key) != wanted[key] for key in _ACCOUNT if key in wanted):
        return False
    has_values = all(wanted.get(key, {}).items() <= has.get(key, {}).items() for key in ("secrets", "vars"))
    return has_values and set(wanted.get("allowed_origins", ())) <= set(has.get("allowed_origins", ()))
