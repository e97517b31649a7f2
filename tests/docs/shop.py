"""The API that the manual's examples suppose."""

import json


def add_tickets(site):
    made = {"id": 7, "state": "open"}

    def tickets(request):
        made.update(json.loads(request.body or "{}"))
        request.answer_json(201 if request.body else 200, {"ticket": made, "tickets": [made]})

    site.routes |= dict.fromkeys(("/tickets", "/tickets/7", "/api/tickets", "/api/tickets/7"), tickets)
