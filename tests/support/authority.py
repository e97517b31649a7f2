"""A private certificate authority."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
_AGE = 30  # days since a certificate was issued


class Authority:
    def __init__(self, folder, name="Test CA", parent=None, days=365):
        self.folder, self.parent, self.path = folder, parent, folder / f"{name}.pem"
        self.key, self.certificate = _issue(name, parent, days, x509.BasicConstraints(ca=True, path_length=None))
        self.path.write_bytes(self.certificate.public_bytes(PEM))

    def issue(self, host="localhost", days=90, age=_AGE):
        """A file with the key and the chain."""
        name = x509.IPAddress(ipaddress.ip_address(host)) if ":" in host else x509.DNSName(host)
        key, certificate = _issue(host, self, days, x509.SubjectAlternativeName([name]), age)
        path = self.folder / f"{certificate.serial_number}.pem"
        secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.write_bytes(secret + certificate.public_bytes(PEM) + (self.path.read_bytes() if self.parent else b""))
        return path

    def serving(self, host="localhost", days=90, age=_AGE):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(host, days, age))
        return context


def _issue(name, issuer, days, extension, age=_AGE):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = x509.CertificateBuilder(
        issuer_name=issuer.certificate.subject if issuer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=age),
        not_valid_after=now + timedelta(days=days),
    )
    return key, builder.add_extension(extension, critical=False).sign(issuer.key if issuer else key, hashes.SHA256())
