"""What a coordinator and its workers agree on: the version, the encryption, Temporal's queues, and the messages.

A job or an outcome is a zip archive of one JSON document and its files. Only the same version of synthmon opens one,
since an option that another version dropped might be the very expectation that fails.

Messages are encrypted before the SDK sees them, because Temporal stores what it carries. A location is asked whether it
is there, because Temporal's own list of pollers keeps dead workers and drops busy ones.
"""

import hashlib
import hmac
import io
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, TypeAdapter
from temporalio.client import Client, TLSConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import GrpcCompression, RPCError

from monitor.config.flow import Flow
from monitor.config.profile import Profile
from monitor.config.project import Check
from monitor.config.settings import BrowserSettings, Temporal
from monitor.domain.options import Stage
from monitor.domain.placeholders import expand
from monitor.domain.result import ControlPicture, Outcome, Outline
from monitor.domain.script import Fingerprint
from monitor.domain.text import excerpt, quoted
from monitor.domain.values import HealChoice
from monitor.domain.verdict import Cause, Finding, PilotChoice, StepFailed
from monitor.engine.step import Step, verb_of
from monitor.runner.job import Job, PortableJob
from monitor.steps import step_class
from monitor.store.evidence import FRAME, HAR, Evidence


def _version() -> str:
    """Joins the version number to a digest of the code, since the number alone does not change with every release."""
    # If two installs of one checkout differ, pip took removed files from its `build` folder. Delete that and reinstall.
    package, digest = Path(__file__).parents[2], hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("[!.]*")):
        if name.endswith((".py", ".js", ".md")):  # modules, page scripts and prompts
            digest.update(name.encode() + hashlib.sha256((package / name).read_bytes()).digest())
    return f"{metadata.version('synthmon')}+{digest.hexdigest()[:12]}"


VERSION = _version()
_HEADER = f"synthmon {VERSION}\n".encode()  # then a salt, and the message under AES-GCM
_ANY_HEADER = re.compile(rb"synthmon ([\w.]{1,20}\+[0-9a-f]{12})\n")
_SALT = 32  # bytes. It gives each message a key of its own, so the nonce can be fixed however many there are
_NONCE = bytes(12)


class Mismatch(Exception):
    """The other side has another key or version. It says which, as the end of a sentence."""

    def finding_at(self, location: str) -> Finding:
        return Finding(Cause.WORKER_MISMATCH, f"The worker at {location} and this machine have {self}.")


class Cipher:
    """Encrypts messages with the key that the coordinator and its workers share."""

    def __init__(self, encryption_key: str) -> None:
        # Slow, in case the key is a phrase that could be guessed.
        self._key = hashlib.scrypt(encryption_key.encode(errors="replace"), salt=b"synthmon", n=2**14, r=8, p=1)

    def encrypt(self, message: bytes, in_reply_to: bytes = b"") -> bytes:
        """A reply opens only for the message that it answers, so an old pass cannot stand in for a new one."""
        salt = os.urandom(_SALT)
        return _HEADER + salt + self._aes(salt).encrypt(_NONCE, message, _context(in_reply_to))

    def decrypt(self, encrypted: bytes, in_reply_to: bytes = b"") -> bytes:
        """Opens a message, or raises Mismatch if it has another key or version."""
        if not encrypted.startswith(_HEADER):
            theirs = header[1].decode() if (header := _ANY_HEADER.match(encrypted)) else "an earlier one"
            fix = "install the same on both, and restart them"
            raise Mismatch(f"different versions of synthmon ({theirs} there, {VERSION} here); {fix}")
        salt, rest = encrypted[len(_HEADER) :][:_SALT], encrypted[len(_HEADER) + _SALT :]
        try:
            return self._aes(salt).decrypt(_NONCE, rest, _context(in_reply_to))
        except InvalidTag:
            raise Mismatch("a different `temporal.encryption_key`; give both the same") from None

    def alias(self, text: str) -> str:
        """Disguises a name that Temporal shows in the clear. The alias differs for another key."""
        return hmac.new(self._key, b"name " + text.encode(errors="replace"), "sha256").hexdigest()[:24]

    def _aes(self, salt: bytes) -> AESGCM:
        return AESGCM(hmac.digest(self._key, b"key " + salt, "sha256"))


def _context(in_reply_to: bytes) -> bytes:
    return _HEADER + in_reply_to[: len(_HEADER) + _SALT]


ATTEMPT, GREET = "synthmon.attempt", "synthmon.greet"
SERVER_ERRORS = (RPCError, RuntimeError, TimeoutError)
HEARTBEAT_EVERY, HEARTBEAT_TIMEOUT = 5, 30  # seconds


class Greeting(BaseModel):
    """A worker's answer when it is asked whether it is there."""

    host: str
    version: str
    slots: int
    busy: int


