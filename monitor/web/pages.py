"""Holds what the dashboard's pages share: their addresses, their templates, and the way to the project.

The monitored site wrote much of what these pages show, so the browser is told to run only our one script.
"""

import base64
import shlex
from datetime import UTC
from hashlib import sha256
from importlib.resources import files
from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from monitor.store import mutes
from monitor.store.incidents import Episode
from monitor.web.rendering import encoded, environment
from monitor.web.server import INERT, offered_name
from monitor.web.status import CheckStatus
from monitor.web.views import NOT_LOADED, View, Views


def check_url(name: str) -> str:
    """Puts the name in the query, since a `for_each` value can be anything and browsers rewrite `..` in a path."""
    return f"/check?name={quote(name, safe='/', errors='replace')}"


def incident_url(incident: Episode) -> str:
    query = {"check": incident.check, "since": f"{incident.since.astimezone(UTC):%Y%m%dT%H%M%SZ}"}
    return f"/incident?{urlencode(query, safe='/', errors='replace')}"


def file_url(run_id: str, name: str) -> str:
    return f"/runs/{run_id}/files/{quote(name, errors='replace')}"


TEMPLATES = environment()
TEMPLATES.filters |= {"shell": shlex.quote}
TEMPLATES.globals |= {helper.__name__: helper for helper in (check_url, file_url, incident_url)}
TEMPLATES.globals |= {"mute_in_words": mutes.in_words, "NOT_LOADED": NOT_LOADED}
# The policy names the script by its hash, so no other can run: not even a file that this server sends.
_SCRIPT = files("monitor.web").joinpath("templates/live.js").read_text(encoding="utf-8")
_HASH = base64.b64encode(sha256(_SCRIPT.encode()).digest()).decode()
_HEADERS = {"Content-Security-Policy": f"{INERT}; script-src 'sha256-{_HASH}'; connect-src 'self'"}


def page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    """Renders a page. Its `here` is its own address, to which a control on it leads back."""
    query = urlencode([item for item in request.query_params.multi_items() if item[0] != "done"], safe="/")
    common = {
        "here": quote(request.scope["path"]) + (f"?{query}" if query else ""),
        "is_live": request.method != "POST",  # fetching the address of a control again would not give this page
        "script": _SCRIPT,
        "token": request.app.state.token,
        "reader": offered_name(request.headers),
        "done": request.app.state.outcomes.pop(request.query_params.get("done"), None),
    }
    return HTMLResponse(encoded(TEMPLATES.get_template(template).render(common | values)), status, _HEADERS)


def views_of(request: Request) -> Views:
    views: Views = request.app.state.views
    return views


def check_named(view: View, name: str) -> CheckStatus:
    if not (found := next((check for check in view.status.checks if check.check == name), None)):
        raise HTTPException(404, "The project has no check of that name. `synthmon history` still lists past runs.")
    return found
