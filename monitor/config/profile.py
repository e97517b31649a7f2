"""`profiles/NAME.yaml`: a site and an account on it."""

import re
import warnings
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from monitor.config.access import DeviceName, MailboxOptions, PasskeyText, ProxyUrl, SessionOptions
from monitor.config.alerts import Alerts
from monitor.config.schema import ConfigModel
from monitor.config.values import HeaderName, HeaderValue, Later, Many, Name, SiteUrl, Text, each_header_once
from monitor.domain.site import origin_of

_LONGEST_CODE = 8  # characters; so few are a one-time code that happens to be base32


def _origin(url: str) -> str:
    if urlsplit(url)[2:] not in (("", "", ""), ("/", "", "")):
        raise ValueError("an origin has no path, and all of it is trusted; end it after the host or port")
    return origin_of(url)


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
TotpSecret = Annotated[str, AfterValidator(_totp_secret)]


class BasicAuth(ConfigModel):
    username: Later[Annotated[Text, AfterValidator(_basic_username)]] = Field(
        repr=False, description="The gate's username."
    )
    password: Later[str] = Field(repr=False, description="The gate's password.")


class Profile(ConfigModel):
    also_spelled = {"email": "username"}
    not_in_files = ("name",)

    name: str = ""
    url: Later[SiteUrl] = Field(description="The page where every attempt starts, with no username or password in it.")
    username: Later[Text] | None = Field(default=None, repr=False, description="The account to sign in with.")
    password: Later[Text] | None = Field(
        default=None,
        repr=False,
        description="Best as a reference: ${NAME}, ${file:PATH}, ${ssm:/PATH} or ${secretsmanager:ID}.",
    )
    totp_secret: Later[TotpSecret] | None = Field(
        default=None,
        repr=False,
        description="For one-time codes: the base32 key, in any case or spacing, or its otpauth://totp/ URI.",
    )
    allowed_origins: Many[Later[Origin]] = Field(
        default=(), description="Other origins where secrets may be typed or sent. No paths or wildcards."
    )
    secrets: dict[Name, Later[Text]] = Field(
        default={}, repr=False, description="More secrets, used in steps as {{ name }}."
    )
    vars: dict[Name, Later[str]] = Field(
        default={}, description="Plain values, used as {{ name }}. Results and the model see them."
    )
    headers: Annotated[dict[HeaderName, Later[HeaderValue]], AfterValidator(each_header_once)] = Field(
        default={}, repr=False, description="Request headers, sent only to the origin of `url` and `header_origins`."
    )
    header_origins: Many[Later[Origin]] = Field(
        default=(), description="Other origins that get `headers` and `traceparent`, such as the site's API."
    )
    basic_auth: BasicAuth | None = Field(default=None, repr=False, description="For an HTTP gate in front of the site.")
    ignore_requests: Many[AddressPattern] = Field(
        default=(), description="Addresses whose failures never count, such as /api/ads/* or cdn.example.com."
    )
    session: SessionOptions | None = Field(default=None, description="Lets the account's checks share one sign-in.")
    mailbox: MailboxOptions | None = Field(default=None, repr=False, description="For an emailed link or code.")
    passkey: Later[PasskeyText] | None = Field(
        default=None, repr=False, description="A reference to what `synthmon passkey` made."
    )
    proxy: Later[ProxyUrl] | None = Field(
        default=None, repr=False, description="Such as http://USER:${PASSWORD}@proxy.internal:3128."
    )
    ca: Later[Text] | None = Field(default=None, description="A PEM file of authorities that only this profile trusts.")
    device: Later[DeviceName] = Field(default="desktop", description="A phone or a tablet has its screen and touch.")
    trace: Later[bool] = Field(default=False, description="Send a `traceparent` with the site's requests.")
    alerts: Alerts = Field(
        default_factory=Alerts.defaults, description="Overrides the flow's and the settings', key by key."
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