def greeting_queue(location: str) -> str:
    """Any worker of the location listens here, so one with the wrong key or version can be told from none."""
    return f"synthmon-{location}"


def attempt_queue(location: str, cipher: Cipher) -> str:
    """Only a worker with our key and version listens here, so no other can take an attempt from it."""
    return f"synthmon-{location}-{cipher.alias(f'{location} {VERSION}')[:12]}"


def private_greeting_queue(location: str, cipher: Cipher) -> str:
    """Only workers with our key and version listen here, so a sound one is found among any number of others."""
    return f"{attempt_queue(location, cipher)}-greet"


async def connect(settings: Temporal, *, lazy: bool) -> Client:
    """Connects to Temporal, or raises RuntimeError. A `lazy` client connects with its first request."""
    pems = [text.encode() if text else None for text in (settings.ca, settings.client_cert, settings.client_key)]
    tls = TLSConfig(server_root_ca_cert=pems[0], client_cert=pems[1], client_private_key=pems[2])
    return await Client.connect(
        str(settings.address),
        namespace=settings.namespace,
        api_key=settings.api_key,
        tls=tls if settings.uses_tls else False,
        identity="synthmon",
        lazy=lazy,
        grpc_compression=GrpcCompression.NONE,  # encrypted bytes do not shrink, and trying costs the server a fifth
        runtime=_quiet_runtime(),
    )


def describe_error(settings: Temporal, error: BaseException) -> str:
    """The SDK's own words nest the cause deep inside, and the last is the one to read."""
    text = str(error).replace(settings.api_key or "\0", "***")
    reasons = re.findall(r'(?:message|error): "?([^"{}]+)', text)
    reason = excerpt(reasons[-1] if reasons else text or "no answer")
    return f"Temporal at {settings.address} could not be used ({reason})"


