"""What a typed step may not do, beyond what `permit` refuses in any flow, since nobody has reviewed it."""

from monitor.authoring.writing.flow_text import Entry
from monitor.authoring.writing.report import Refusal
from monitor.config.project import Check, Project
from monitor.domain.placeholders import expand, names_in, placeholder
from monitor.domain.scrub import SHORT
from monitor.domain.site import Site
from monitor.domain.text import has_text
from monitor.engine.step import texts_of
from monitor.steps.controls import Fill

_SETTINGS = ("profiles", "flows", "synthmon.yaml", "synthmon.yml")


def require_no_leak(entry: Entry, site: Site, check: Check, project: Project) -> None:
    """Keeps a secret out of the flow's file, and a file that may hold one from being sent. Raises Refusal."""
    step, root = entry.written.step, project.root.resolve()
    assert step
    typed = [text for _, text in step.fields] if isinstance(step, Fill) else []
    for name, value in _secrets_of(site):
        # A short one, such as "admin", is also an ordinary word.
        is_telling = len(value) >= SHORT or has_text(entry.text, name) or (value in typed and value != site.username)
        if is_telling and any(value in text for text in (entry.text, *texts_of(step))):
            has_name = name == "password" or name in site.secrets
            fix = f'Write "{placeholder(name)}"' if has_name else "Give it a name under the profile's `secrets`"
            raise Refusal(f"That holds a secret, which would be saved with it. {fix}.")
    for file in step.files:
        written = expand(file, site.vars | check.vars).replace("\0", "")
        path = (root / written).resolve()
        parts = path.relative_to(root).parts if path.is_relative_to(root) else ("..",)
        is_private = any(part.startswith(".") for part in parts) or path.is_relative_to(project.home.resolve())
        if is_private or "".join(parts[:1]).lower() in _SETTINGS or names_in(written):
            fix = "Put it in a folder of the project, such as files/, and write its path out."
            raise Refusal(f"{file} is not sent: it may be hidden, a setting, or outside the project. {fix}")


def _secrets_of(site: Site) -> list[tuple[str, str]]:
    """Returns each secret with its name. Those that a step can name come first."""
    secrets = [
        ("password", site.password),
        *site.secrets.items(),
        ("totp_secret", site.totp_secret),
        ("basic_auth", site.basic_auth[1] if site.basic_auth else None),
        ("proxy", site.proxy.account[1] if site.proxy and site.proxy.account else None),
        ("mailbox", site.mailbox.password if site.mailbox else None),
        *(("header", value) for value in site.referenced),
    ]
    return [(name, value) for name, value in secrets if value]
