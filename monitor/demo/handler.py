"""The demo site's routes."""

import json
import secrets
import time
from contextlib import suppress
from http import HTTPStatus
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from monitor.demo.pages import asset, page
from monitor.demo.replies import reply_to
from monitor.demo.states import Backend

_ASSETS = {"/style.css": "text/css", "/chat.js": "text/javascript", "/logo.svg": "image/svg+xml"}
_PRIVATE_PAGES = {"/": ("chat.html", "New chat"), "/billing": ("billing.html", "Billing")}
_COOKIE = "lumen_session"
_LARGEST_BODY = 64 * 1024
_SECONDS_TO_THINK, _SECONDS_PER_WORD = 0.2, 0.03


class Handler(BaseHTTPRequestHandler):
    def __init__(self, backend: Backend, *connection: Any) -> None:
        self.backend = backend
        super().__init__(*connection)

    def handle(self) -> None:
        with suppress(ConnectionError):  # browsers are closed in mid-reply
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal belongs to the demo."""

    def do_GET(self) -> None:
        path, state = urlsplit(self.path).path, self.backend.state
        if path in _ASSETS:
            self._answer(HTTPStatus.OK, _ASSETS[path], asset(path[1:], state))
        elif path == "/login":
            self._show_login(HTTPStatus.OK)
        elif path not in _PRIVATE_PAGES:
            self.send_error(HTTPStatus.NOT_FOUND)
        elif self._session not in self.backend.sessions:
            self._redirect("/login")
        else:
            name, title = _PRIVATE_PAGES[path]
            self._answer(HTTPStatus.OK, "text/html", page(name, state, title=title, username=self.backend.username))

    def do_POST(self) -> None:
        route = {"/login": self._sign_in, "/logout": self._sign_out, "/api/chat": self._chat}.get(self.path)
        length = self.headers.get("Content-Length", "0")
        if route is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not length.isdecimal() or int(length) > _LARGEST_BODY:
            self.send_error(HTTPStatus.BAD_REQUEST)
        else:
            route(self.rfile.read(int(length)).decode(errors="replace"))

    def _sign_in(self, body: str) -> None:
        form = dict(parse_qsl(body))
        is_known = (form.get("email"), form.get("password")) == (self.backend.username, self.backend.password)
        if not is_known or not self.backend.state.sign_in_works:
            self._show_login(HTTPStatus.UNAUTHORIZED, form.get("email", ""), "Incorrect email or password.")
            return
        session = secrets.token_hex(16)
        self.backend.sessions.add(session)
        self._redirect("/", {"Set-Cookie": f"{_COOKIE}={session}; Path=/; HttpOnly; SameSite=Lax"})

    def _sign_out(self, _body: str) -> None:
        self.backend.sessions.discard(self._session)
        self._redirect("/login")

    def _chat(self, body: str) -> None:
        if self._session not in self.backend.sessions:
            self._refuse(HTTPStatus.UNAUTHORIZED, "not signed in")
        elif not self.backend.state.chat_works:
            self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, "the model service is unavailable")
        elif (message := _message_in(body)) is None:
            self._refuse(HTTPStatus.BAD_REQUEST, 'expected {"message": "text"}')
        else:
            self._start(HTTPStatus.OK, {"Content-Type": "text/plain; charset=utf-8"})
            time.sleep(_SECONDS_TO_THINK)
            for position, word in enumerate((self.backend.state.fixed_reply or reply_to(message)).split()):
                self.wfile.write((f" {word}" if position else word).encode())
                time.sleep(_SECONDS_PER_WORD)

    @property
    def _session(self) -> str:
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get(_COOKIE)
        return cookie.value if cookie else ""

    def _show_login(self, status: HTTPStatus, email: str = "", problem: str = "") -> None:
        state = self.backend.state
        self._answer(status, "text/html", page("login.html", state, title=state.sign_in, email=email, problem=problem))

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._answer(status, "application/json", json.dumps({"error": reason}))

    def _redirect(self, path: str, headers: dict[str, str] | None = None) -> None:
        self._start(HTTPStatus.SEE_OTHER, {"Location": path, "Content-Length": "0", **(headers or {})})

    def _answer(self, status: HTTPStatus, content_type: str, text: str) -> None:
        body = text.encode()
        self._start(status, {"Content-Type": f"{content_type}; charset=utf-8", "Content-Length": str(len(body))})
        self.wfile.write(body)

    def _start(self, status: HTTPStatus, headers: dict[str, str]) -> None:
        self.send_response(status)
        # Without nosniff, Chromium holds back the first kilobyte of a streamed reply.
        for name, value in {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **headers}.items():
            self.send_header(name, value)
        self.end_headers()


def _message_in(body: str) -> str | None:
    with suppress(ValueError):
        match json.loads(body):
            case {"message": str(message)}:
                return message
    return None
