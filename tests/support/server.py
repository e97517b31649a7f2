"""A loopback web server whose routes each test sets, and which remembers what reached it."""

import base64
import contextlib
import hashlib
import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Hit:
    method: str
    path: str
    body: str
    headers: Message
    data: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        self.data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.body = self.data.decode(errors="replace")
        self.server.hits.append(Hit(self.command, self.path, self.body, self.headers, self.data))
        route = self.server.routes.get(self.path.partition("?")[0], 200 if self.command == "POST" else 404)
        if callable(route):
            route(self)
        elif isinstance(route, int):
            self.answer(route, f"<h1>{route}</h1>")
        else:
            self.answer(200, route)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def answer(self, status, body="", headers=None):
        data = body.encode()
        self.send_response(status)
        usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(data), "Cache-Control": "no-store"}
        for name, value in (usual | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def answer_json(self, status, value, headers=None):
        self.answer(status, json.dumps(value), {"Content-Type": "application/json"} | (headers or {}))

    def start_stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, text):
        """An empty one ends the stream."""
        self.wfile.write(f"{len(text.encode()):x}\r\n{text}\r\n".encode())

    def accept_socket(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        self.close_connection = True

    def receive(self):
        """A text frame of under 126 bytes, or None once the socket has closed."""
        head = self.rfile.read(6)
        if head[:1] != b"\x81":
            return None
        return bytes(byte ^ head[2 + n % 4] for n, byte in enumerate(self.rfile.read(head[1] & 127))).decode()

    def frame(self, text):
        self.wfile.write(bytes([0x81, len(text.encode())]) + text.encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, host="127.0.0.1", tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.routes, self.hits = {}, []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *details):
        self.stop()

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def posted(self, path):
        return [hit.body for hit in self.hits if hit.method == "POST" and hit.path == path]
