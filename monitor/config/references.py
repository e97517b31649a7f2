"""Resolves every reference in the configuration to its value for one run, and reports each failure at its key.

A value is used as it stands. It is neither parsed as YAML nor searched for more references, so a secret can hold any
text.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from monitor.config.document import M
from monitor.config.envfile import environment, own_variables, variable
from monitor.config.errors import KeyPath, SecretUnavailable
from monitor.config.flow import Flow
from monitor.config.profile import Profile, read_ca
from monitor.config.settings import NO_SERVER, NO_TEMPORAL_EXTRA, Alerts, ModelSettings, Settings, Temporal, has_sdk
from monitor.config.sources import REFERENCE, substitute
from monitor.domain.options import ConfigModel, Stage, mistakes_in
from monitor.domain.site import DEVICES, Passkey, Proxy, Site
from monitor.domain.url_secrets import referenced_parts


def written_keys(model: ConfigModel) -> dict[str, Any]:
    return {key: value for key, value in model if key in model.model_fields_set and value is not None}


class _Resolver:
    """Fills in a model's references, and validates it again with their values."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.fetched: dict[KeyPath, list[str]] = {}
        self.references: dict[KeyPath, str] = {}
        self.mistakes: dict[KeyPath, str] = {}
        self.unset: set[KeyPath] = set()

    def model(self, model: M, at: KeyPath, leave: Iterable[str] = ()) -> M:
        written = written_keys(model)
        left = {key: written.pop(key) for key in leave if key in written}
        if not written:
            return model
        try:
            done = type(model).model_validate(self._fill(written, at), context=Stage.RESOLVED)
        except ValidationError as error:
            for inner, message in mistakes_in(error):
                path = (*at, *inner)
                reference = self.references.get(path, "its reference")
                self.mistakes.setdefault(path, f"the value from {reference}: {message}")
        if self.mistakes:
            raise SecretUnavailable.at_keys(list(self.mistakes.items()), self.unset)
        return done.model_copy(update=left)

    def _fill(self, value: Any, path: KeyPath) -> Any:
        if isinstance(value, ConfigModel):
            value = written_keys(value)
        if isinstance(value, dict):
            return {key: self._fill(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, tuple):
            return [self._fill(item, (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, str) or "${" not in value:
            return value
        if references := [_named(found) for found in REFERENCE.finditer(value) if found.lastgroup]:
            self.references[path] = " and ".join(references)
        try:
            return substitute(value, self.root, self.fetched.setdefault(path, []))
        except SecretUnavailable as error:
            self.mistakes[path] = str(error)
            self.unset.add(path)
            return value


def _named(reference: re.Match[str]) -> str:
    """Returns a reference without its default, which is a value and may be secret."""
    return f"${{{reference['name']}}}" if reference["default"] is not None else reference[0]


SECTIONS = ("model", "browser", "alerts", "heartbeat", "otlp", "status_page", "temporal")
# In a `.env` that `deploy` has filled from the shell, this says that the model's key there asks for nothing.
MODEL_ON_DEMAND = "SYNTHMON_MODEL_ON_DEMAND"
_FALLBACKS = {
    "model": {"name": "OPENAI_MODEL", "base_url": "OPENAI_BASE_URL", "api_key": "OPENAI_API_KEY"},
    "alerts": {"sns_topic_arn": "SNS_TOPIC_ARN"},
    "heartbeat": {"name": "SYNTHMON_NAME", "cloudwatch": "SYNTHMON_CLOUDWATCH"},
    "otlp": {"endpoint": "OTEL_EXPORTER_OTLP_ENDPOINT"},
}


def resolve_site(profile: Profile, root: Path) -> Site:
    # A run does not need the profile's alert destinations, so a missing one must not stop it.
    resolver = _Resolver(root)
    done = resolver.model(profile, (), leave=("name", "replaces", "alerts"))
    return Site(
        url=done.url,
        allowed_origins=done.allowed_origins,
        replaces=profile.replaces,
        vars=done.vars,
        username=done.username,
        password=done.password,
        totp_secret=done.totp_secret,
        secrets=done.secrets,
        headers=done.headers,
        basic_auth=(done.basic_auth.username, done.basic_auth.password) if done.basic_auth else None,
        referenced=tuple(part for path, parts in resolver.fetched.items() if path[0] == "headers" for part in parts),
        url_parts=tuple(dict.fromkeys(referenced_parts(done.url, resolver.fetched.get(("url",), ())))),
        header_origins=done.header_origins,
        ignore_requests=done.ignore_requests,
        reuse=done.session.reuse if done.session else None,
        mailbox=done.mailbox.build(done.username) if done.mailbox else None,
        passkey=Passkey.parse(done.passkey) if done.passkey else None,
        proxy=Proxy.parse(done.proxy) if done.proxy else None,
        ca=read_ca(done.ca, root) if done.ca else (),
        device=DEVICES[done.device],
        trace=done.trace,
    )


def asks_for_model(settings: Settings, root: Path) -> bool:
    """Whether the project wants a model for all of its flows. A key that is only in the shell does not say so."""
    own = {name for name, value in own_variables(root).items() if value.strip()}
    in_env_file = MODEL_ON_DEMAND not in own and not own.isdisjoint(("OPENAI_API_KEY", "OPENAI_BASE_URL"))
    return in_env_file or "model" in settings.model_fields_set


def resolve_settings(settings: Settings, root: Path, *sections: str, needs_model: bool = False) -> Settings:
    """Resolves only these sections of the settings, so that each process needs only its own secrets.

    The model is off unless the project asks for it, or the work at hand `needs_model`.
    """
    if "model" in sections and not needs_model and not asks_for_model(settings, root):
        settings = settings.model_copy(update={"model": ModelSettings.model_construct(enabled=False)})
    resolved = {name: _resolve_section(name, getattr(settings, name), root) for name in sections}
    return settings.model_copy(update=resolved)


def resolve_temporal(settings: Settings, root: Path) -> Temporal:
    """Resolves the `temporal` section. Raises SecretUnavailable unless other locations can be reached with it."""
    temporal = resolve_settings(settings, root, "temporal").temporal
    if not temporal.address:
        raise SecretUnavailable(f"there is no Temporal server to connect to; {NO_SERVER}")
    if not has_sdk():
        raise SecretUnavailable(NO_TEMPORAL_EXTRA)
    return temporal


def alerts_for(settings: Settings, flow: Flow | None, profile: Profile | None, root: Path) -> Alerts:
    """Joins the `alerts` key by key: the profile wins, then the flow. References are left for `resolve_key`."""
    chosen: dict[str, Any] = {}
    for owner in (settings, flow, profile):
        chosen |= written_keys(owner.alerts) if owner else {}
    return with_fallbacks("alerts", Alerts.model_construct(**chosen), root)


def resolve_key(section: M, name: str, key: str, root: Path) -> M:
    """Resolves only `key` of the section `name`, so that one missing secret costs only what needs it."""
    return resolve(section, root, (name,), leave=type(section).model_fields.keys() - {key})


def resolve(model: M, root: Path, at: KeyPath = (), leave: Iterable[str] = ()) -> M:
    """Resolves the references in `model`, which sits at `at` in its file, except in the keys in `leave`."""
    return _Resolver(root).model(model, at, leave)


def with_fallbacks(name: str, section: M, root: Path) -> M:
    """Gives each key of the section that is not written a reference to its variable, if that is set."""
    if name not in _FALLBACKS:
        return section
    variables = {key for key, value in environment(root).items() if value.strip()}
    fallbacks = {key: f"${{{var}}}" for key, var in _FALLBACKS[name].items() if var in variables}
    if name == "alerts" and "S3_BUCKET" in variables:
        fallbacks["s3_uri"] = "s3://${S3_BUCKET}/${S3_PREFIX}" if "S3_PREFIX" in variables else "s3://${S3_BUCKET}"
    written = written_keys(section)
    return section.model_copy(update={key: value for key, value in fallbacks.items() if key not in written})


def _resolve_section(name: str, section: M, root: Path) -> M:
    written = written_keys(section)
    if name == "model" and "enabled" in written:
        # A model that is switched off needs no key.
        switch = resolve(type(section).model_construct(enabled=written["enabled"]), root, (name,))
        if not written_keys(switch)["enabled"]:
            return switch
    if name == "browser" and (machine_args := variable(root, "SYNTHMON_BROWSER_ARGS").split()):
        # Added and not a fallback: what this machine needs holds whatever the project asks for.
        section = section.model_copy(update={"args": (*machine_args, *written.get("args", ()))})
    return resolve(with_fallbacks(name, section, root), root, (name,))
