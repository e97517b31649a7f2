"""A real IMAP server on loopback, with one mailbox."""

import grp
import mailbox
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from email.message import EmailMessage
from pathlib import Path

from tests.support.authority import Authority
from tests.support.bench import USERNAME

PROGRAM = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
MAIL_PASSWORD = "mäil-pa55word"
_CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain_port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
ssl_cert = <{certificate}
ssl_key = <{certificate}
mail_location = maildir:{root}/mail
passdb {{
  driver = passwd-file
  args = {root}/users
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={root}
}}
"""


def is_usable():
    """From 2.4 on its settings have other names."""
    return bool(PROGRAM) and subprocess.check_output([PROGRAM, "--version"], text=True).startswith("2.3")


class Dovecot:
    def __enter__(self):
        self.root = Path(tempfile.mkdtemp(dir="/tmp"))  # its sockets need a short path
        self.root.chmod(0o755)
        self._owner = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())  # it refuses root
        self.authority = Authority(self.root)
        self.plain_port, self.tls_port = _free_ports()
        self.box = mailbox.Maildir(self.root / "mail")
        self._hand_over(self.root / "mail", *(self.root / "mail").iterdir())
        names = {"user": self._owner.pw_name, "group": grp.getgrgid(self._owner.pw_gid).gr_name}
        (self.root / "users").write_text(f"{USERNAME}:{{PLAIN}}{MAIL_PASSWORD}\n", encoding="utf-8")
        (self.root / "users").chmod(0o644)
        (self.root / "conf").write_text(_CONFIG.format(**vars(self), **names, certificate=self.authority.issue()))
        self._process = subprocess.Popen([PROGRAM, "-F", "-c", self.root / "conf"])
        while self._process.poll() is None and not _is_open(self.tls_port):
            time.sleep(0.05)
        assert self._process.poll() is None
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self.root, ignore_errors=True)

    def deliver(self, subject, text, html=None, to=USERNAME, sender="Shop <hello@shop.example>"):
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = sender, to, subject
        message.set_content(text, cte="quoted-printable")
        if html:
            message.add_alternative(html, subtype="html")
        self.deliver_bytes(bytes(message))

    def deliver_bytes(self, message, folder=""):
        draft = self.root / "mail" / folder / "tmp" / f"{time.time_ns()}.test"
        draft.write_bytes(message)
        self._hand_over(draft)
        draft.rename(self.root / "mail" / folder / "new" / draft.name)

    def add_folder(self, name):
        """Takes the name as IMAP writes it, and returns the folder's name on disk."""
        self.box.add_folder(name)
        path = self.root / "mail" / f".{name}"
        self._hand_over(path, *path.iterdir())
        return path.name

    def _hand_over(self, *paths):
        for path in paths:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
