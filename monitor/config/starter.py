"""The files that a new project starts with."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from monitor.config.files import find_settings
from monitor.config.json_schema import modeline, schema_files
from monitor.domain.site import origin_of

_PROFILE = """\
# A site, and the account that the monitor signs in with. Give the monitor an account of its own.
url: {url}
{unused}username: ${{{username}}}
{unused}password: ${{{password}}}

# If signing in asks for a one-time code:
# totp_secret: ${{{prefix}_TOTP}}

# If the sign-in form is on another host:
# allowed_origins: [https://id.example.com]
"""
_FLOW = """\
# {about} Try it with `synthmon run {flow}`.
profile: {profile}
schedule: every 5m  # for `synthmon daemon`; a cron line in quotes works too
steps:
{steps}
  # Other steps name what a person would see:
  # - click: Billing
  # - fill: {{Search: invoices}}
  # - expect: Paid
"""
_SETTINGS = """\
# Settings for the whole project. Every key is optional.
# retries: 1
# alerts:
#   sns_topic_arn: arn:aws:sns:eu-west-1:123456789012:synthmon
"""
_ENV = """\
# Copy this file to .env, which stays out of git, and fill it in. Put a value in single quotes if it holds a #.
{username}=
{password}=

# A model, for `do` and `judge` steps and for pages that the built-in pilot cannot work out:
# OPENAI_API_KEY=

# Where `synthmon watch` sends alerts and evidence:
# SNS_TOPIC_ARN=
# S3_BUCKET=
"""


def write_project_files(root: Path, profile: str) -> dict[str, str]:
    """Writes what every project has. Returns each file, and `wrote`, `kept` or `updated`."""
    username, password = account_variables(profile)
    texts = {
        find_settings(root, []) or root / "synthmon.yaml": modeline("settings") + _SETTINGS,
        root / ".env.example": _ENV.format(username=username, password=password),
        **dict(schema_files(root)),
    }
    files = {path.relative_to(root).as_posix(): create(path, text) for path, text in texts.items()}
    # A profile that exists may have been edited to use other variables.
    is_new_site = not any((root / "profiles" / f"{profile}.{ending}").exists() for ending in ("yaml", "yml"))
    if is_new_site and _add_to_example(root / ".env.example", (username, password)):
        files[".env.example"] = "updated"
    return files | {".gitignore": keep_out_of_git(root)}


def _add_to_example(path: Path, variables: Sequence[str]) -> bool:
    """Appends the variables that the file does not mention. Returns whether there were any."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    missing = [f"{name}=\n" for name in variables if not re.search(rf"\b{name}\b", text)]
    if missing:
        with path.open("a", encoding="utf-8") as stream:
            stream.writelines(["\n" if text.endswith("\n") else "\n\n", *missing])
    return bool(missing)


def profile_text(name: str, url: str, *, has_account: bool) -> str:
    username, password = account_variables(name)
    literal = url.replace("${", "$${")
    return modeline("profile") + _PROFILE.format(
        url=literal if re.fullmatch(r"[\w:/.?=&%~-]*[\w/]", literal) else json.dumps(literal),
        unused="" if has_account else "# ",
        username=username,
        password=password,
        prefix=username.removesuffix("_USERNAME"),
    )


def flow_text(name: str, profile: str, about: str, steps: Sequence[str]) -> str:
    """Each of `steps` is a line of YAML."""
    lines = "".join(f"  - {step}\n" for step in steps)
    return modeline("flow") + _FLOW.format(about=about, flow=name, profile=profile, steps=lines)


def account_variables(profile: str) -> tuple[str, str]:
    """Names the variables that hold a profile's username and password."""
    prefix = profile.upper().replace("-", "_")
    return f"{prefix}_USERNAME", f"{prefix}_PASSWORD"


def site_name(url: str) -> str:
    """Returns `chat-example` for chat.example.com, and `site` for a bare address."""
    labels = str(urlsplit(origin_of(url)).hostname).removeprefix("www.").split(".")
    name = re.sub(r"[^a-z0-9]+", "-", "-".join(labels[:-1] or labels)).strip("-")
    if ":" in labels[0] or labels[-1].isdigit() or not name:
        return "site"
    return name if name[0].isalpha() else f"site-{name}"


def create(path: Path, text: str) -> str:
    """Writes a file unless it exists. Returns `wrote` or `kept`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        return "kept"
    return "wrote"


def keep_out_of_git(root: Path) -> str:
    """Has git ignore the secrets and the state. Returns `wrote`, `kept` or `updated`, of `.gitignore`."""
    path, patterns = root / ".gitignore", (".env", ".synthmon/")
    if create(path, "".join(f"{pattern}\n" for pattern in patterns)) == "wrote":
        return "wrote"
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    present = {line.strip().strip("/") for line in text.splitlines()}
    missing = [f"{pattern}\n" for pattern in patterns if pattern.strip("/") not in present]
    if not missing:
        return "kept"
    with path.open("a", encoding="utf-8") as stream:
        stream.writelines(["\n" if text and not text.endswith("\n") else "", *missing])
    return "updated"
