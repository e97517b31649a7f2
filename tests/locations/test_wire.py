import io
import os
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from monitor.config.project import load_project
from monitor.config.references import resolve_site
from monitor.config.settings import ModelSettings
from monitor.domain.pings import Gap, Ping, PingRecord
from monitor.domain.result import ControlPicture, Outcome, StepResult
from monitor.domain.script import Fingerprint, Scripts, SharedControl, StepScript
from monitor.domain.session import Cookie, Session
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.step import verb_of
from monitor.runner.job import Job
from monitor.runner.remote import wire
from monitor.runner.remote.wire import Cipher, Mismatch
from monitor.steps import STEPS

EVERY_STEP = """
- login: {expect: Hello}
- goto: /a
- chat: {rounds: 1-2, replies: 2, messages: [{say: Hi, expect: [a, b]}]}
- chat: {memory: true, attach: true, history: true, links: true}
- chat: {attach: files/cat.png, messages: [Hi]}
- chat: {api: /v1/chat/completions, headers: {X-Key: k}}
- chat: {api: /ask, body: {q: "{{ message }}", n: 2, s: "2"}, reply: answer.text, first_text_within: 3s}
- click: {text: Go, nth: 2}
- fill: {City: Oslo}
- select: {Size: L}
- tick: Agree
- untick: Remember me
- click: {any: [Start, Begin]}
  optional: true
- expect: {text: Done, at_least: 2}
  poll: 10s
  slow_after: 5s
- press: Enter
- upload: {Photo: files/cat.png}
- download: Invoice
- do: Something
- expect: {matches: 'a+', no_text: b}
- judge: It is so
- hover: Menu
- reload
- back
- capture: {number: 'T-(\\d+)'}
- capture: {id: {url: '/(\\d+)'}}
- compare: {number: '> 1', id: {must_be: ['> 1', '< 9'], like: '1,234.5'}}
- request: {url: /it, method: POST, json: {a: 1}, expect: {status: 201}}
- request: {url: /job, slow_after: 1s}
  poll: 5s
  slow_after: 4s
- certificate: {url: "https://example.com", valid_for: 7d}
- tcp: db.internal:5432
- dns: {name: example.com, type: MX, expect: [10 mail.example.com], server: "192.0.2.53"}
- {dns: {name: example.com}, name: Named}
- {domain: {valid_for: 9d, name: example.com}, name: Named too}
- heartbeat: {every: 1h, grace: 10m}
"""


@pytest.fixture
def job(bench):
    (bench.root / "files").mkdir()
    (bench.root / "files/cat.png").write_bytes(b"a cat")
    bench.profile |= {"proxy": "http://me:pw@127.0.0.1:3128", "device": "phone", "headers": {"X-Gate": "open"}}
    bench.write(EVERY_STEP)
    project = load_project(bench.root)
    [check] = project.checks()
    return Job(
        check=check,
        site=resolve_site(check.profile, bench.root),
        browser=project.settings.browser,
        model=ModelSettings.model_construct(api_key="with ${ in it", timeout=7.0),
        token_allowance=5,
        scripts=Scripts(
            approved={"k": StepScript(step="login", key="k")},
            shared={
                "k": (SharedControl(job="click", role="link", name="Go", under=[{"role": "tab", "name": "More"}]),)
            },
        ),
        session=Session(signed_in_at=1, cookies=[Cookie(name="in", value="yes", domain="x")]),
        root=bench.root,
        run_dir=bench.root / "run",
        run_id="run",
        attempt=2,
        location="north",
        pings=PingRecord(now=9, awaited_since=1, last=Ping(2, "", by_address=True), gaps=(Gap(3, 4),)),
    )


def test_a_job_with_every_kind_of_step_arrives_whole(job, tmp_path):
    assert {verb_of(step) for step in job.check.flow.steps} == STEPS.keys()
    arrived = wire.unpack_job(wire.pack_job(job), tmp_path / "worker", job.browser)
    assert arrived.check.flow.steps == job.check.flow.steps and arrived.check.name == job.check.name
    assert replace(arrived, check=job.check, root=job.root, run_dir=job.run_dir, cache=None) == job
    assert (arrived.root / "files/cat.png").read_bytes() == b"a cat"


