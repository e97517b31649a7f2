"""A real SMTP server on loopback."""

import email
import email.policy
import socket
from contextlib import contextmanager

from aiosmtpd.controller import Controller


class Postbox:
    def __init__(self, port):
        self.channel = f"mailto://127.0.0.1:{port}?from=synthmon@example.com&to=oncall@example.com"
        self.mail, self.largest, self.unknown = [], 10_000_000, set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if len(envelope.content) > self.largest:
            return "552 Too large"
        self.mail.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def smtp_server():
    with socket.socket() as probe:  # the controller cannot be given port 0
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    postbox = Postbox(port)
    controller = Controller(postbox, hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=60)
    controller.start()
    try:
        yield postbox
    finally:
        controller.stop()
