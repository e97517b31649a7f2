"""Sends one request to a service of the operator's, such as a webhook, where only the answer's status matters."""

import logging
import os
import ssl
from contextlib import closing
from pathlib import Path

import certifi
import httpx2 as httpx

from monitor.domain.proxies import Proxies
from monitor.net.reach import NoAnswer
from monitor.net.tls import checking_nothing

logging.getLogger("httpx2").setLevel(logging.WARNING)  # it logs each address, and these are secrets
log = logging.getLogger(__name__)


def status_of(
    request: httpx.Request, timeout: httpx.Timeout, *, redirects: int = 0, verify: bool = True, ca: Path | None = None
) -> int:
    """Returns the last answer's status, after at most so many `redirects`. No body is read. Raises NoAnswer.

    `ca` holds authorities to trust beside the usual ones.
    """
    request.headers.update({"Accept": "*/*", "User-Agent": "synthmon"})  # firewalls may refuse a request without them
    try:
        context = _trusting(ca) if verify else checking_nothing()
        proxy = _proxy_for(request.url, context)
        with (
            httpx.Client(verify=context, proxy=proxy, timeout=timeout, trust_env=False) as client,
            closing(client.send(request, stream=True)) as answer,
        ):
            status, next_request = answer.status_code, answer.next_request
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:  # its text may hold the address
        raise NoAnswer("ERR_FAILED", f"it could not be reached ({type(error).__name__})") from None
    if next_request and redirects:
        return status_of(next_request, timeout, redirects=redirects - 1, verify=verify, ca=ca)
    return status


def _trusting(ca: Path | None) -> ssl.SSLContext:
    context = _trusted_by_apprise()
    try:
        if ca and ca.is_dir():
            context.load_verify_locations(capath=ca)
        elif ca:
            context.load_verify_locations(cafile=ca)
    except OSError as error:  # a service with a public certificate must still get its alerts
        log.warning("the certificate authorities in %s cannot be used (%s)", ca, error.strerror)
    return context


def _trusted_by_apprise() -> ssl.SSLContext:
    """Trusts the authorities that Apprise does, so that one setting holds for every channel."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or certifi.where()
    is_folder = Path(bundle).is_dir()
    return ssl.create_default_context(capath=bundle) if is_folder else ssl.create_default_context(cafile=bundle)


def _proxy_for(url: httpx.URL, context: ssl.SSLContext) -> httpx.Proxy | None:
    if not (address := Proxies.of_environment().to_reach(url.scheme, url.raw_host.decode(), url.port)):
        return None
    return httpx.Proxy(address, ssl_context=context if address.startswith("https://") else None)
