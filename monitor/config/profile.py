"""`profiles/NAME.yaml` describes a site, how it is reached, and an account on it."""

import re
import ssl
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, WrapValidator, field_validator

from monitor.config.document import MAX_BYTES
from monitor.config.errors import SecretUnavailable
from monitor.config.settings import Alerts
from monitor.config.sources import OrRef
from monitor.domain.options import ConfigModel
from monitor.domain.origins import check_wildcard
from monitor.domain.site import DEVICES, MAX_PORT, Mailbox, Passkey, Proxy, Security, as_pem, origin_of
from monitor.domain.values import (
    Duration,
    HeaderName,
    HeaderValue,
    Many,
    Name,
    SiteUrl,
    Text,
    check_site_url,
    checked_by,
    each_header_once,
    matching,
    one_of,
)

_IMAPS_PORT, _IMAP_PORT = 993, 143
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


_NOT_A_HOST = "not a host's name; write one such as imap.example.com, and give any port under `port`"
Host = Annotated[str, matching(r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*", _NOT_A_HOST)]
ProxyUrl = Annotated[str, checked_by(Proxy.parse)]
PasskeyText = Annotated[str, checked_by(Passkey.parse)]
DeviceName = Annotated[Literal["desktop", "phone", "tablet"], one_of(*DEVICES)]


class SessionOptions(ConfigModel):
    reuse: OrRef[Duration] = Field(
        description="How long the account's checks share one session before signing in again."
    )


class MailboxOptions(ConfigModel):
    also_spelled = {"user": "username", "from": "sender"}

    host: OrRef[Host] = Field(description="The IMAP server.")
    port: OrRef[Annotated[int, Field(ge=1, le=MAX_PORT)]] | None = Field(
        default=None, description="The server's port. Default: 993 with `tls`, otherwise 143."
    )
    security: OrRef[Annotated[Security, one_of("tls", "starttls", "none")]] | None = Field(
        default=None,
        description="`none` sends the password in the clear. Default: `starttls` on port 143, otherwise `tls`.",
    )
    username: OrRef[Text] | None = Field(
        default=None, repr=False, description="The mailbox's username. Default: the profile's."
    )
    password: OrRef[Text] = Field(
        repr=False, description="The mailbox's password or app password, best as a reference."
    )
    folder: OrRef[Text] = Field(
        default="INBOX", description="The folder where the site's mail arrives, as your mail program shows it."
    )
    sender: OrRef[Text] | None = Field(default=None, description="Take only mail from this address or domain.")
    wait: OrRef[Duration] = Field(default=60.0, description="How long the mail may take.")

    def build(self, username: str | None) -> Mailbox:
        """Fills in the defaults, once the references are resolved. `username` is the profile's."""
        security = self.security or ("starttls" if self.port == _IMAP_PORT else "tls")
        port = self.port or (_IMAPS_PORT if security == "tls" else _IMAP_PORT)
        settled: dict[str, Any] = {"security": security, "port": port, "username": self.username or username or ""}
        return Mailbox(**dict(self) | settled)


def read_ca(written: str, root: Path) -> tuple[str, ...]:
    """Returns each certificate in base64, from a file's path or what a reference gave. Raises SecretUnavailable."""
    try:
        text = written if "-----BEGIN" in written else _read(written, root)
        certificates = tuple("".join(found.split()) for found in _CERTIFICATE.findall(text))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=as_pem(certificates))
        return certificates
    except (ssl.SSLError, ValueError):
        why = "it holds no valid certificate; give a PEM file, which starts -----BEGIN CERTIFICATE"
    except OSError as error:
        why = f"the file {written} cannot be read ({error.strerror}); give its path from the project's folder"
    raise SecretUnavailable.at_keys([(("ca",), why)])


def _read(written: str, root: Path) -> str:
    with (root / Path(written).expanduser()).open("rb") as file:
        return file.read(MAX_BYTES).decode(errors="replace")


_LONGEST_CODE = 8  # characters; so few are a one-time code that happens to be base32


def _origin(url: str) -> str:
    if urlsplit(url)[2:] not in (("", "", ""), ("/", "", "")):
        raise ValueError(
            "an origin cannot have a path, because the whole origin is trusted; end it after the host or port"
        )
    return origin_of(url)


def _origin_or_wildcard(text: Any, validate: Callable[[Any], str]) -> str:
    if not isinstance(text, str) or "*" not in text:
        return validate(text)
    check_site_url(text.replace(":*", "").replace("*", "any"))
    check_wildcard(pattern := _origin(text.strip()))
    return pattern


def _totp_secret(text: str) -> str:
    import pyotp  # costs start-up time that most projects need not pay

    is_uri = text.strip().lower().startswith("otpauth://")
    secret = text.strip() if is_uri else re.sub(r"[\s=-]", "", text).upper()
    try:
        with warnings.catch_warnings(action="ignore"):  # about short keys, which the site chose
            codes = pyotp.parse_uri(secret) if is_uri else pyotp.TOTP(secret)
        if isinstance(codes, pyotp.TOTP) and len(codes.secret) > _LONGEST_CODE and codes.now():
            return secret
    except (ValueError, ArithmeticError):
        pass
    raise ValueError("not a TOTP secret; give the base32 set-up key (letters and 2-7) or the otpauth://totp/ URI")


def _basic_username(text: str) -> str:
    if ":" in text:
        raise ValueError("basic authentication allows no colon in a username; put the password under `password`")
    return text


def _address_pattern(text: str) -> str:
    pattern = re.sub(r"(?i)^(GET|HEAD|POST|PUT|PATCH|DELETE)\s+", "", text.strip())  # as copied from a message
    host = pattern.split("://")[-1].partition("/")[0]
    if not pattern.strip("*/"):
        raise ValueError("that would ignore every request; name a path such as /api/ads, or a host")
    if re.search(r"\s", pattern) or not (host in ("", "*", "localhost") or re.search(r"[.:]", host)):
        raise ValueError("not an address; start a path with /, as in /api/ads, or name a host such as cdn.example.com")
    return pattern


AddressPattern = Annotated[Text, AfterValidator(_address_pattern)]
Origin = Annotated[SiteUrl, AfterValidator(_origin)]
AllowedOrigin = Annotated[Origin, WrapValidator(_origin_or_wildcard)]
TotpSecret = Annotated[str, AfterValidator(_totp_secret)]


class BasicAuth(ConfigModel):
    username: OrRef[Annotated[Text, AfterValidator(_basic_username)]] = Field(
        repr=False, description="The username, which is not treated as a secret."
    )
    password: OrRef[str] = Field(repr=False, description="The password, best as a reference.")


class Profile(ConfigModel):
    also_spelled = {"email": "username"}
    not_in_files = ("name", "replaces")

    name: str = ""
    replaces: str = ""  # the origin that `url` is a preview of
    url: OrRef[SiteUrl] = Field(
        description="The page where every run starts, with no username or password in the address."
    )
    username: OrRef[Text] | None = Field(default=None, repr=False, description="The account to sign in with.")
    password: OrRef[Text] | None = Field(
        default=None,
        repr=False,
        description="The account's password, best as ${NAME}, ${file:PATH}, ${ssm:/PATH} or ${secretsmanager:ID}.",
    )
    totp_secret: OrRef[TotpSecret] | None = Field(
        default=None,
        repr=False,
        description="For one-time codes: the base32 key, in any case or spacing, or its otpauth://totp/ URI.",
    )
    allowed_origins: Many[OrRef[AllowedOrigin]] = Field(
        default=(),
        description=(
            "Other origins where secrets may be typed or sent, such as https://pr-*.example.com. A `*` stands for "
            "part of the host's first label, and never for a dot."
        ),
    )
    secrets: dict[Name, OrRef[Text]] = Field(
        default={}, repr=False, description="More secrets, used in steps as {{ name }}."
    )
    vars: dict[Name, OrRef[str]] = Field(
        default={}, description="Plain values, used as {{ name }}. Results and the model see them."
    )
    headers: Annotated[dict[HeaderName, OrRef[HeaderValue]], AfterValidator(each_header_once)] = Field(
        default={},
        repr=False,
        description="Request headers, sent only to the origin of `url` and to `header_origins`. A value may use {{ "
        "run_id }}, {{ username }}, `vars`, `secrets` and `for_each` values.",
    )
    header_origins: Many[OrRef[Origin]] = Field(
        default=(),
        description="Other origins that get `headers` and `traceparent`, such as the site's API. The browser's "
        "WebSocket handshakes get neither.",
    )
    basic_auth: BasicAuth | None = Field(
        default=None,
        repr=False,
        description="The account for HTTP basic authentication, sent only to the origin of `url`.",
    )
    ignore_requests: Many[AddressPattern] = Field(
        default=(),
        description=(
            "Addresses whose failures never count, such as /api/ads/* or cdn.example.com. An entry covers every "
            "path below it, and `*` stands for any text."
        ),
    )
    session: SessionOptions | None = Field(default=None, description="Lets the account's checks share one sign-in.")
    mailbox: MailboxOptions | None = Field(
        default=None,
        repr=False,
        description="The IMAP mailbox from which `login` reads an emailed link or code. It is never reached through "
        "`proxy`. Accounts whose usernames are mail addresses can share one mailbox.",
    )
    passkey: OrRef[PasskeyText] | None = Field(
        default=None,
        repr=False,
        description="A reference to the passkey that `synthmon passkey` saved. It does not work in a pop-up window, or "
        "on a site that checks the authenticator's attestation.",
    )
    proxy: OrRef[ProxyUrl] | None = Field(
        default=None,
        repr=False,
        description="An HTTP or HTTPS proxy, such as http://USER:${PASSWORD}@proxy.internal:3128. Write a `%` in its "
        "password as `%25`.",
    )
    ca: OrRef[Text] | None = Field(
        default=None,
        description="More certificate authorities to trust: a PEM file's path from the project's folder, or a "
        "reference to its text.",
    )
    device: OrRef[DeviceName] = Field(
        default="desktop",
        description="The screen is 1280 by 860 for a desktop, 390 by 844 for a phone, and 820 by 1180 for a tablet. A "
        "phone and a tablet have touch and an Android user agent.",
    )
    trace: OrRef[bool] = Field(
        default=False, description="Give each run a trace id, and send it to the site in a W3C `traceparent` header."
    )
    alerts: Alerts = Field(
        default_factory=Alerts.defaults,
        description=(
            "Alert settings for this profile. Each key overrides the same key in the flow and in synthmon.yaml."
        ),
    )

    @field_validator("vars")
    @classmethod
    def _not_also_secrets(cls, variables: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if both := sorted(variables.keys() & info.data.get("secrets", {})):
            raise ValueError(f"`{both[0]}` is under `secrets` too; keep only one")
        return variables

    @field_validator("mailbox")
    @classmethod
    def _has_an_owner(cls, mailbox: MailboxOptions | None, info: ValidationInfo) -> MailboxOptions | None:
        if mailbox and not info.data.get("username", "in doubt"):
            raise ValueError("the site needs an address to write to; add `username` to the profile")
        return mailbox

    @property
    def can_sign_in(self) -> bool:
        return bool(self.username or self.password or self.passkey or self.headers)

    @property
    def secret_names(self) -> set[str]:
        """The `{{ name }}`s that stand for a secret of this profile."""
        account = {"username": self.username, "password": self.password, "totp": self.totp_secret}
        return {name for name, value in account.items() if value} | set(self.secrets)