@cache
def _quiet_runtime() -> Runtime:
    """Turns off the SDK's own log, which goes to standard output, where `run --json` prints results."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


MAX_BYTES = 1_900_000  # Temporal takes 2 MB
MAX_UPLOAD_BYTES = 1_000_000  # of a flow's files together
_ENTRY_BYTES = 1000  # more than an archive adds to a file
_DOCUMENT = "message.json"


@cache
def _adapter(verb: str) -> TypeAdapter[Step]:
    return TypeAdapter(step_class(verb))


def _dump_step(step: Step) -> list[Any]:
    return [verb_of(step), _adapter(verb_of(step)).dump_python(step, mode="json", exclude_defaults=True)]


def _load_step(written: Any) -> Step:
    return _adapter(written[0]).validate_python(written[1])


_Step = Annotated[Any, PlainSerializer(_dump_step), PlainValidator(_load_step)]


class _Message(BaseModel):
    model_config = ConfigDict(hide_input_in_errors=True)


class _JobMessage(_Message):
    """A job, without what belongs to the machine that does it."""

    flow: str
    profile: str
    vars: dict[str, str]
    steps: tuple[_Step, ...]
    cleanup: tuple[_Step, ...]
    timeout: float
    step_timeout: float
    timezone: str
    pilot: PilotChoice
    heal: HealChoice
    job: PortableJob  # of a whole `Job`, only this class's fields are written


class _Reply(_Message):
    outcome: Outcome
    control_pictures: list[tuple[Fingerprint, Outline | None]] = []
    left_out: list[str] = []  # evidence for which there was no room


def pack_job(job: Job) -> bytes:
    """Packs a job with its uploads, or raises StepFailed if those cannot be sent."""
    check, flow, uploads = job.check, job.check.flow, dict(_uploads(job))
    sent = _JobMessage.model_construct(
        flow=flow.name,
        profile=check.profile.name,
        vars=check.vars,
        steps=flow.steps,
        cleanup=flow.cleanup,
        timeout=flow.timeout,
        step_timeout=flow.step_timeout,
        timezone=flow.timezone,
        pilot=check.pilot,
        heal=check.heal,
        job=job,
    )
    signs_in_afresh = sent.model_copy(update={"job": replace(job, session=None)})
    for variant in (sent, signs_in_afresh):
        if len(message := _zip(variant, uploads)) <= MAX_BYTES:
            return message
    raise StepFailed(Finding(Cause.TOO_LARGE, "The flow and its files are too large to send to another location."))


def unpack_job(message: bytes, folder: Path, browser: BrowserSettings) -> Job:
    """Reads a job at a worker. Its uploads and its evidence go in `folder`, and what attempts share beside it."""
    document, files = _unzip(message)
    sent = _JobMessage.model_validate_json(document, context=Stage.RESOLVED)
    if not all(map(_stays_inside, files)):
        raise ValueError("an upload would be written outside the attempt's folder")
    for name, content in files.items():
        (folder / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "project" / name).write_bytes(content)
    flow = Flow.model_construct(
        name=sent.flow,
        steps=sent.steps,
        cleanup=sent.cleanup,
        timeout=sent.timeout,
        step_timeout=sent.step_timeout,
        timezone=sent.timezone,
    )
    profile = Profile.model_construct(name=sent.profile)
    check = Check.model_construct(flow=flow, profile=profile, vars=sent.vars, pilot=sent.pilot, heal=sent.heal)
    root, cache = folder / "project", folder.parent / "cache"
    return Job(check=check, browser=browser, root=root, run_dir=folder, cache=cache, **vars(sent.job))


def pack_outcome(outcome: Outcome, evidence: Path | None = None) -> bytes:
    """Packs an outcome with as much of the attempt's `evidence` folder as fits, the failure's own first."""
    reply = _Reply(
        outcome=replace(outcome, control_pictures={}),
        control_pictures=[(control, picture.box) for control, picture in outcome.control_pictures.items()],
    )
    # Only a site's own storage gets so large, and the next attempt can sign in.
    if outcome.session and len(_zip(reply, {})) > MAX_BYTES // 2:
        reply.outcome.session = None
    files = {f"evidence/{path.name}": path.read_bytes() for path in _most_useful_first(outcome, evidence)}
    files |= {f"controls/{number}.png": shot.png for number, shot in enumerate(outcome.control_pictures.values())}
    if len(whole := _zip(reply, files)) <= MAX_BYTES:
        return whole
    room, kept = MAX_BYTES - len(_zip(reply, {})) - _ENTRY_BYTES * len(files), {}
    for name, content in files.items():
        if (size := len(_zip(None, {name: content}))) <= room:
            room, kept[name] = room - size, content
        elif name.startswith("evidence/"):
            reply.left_out.append(name.removeprefix("evidence/"))
    return _zip(reply, kept)


def unpack_outcome(message: bytes, job: Job) -> Outcome:
    """Reads a worker's reply, and puts its evidence where a local attempt's would be."""
    document, files = _unzip(message)
    reply = _Reply.model_validate_json(document)
    evidence = Evidence(job.run_dir, job.attempt)
    for name, content in files.items():
        if name.startswith("evidence/"):
            evidence.add(Path(name).name, content)
    for number, step in enumerate(reply.outcome.steps, start=1):
        if step.screenshot and Path(step.screenshot).name in reply.left_out:
            evidence.trace("screenshot left out", step=number, reason="there was no room in the worker's reply")
            step.screenshot = None
    for name in reply.left_out:
        evidence.trace("file left out", name=name)
    for number, (control, box) in enumerate(reply.control_pictures):
        if png := files.get(f"controls/{number}.png"):
            reply.outcome.control_pictures[control] = ControlPicture(png, box)
    return reply.outcome


def _uploads(job: Job) -> Iterator[tuple[str, bytes]]:
    written, room = job.check.flow.upload_paths, MAX_UPLOAD_BYTES
    for path in sorted({os.path.normpath(expand(path, job.site.vars | job.check.vars)) for path in written}):
        if not _stays_inside(path):
            why = f"The file {quoted(path)} cannot be sent to another location. Put it in the project's folder."
            raise StepFailed(Finding(Cause.BAD_STEP, why))
        with suppress(FileNotFoundError):  # its step says so
            if (room := room - (job.root / path).stat().st_size) < 0:
                why = f"A flow's uploads may have {MAX_UPLOAD_BYTES // 10**6} MB in all, to go to another location."
                raise StepFailed(Finding(Cause.TOO_LARGE, why))
            yield path, (job.root / path).read_bytes()


def _stays_inside(path: str) -> bool:
    return not Path(path).is_absolute() and ".." not in Path(path).parts


def _most_useful_first(outcome: Outcome, evidence: Path | None) -> list[Path]:
    failures = {Path(step.screenshot).name for step in outcome.steps if step.screenshot and step.cause}
    paths = sorted(evidence.iterdir()) if evidence and evidence.is_dir() else []

    def rank(path: Path) -> tuple[bool, ...]:
        return path.name not in failures, bool(FRAME.fullmatch(path.name)), path.suffix == ".png", path.name == HAR

    return sorted(paths, key=rank)


def _zip(message: _Message | None, files: Mapping[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DOCUMENT, message.model_dump_json(exclude_defaults=True) if message else "")
        for name, content in files.items():
            archive.writestr(f"files/{name}", content, zipfile.ZIP_STORED if name.endswith(".png") else None)
    return stream.getvalue()


def _unzip(message: bytes) -> tuple[bytes, dict[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(message)) as archive:
        files = {name.removeprefix("files/"): archive.read(name) for name in archive.namelist() if name != _DOCUMENT}
        return archive.read(_DOCUMENT), files
