"""The hosts and ports of the services that a project alerts through. A URL's path and account never leave here."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs

from monitor.config.aws import region_of
from monitor.config.project import Project
from monitor.config.references import SecretUnavailable, alerts_for, environment
from monitor.config.sources import substitute
from monitor.net.reach import Address, address_of

# Most Apprise URLs have a token where a host would be, and no resolver may be asked for that. So schemes are listed.
_HOSTED = {
    "discord": "discord.com",
    "gchat": "chat.googleapis.com",
    "opsgenie": "api.opsgenie.com",
    "pagerduty": "events.pagerduty.com",
    "pover": "api.pushover.net",
    "slack": "hooks.slack.com",
    "tgram": "api.telegram.org",
    "twilio": "api.twilio.com",
}
_NAME_THEIR_HOST = ("apprise", "form", "gotify", "http", "json", "rocket", "workflow", "xml")  # also with an `s`
_HTTPS, _SMTP, _SUBMISSION, _SMTP_OVER_TLS = 443, 25, 587, 465


def addresses_of(project: Project) -> list[Address]:
    """One whose reference cannot be resolved is left out."""
    settings, root = project.settings, project.root
    flows = [flow for flow in project.flows.values() if flow.alerts.model_fields_set]
    blocks = [alerts_for(settings, flow, None, root) for flow in (None, *flows)]
    blocks += [profile.alerts for profile in project.profiles.values()]
    urls = [*(url for block in blocks for url in block.apprise), settings.heartbeat.url]
    found = [_of_topic(arn, root) for arn in resolved([block.sns_topic_arn for block in blocks], root)]
    found += map(_of_channel, resolved(urls, root))
    return list(dict.fromkeys(filter(None, found)))


def resolved(written: list[str | None], root: Path) -> Iterator[str]:
    for text in dict.fromkeys(filter(None, written)):
        with suppress(SecretUnavailable):
            yield substitute(text, root, []).strip()


def _of_topic(arn: str, root: Path) -> Address | None:
    env = environment(root)
    if endpoint := env.get("AWS_ENDPOINT_URL_SNS") or env.get("AWS_ENDPOINT_URL"):
        return address_of(endpoint)
    domain = "amazonaws.com.cn" if arn.startswith("arn:aws-cn:") else "amazonaws.com"
    return (f"sns.{region}.{domain}", _HTTPS) if (region := region_of(arn)) else None


def _of_channel(url: str) -> Address | None:
    scheme = url.partition(":")[0].lower()
    if scheme in _HOSTED:
        return _HOSTED[scheme], _HTTPS
    if scheme in ("mailto", "mailtos"):
        return _of_mail_server(url, is_secure=scheme == "mailtos")
    return _named_in(url) if scheme.removesuffix("s") in _NAME_THEIR_HOST else None


def _of_mail_server(url: str, *, is_secure: bool) -> Address | None:
    options = {name: values[0] for name, values in parse_qs(url.partition("?")[2]).items()}
    secure_port = _SMTP_OVER_TLS if options.get("mode") == "ssl" else _SUBMISSION
    address = _named_in(url, secure_port if is_secure else _SMTP)
    return address and (options.get("smtp", address[0]), address[1])


def _named_in(url: str, usual_port: int | None = None) -> Address | None:
    """A password with a bare `/` or `#` in it would be read as the host, so a URL that may have one gives none."""
    after_scheme = url.partition("://")[2].partition("?")[0]
    account = after_scheme.rpartition("@")[0]
    return None if "/" in account or "#" in account else address_of(url, usual_port)
