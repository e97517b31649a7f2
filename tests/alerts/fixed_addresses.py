"""Stands in for the services whose address cannot be set, so that nothing leaves the process."""

import io
import json

import httpx2 as httpx
import requests


def intercept(monkeypatch, answer):
    """`answer` gives the status and the text or JSON for each request, whether Apprise sends it or we do."""

    def send(session, request, **_):
        response = requests.Response()
        response.status_code, body = answer(request)
        response.raw = io.BytesIO((body if isinstance(body, str) else json.dumps(body)).encode())
        return response

    def handle_request(transport, request):
        same = requests.Request(request.method, str(request.url), dict(request.headers), data=request.content)
        response = send(None, same.prepare())
        return httpx.Response(response.status_code, content=response.content)

    monkeypatch.setattr(requests.Session, "send", send)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle_request)
