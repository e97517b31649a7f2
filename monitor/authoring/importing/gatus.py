"""Reads a Gatus configuration. Each endpoint becomes a flow, and `conditions` has what its steps expect."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from monitor.authoring.importing.conditions import Wanted, quotable
from monitor.authoring.importing.form import Draft, Unreadable, Untranslatable, short, split_address
from monitor.domain.placeholders import PLACEHOLDER, inert

_VARIABLE = re.compile(r"\$\$|\$\{(\w+)\}|\$([A-Za-z_]\w*)")
_GATUS_PLACEHOLDER = re.compile(r"\[(ENDPOINT_[A-Z]+|RANDOM_STRING_\d+|CONTEXT|STORE)\]")
_KNOWN_KEYS = {"name", "group", "enabled", "url", "method", "headers", "body", "graphql", "dns", "client", "interval"}
_KNOWN_KEYS |= {"conditions", "alerts", "maintenance-windows", "ui", "extra-labels"}
_OTHER_KINDS = {
    "external-endpoints": "write a `heartbeat` step, and have the job ping its address",
    "suites": "write a suite as several `request` steps, joined by `capture`",
}
_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_FAILURE_THRESHOLD = "3"  # Gatus's own default


class _Text(str):
    line = 1


class _Loader(yaml.SafeLoader):
    """Reads every scalar as a text that knows its line."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            return super().construct_object(node, deep)
        text = _Text("" if node.tag.endswith(":null") else node.value)
        text.line = node.start_mark.line + 1
        return text


def read(text: str) -> list[Draft]:
    try:
        config = yaml.load(text, _Loader)
    except yaml.YAMLError as error:  # its text may quote a secret
        mark = getattr(error, "problem_mark", None)
        raise Unreadable("is not valid YAML; check this line and the one above", mark and mark.line + 1) from None
    config = config if isinstance(config, dict) else {}
    config = config["config"] if isinstance(config.get("config"), dict) else config  # a Helm chart's values
    drafts = []
    for kind in ("endpoints", "services", *_OTHER_KINDS):
        for endpoint in listed if isinstance(listed := config.get(kind), list) else ():
            if not isinstance(endpoint, dict) or not endpoint:
                raise Unreadable(f"an item of `{kind}` has no keys; give it a name and a url", _line_of(kind, config))
            drafts.append(draft := Draft(inert(str(endpoint.get("name", "")))))
            with _reading(draft, endpoint, "name", kind):
                if kind in _OTHER_KINDS:
                    raise Untranslatable(_OTHER_KINDS[kind])
                _translate(endpoint, config, draft)
    if not drafts:
        raise Unreadable("has no `endpoints`; give the Gatus configuration that lists them")
    return drafts


def _line_of(key: str, keys: dict[Any, Any]) -> int:
    return int(next((written for written in keys if written == key), next(iter(keys))).line)


@contextmanager
def _reading(draft: Draft, keys: dict[Any, Any], key: str, called: str = "") -> Iterator[None]:
    """Lists the key as left out if it cannot be translated. Its value is never quoted."""
    draft.at = at = _line_of(key, keys), called or key
    try:
        yield
    except Untranslatable as error:
        draft.at = at
        draft.leave_out(error)
    except (AttributeError, KeyError, TypeError, ValueError):
        draft.at = at
        draft.leave_out("it is not in the form that Gatus documents")


def _translate(endpoint: dict[Any, Any], config: dict[Any, Any], draft: Draft) -> None:
    client = endpoint.get("client") or {}
    draft.keys["schedule"] = f"every {endpoint.get('interval') or '1m'}"
    draft.keys["step_timeout"] = str(client.get("timeout") or "10s")
    if tag := re.sub(r"\W+", "-", endpoint.get("group", "")).strip("-").lower():
        draft.keys["tags"] = [tag]
    if not _is_on(endpoint.get("enabled", "true")):
        draft.keys["enabled"] = False
    for key in (key for key in endpoint if key not in _KNOWN_KEYS):
        with _reading(draft, endpoint, key):
            raise Untranslatable("a flow has nothing like this key")
    for key in (key for key in client if key not in ("timeout", "ignore-redirect") and client[key] != "false"):
        with _reading(draft, client, key, f"client.{key}"):
            fixes = {"insecure": "a certificate is always checked; give the profile its `ca`"}
            raise Untranslatable(fixes.get(key, "see whether the profile's `proxy`, `ca` or `headers` can do this"))
    for keys, key in ((config, "maintenance"), (endpoint, "maintenance-windows")):
        if windows := keys.get(key):
            with _reading(draft, keys, key):
                for window in windows if isinstance(windows, list) else [windows]:
                    _add_window(window, draft)
    if endpoint.get("alerts"):
        with _reading(draft, *((config, "alerting") if "alerting" in config else (endpoint, "alerts"))):
            _add_alerts(endpoint["alerts"], config.get("alerting") or {}, draft)
    _add_steps(endpoint, _is_on(client.get("ignore-redirect")), draft)