def test_a_worker_writes_no_upload_outside_the_attempt_s_folder(job, tmp_path):
    with zipfile.ZipFile(message := io.BytesIO(wire.pack_job(job)), "a") as archive:
        archive.writestr("files/../../outside", "x")
    with pytest.raises(ValueError, match="outside"):
        wire.unpack_job(message.getvalue(), tmp_path / "worker", job.browser)
    assert not (tmp_path / "outside").exists()


def test_an_upload_that_is_too_large_is_refused_with_the_limit(job):
    (job.root / "files/cat.png").write_bytes(bytes(wire.MAX_UPLOAD_BYTES + 1))
    with pytest.raises(StepFailed, match="1 MB"):
        wire.pack_job(job)


def test_evidence_is_cut_to_fit_and_the_failure_s_own_is_kept(job, tmp_path):
    (there := tmp_path / "there").mkdir()
    names = [f"0{number}-step.png" for number in range(1, 6)]
    for name in names:
        (there / name).write_bytes(os.urandom(700_000))
    (there / "page.html.txt").write_text("<p>Many words. " * 500_000)
    steps = [StepResult(name="step", verdict="healthy", screenshot=f"attempt-2/{name}") for name in names]
    steps[-1].cause, control = Cause.NO_REPLY, Fingerprint(role="button")
    outcome = Outcome(
        steps, Finding(Cause.NO_REPLY, "None."), control_pictures={control: ControlPicture(b"png", (1, 2, 3, 4))}
    )
    message = wire.pack_outcome(outcome, there)
    back = wire.unpack_outcome(message, job)
    assert len(message) <= wire.MAX_BYTES and (back.finding, back.control_pictures) == (
        outcome.finding,
        outcome.control_pictures,
    )
    assert [bool(step.screenshot) for step in back.steps] == [True, False, False, False, True]
    for name in (names[0], names[-1], "page.html.txt"):
        assert (job.run_dir / "attempt-2" / name).read_bytes() == (there / name).read_bytes()
    assert "no room" in (job.run_dir / "attempt-2/trace.jsonl").read_text()


def test_a_message_opens_only_with_its_key_and_a_reply_only_for_its_question():
    ours, theirs = Cipher("one key"), Cipher("another key")
    question, later = ours.encrypt(b"well?"), ours.encrypt(b"well?")
    reply = ours.encrypt(b"healthy", question)
    assert (ours.decrypt(question), ours.decrypt(reply, question)) == (b"well?", b"healthy") and question != later
    for wrong in (
        lambda: theirs.decrypt(question),
        lambda: ours.decrypt(reply, later),
        lambda: ours.decrypt(question[:-1]),
    ):
        with pytest.raises(Mismatch, match="encryption_key"):
            wrong()


@pytest.mark.parametrize(("header", "named"), [("0.1.0+0123456789ab", "0.1.0+0123456789ab"), ("1", "an earlier one")])
def test_a_message_from_another_version_is_refused_with_both_versions(monkeypatch, header, named):
    cipher = Cipher("one key")
    with monkeypatch.context() as theirs:
        theirs.setattr(wire, "_HEADER", f"synthmon {header}\n".encode())
        message = cipher.encrypt(b"well?")
    with pytest.raises(Mismatch, match=re.escape(f"({named} there, {wire.VERSION} here)")):
        cipher.decrypt(message)


def test_the_version_follows_the_code_wherever_it_is_installed(tmp_path, monkeypatch):
    package = Path(wire.__file__).parents[2]
    copy = shutil.copytree(package, tmp_path / "monitor", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(wire, "__file__", str(copy / Path(wire.__file__).relative_to(package)))
    (copy / ".#job.py").write_text("an editor's file")
    versions = [wire._version()]
    for pattern in ("*.py", "*.js", "*.md"):
        with next(copy.rglob(f"[!.]{pattern}")).open("a") as file:
            file.write("\n")
        versions.append(wire._version())
    assert versions[0] == wire.VERSION and len(set(versions)) == 4
