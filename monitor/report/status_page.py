"""The public status page, as static files."""

import base64
from hashlib import sha256

from monitor.report.rendering import POLICY, encoded, environment
from monitor.report.services import PublicStatus

CONTENT_TYPES = {"html": "text/html; charset=utf-8", "json": "application/json", "svg": "image/svg+xml"}
# A file cannot know that it has stopped being replaced, so the reader's clock decides.
_SCRIPT = (
    "const page = document.body, look = () => page.classList.toggle('stale', "
    "Date.now() > Date.parse(document.getElementById('stale').dataset.at)); look(); setInterval(look, 10000);"
)


def files_of(status: PublicStatus) -> dict[str, bytes]:
    """By path. The page comes last, so that what it links to is there first."""
    templates = environment()
    digest = base64.b64encode(sha256(_SCRIPT.encode()).digest()).decode()
    policy = POLICY.format(images="'self' data:", forms="'none'") + f"; script-src 'sha256-{digest}'"
    badge = templates.get_template("badge.svg")
    texts = {service.badge: badge.render(service=service, status=status) for service in status.services}
    texts["status.json"] = status.model_dump_json(indent=1)
    texts["index.html"] = templates.get_template("status.html").render(status=status, policy=policy, script=_SCRIPT)
    return {path: encoded(text) for path, text in texts.items()}
