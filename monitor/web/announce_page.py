"""Serves the dashboard's page for speaking on the status page, and its controls."""

from starlette.requests import Request
from starlette.responses import Response

from monitor.store import public_record
from monitor.web.announced_times import period_of
from monitor.web.announcements import LONGEST_TEXT, Announcer, how_it_is_published
from monitor.web.controls import Control, Form
from monitor.web.pages import page, views_of
from monitor.web.public_status import public_status
from monitor.web.views import View

_SERVICE = "service-"  # then its id, as the name of a tick box


def announce_page(request: Request) -> Response:
    with views_of(request).open() as view:
        record, settings = public_record.read(view.history.db), view.live.settings.status_page
    looked_at = min((service.looked_at for service in record.on_page), default=0)
    return page(
        request,
        "announce.html",
        public=public_status(record, "", settings.stale_after, view.now),
        boxes={_SERVICE + service.id: service.name for service in record.on_page},
        is_set_up=bool(settings.services),
        age=view.now.timestamp() - looked_at,
        longest=LONGEST_TEXT,
    )


def _announce(view: View, form: Form) -> str:
    announcer, text = Announcer(view.history.db, view.now), form.get("text", "")
    actions = {"update": announcer.update, "withdraw": announcer.withdraw, "cancel": announcer.cancel}
    if action := actions.get(form.get("act", "")):
        done = action(form.get("about", ""), text)
    elif form.get("act") == "maintenance":
        if not (services := [name.removeprefix(_SERVICE) for name in form if name.startswith(_SERVICE)]):
            raise ValueError("no service is ticked")
        period = period_of(form.get("start", ""), form.get("end", ""), form.get("zone", ""), view.now)
        done = announcer.plan(services, *period, text)
    else:
        raise ValueError(f"an announcement is one of: maintenance, {', '.join(actions)}")
    return f"{done} {how_it_is_published(view.live.settings.status_page, view.home, view.now)}"


CONTROLS: dict[str, Control] = {"announce": _announce}