def _is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "on")


def _filled(text: str, draft: Draft) -> str:
    if _GATUS_PLACEHOLDER.search(text):
        raise Untranslatable("it holds a value that Gatus makes up; `{{ run_id }}` may do")
    return _VARIABLE.sub(lambda found: draft.variable(name) if (name := found[1] or found[2]) else "$", inert(text))


def _add_window(window: dict[str, Any], draft: Draft) -> None:
    if not _is_on(window.get("enabled", "true")):
        return
    zone = str(window.get("timezone") or "UTC")
    if draft.keys.setdefault("timezone", zone) != zone:
        raise Untranslatable("a flow's windows are all in one time zone")
    hour, minute = map(int, window["start"].split(":"))
    days = ",".join(str(_DAYS.index(day.lower())) for day in window.get("every") or ()) or "*"
    written = {"cron": f"{minute} {hour} * * {days}", "duration": str(window["duration"])}
    draft.keys.setdefault("maintenance", []).append(written)


def _add_alerts(alerts: list[dict[str, Any]], providers: dict[str, Any], draft: Draft) -> None:
    defaults = [(providers.get(alert["type"]) or {}).get("default-alert") or {} for alert in alerts]
    merged = [default | alert for default, alert in zip(defaults, alerts, strict=True)]
    if active := [alert for alert in merged if _is_on(alert.get("enabled", "true"))]:
        soonest = min(int(alert.get("failure-threshold") or _FAILURE_THRESHOLD) for alert in active)
        draft.keys["alerts"] = {"after_failures": soonest}
        draft.note("no channel was imported, so nobody is alerted until `alerts` in synthmon.yaml has one")


def _add_steps(endpoint: dict[Any, Any], ignores_redirects: bool, draft: Draft) -> None:
    url = _filled(endpoint["url"], draft).strip()
    scheme, _, rest = url.partition("://")
    kind = (
        "dns" if endpoint.get("dns") else "http" if PLACEHOLDER.match(url) else scheme.lower().replace("https", "http")
    )
    wanted = Wanted(kind, draft, str((endpoint.get("dns") or {}).get("query-type", "A")).upper())
    for condition in endpoint.get("conditions") or ():
        with _reading(draft, {condition: None}, condition, quotable(condition)):
            wanted.add(_filled(condition, draft))
    beside = {"slow_after": wanted.slow_after} if wanted.slow_after else {}
    host = rest.rpartition("@")[2].partition("/")[0]
    with _reading(draft, endpoint, "url"):
        if kind != "http" and endpoint.get("body"):
            raise Untranslatable("only a `request` sends a body")
        if kind == "http":
            draft.start_at(split_address(url)[0] or url)
            draft.add({"request": _request(endpoint, url, wanted.response(ignores_redirects), draft), **beside})
        elif kind == "tcp":
            draft.add({"tcp": host, **beside})
        elif kind == "dns":
            name = _filled(endpoint["dns"]["query-name"], draft)
            query = {"name": name, "type": wanted.record_type, "server": url, "expect": wanted.records}
            draft.add({"dns": short(query), **beside})
        elif kind == "tls":
            draft.start_at(f"https://{host}")
        else:
            raise Untranslatable(f"no step speaks {kind if kind.isalpha() else 'this'}; a `tcp` step on a port may do")
        if wanted.certificate or kind == "tls":
            draft.add({"certificate": short({"valid_for": wanted.certificate}), **(beside if kind == "tls" else {})})
        if wanted.domain:
            name = "" if kind == "http" else host.partition(":")[0]
            draft.add({"domain": short({"name": name, "valid_for": wanted.domain})})


def _request(endpoint: dict[Any, Any], url: str, expect: dict[str, Any], draft: Draft) -> Any:
    headers = {str(name): _filled(value, draft) for name, value in (endpoint.get("headers") or {}).items()}
    body = draft.without_secrets(_filled(endpoint.get("body") or "", draft))
    method = str(endpoint.get("method") or "GET").upper()
    sent = {"json": {"query": body}} if _is_on(endpoint.get("graphql")) else {"body": body}
    options = {"url": draft.address(url), "method": method if body or method != "GET" else None}
    return short(options | {"headers": draft.headers(headers), **sent, "expect": expect}, "url")
