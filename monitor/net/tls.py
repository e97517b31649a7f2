"""Says which authorities a profile trusts, and reads a server's certificates."""

import ssl
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from monitor.domain.site import as_pem


@dataclass(frozen=True)
class Issued:
    subject: str
    begins: datetime
    ends: datetime


@lru_cache(maxsize=32)
def trusting(ca: tuple[str, ...]) -> ssl.SSLContext:
    """Trusts the system's authorities and these. It is cached, since loading takes longer than most requests."""
    context = ssl.create_default_context()
    # As the browser does: an intermediate may be the one that is trusted, and a common name is not a name.
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN | ssl.VERIFY_X509_TRUSTED_FIRST
    context.hostname_checks_common_name = False
    if ca:
        context.load_verify_locations(cadata=as_pem(ca))
    return context


def checking_nothing() -> ssl.SSLContext:
    """Accepts any certificate: to read one that was refused, or for a channel whose URL says `verify=no`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def chain_of(connection: Any) -> list[Issued]:
    """Returns the connection's certificates, with the site's own first."""
    from cryptography import x509  # which most runs need not load

    connection = getattr(connection, "_sslobj", connection)  # the chain is public only from Python 3.13
    chain = connection.get_verified_chain() or connection.get_unverified_chain()
    certificates = [x509.load_pem_x509_certificate(certificate.public_bytes().encode()) for certificate in chain]
    return [
        Issued(certificate.subject.rfc4514_string(), certificate.not_valid_before_utc, certificate.not_valid_after_utc)
        for certificate in certificates
    ]
