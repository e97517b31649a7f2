# No browser is started for these steps.
profile: example
description: A ticket can be made, read and removed through the API
tags: [api]
schedule: every 1m
steps:
  - request:
      url: /api/tickets
      json: {title: "Test {{ run_id }}", seats: 2}
      expect: {status: 201, json: {ticket.state: open}}
      capture: {ticket: ticket.id}
      slow_after: 800ms
  - request:
      url: "/api/tickets/{{ ticket }}"
      expect: {json: {ticket.title: "Test {{ run_id }}"}}
cleanup:
  - request: {url: "/api/tickets/{{ ticket }}", method: DELETE}
