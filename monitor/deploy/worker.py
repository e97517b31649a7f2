"""A location's worker, packed for an instance: it gets the `temporal` settings, and nothing else of the project."""

import json
from pathlib import Path

from monitor.config.errors import ConfigError, Problem
from monitor.config.locations import NO_SERVER
from monitor.config.project import load_settings_alone
from monitor.config.references import resolve_settings
from monitor.deploy.release import release_of
from monitor.deploy.review import why_unshippable
from monitor.deploy.shipment import Shipment
from monitor.domain.site import is_loopback

_THROUGH_SSM = ("encryption_key", "api_key", "ca", "client_cert", "client_key")  # so they are never on its disk


def pack_worker(root: Path, location: str) -> Shipment:
    """References are resolved here, since the worker's region may not have them. Raises ConfigError."""
    settings, source = load_settings_alone(root)
    temporal = resolve_settings(settings, root, "temporal").temporal
    if not temporal.address:
        raise ConfigError([Problem(f"a worker needs a Temporal server; {NO_SERVER}")])
    written = {"address": temporal.address, "namespace": temporal.namespace, "tls": temporal.uses_tls}
    variables = {}
    for key in (key for key in _THROUGH_SSM if getattr(temporal, key)):
        name, value = f"TEMPORAL_{key.upper()}", getattr(temporal, key)
        if reason := why_unshippable(name, value):
            raise ConfigError([source.problem(("temporal", key), reason)])
        written[key], variables[name] = f"${{{name}}}", value
    own = {"synthmon.yaml": json.dumps({"temporal": written, "workers": settings.workers}, indent=2).encode()}
    warnings = []
    if is_loopback(f"//{temporal.address}"):
        warnings.append(source.problem(("temporal", "address"), "on the instance, this is the container itself"))
    return Shipment(release_of(own, location), variables, warnings)
