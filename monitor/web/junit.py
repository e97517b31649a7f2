"""Writes results as JUnit XML, with a suite for each check and a case for each step."""

import re
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from monitor.domain.result import Result, StepResult
from monitor.domain.verdict import Verdict

# A failure is the site's. An error is a check that could not be made.
_TAGS = {Verdict.UNHEALTHY: "failure", Verdict.BLOCKED: "error", Verdict.INCONCLUSIVE: "error"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_of(results: Sequence[Result], mistakes: Sequence[str] = (), *, degraded_fails: bool = False) -> bytes:
    """`mistakes` are those of the flows that were asked for, and could not run."""
    tags = _TAGS | ({Verdict.DEGRADED: "failure"} if degraded_fails else {})
    root = Element("testsuites", name="synthmon", time=_seconds(sum(result.duration_ms for result in results)))
    root.extend(_suite(result, tags) for result in sorted(results, key=lambda result: result.check))
    root.extend([_suite_of_mistakes(mistakes)] if mistakes else [])
    ElementTree.indent(_counted(root))
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_XML.sub(" ", text)}\n'.encode()


def _suite_of_mistakes(mistakes: Sequence[str]) -> Element:
    suite = Element("testsuite", name="files")
    for mistake in mistakes:
        case = ElementTree.SubElement(suite, "testcase", classname="files", name=mistake.partition(": ")[0])
        ElementTree.SubElement(case, "error", type="mistake", message=mistake)
    return _counted(suite)


def _suite(result: Result, tags: Mapping[Verdict, str]) -> Element:
    started = f"{result.started_at:%Y-%m-%dT%H:%M:%S}"
    suite = Element("testsuite", name=result.check, time=_seconds(result.duration_ms), timestamp=started)
    steps = list(result.steps)
    if result.verdict in tags and not any(step.verdict == result.verdict for step in steps):
        # Such as a missing secret. Skipped steps alone would let a deploy through.
        description = result.health_description
        steps.append(StepResult(name="run", verdict=result.verdict, cause=result.cause, description=description))
    suite.extend(_case(result, number, step, tags) for number, step in enumerate(steps, start=1))
    evidence = f"\nEvidence: {result.evidence_dir}" if result.evidence_dir else ""
    ElementTree.SubElement(suite, "system-out").text = result.health_description + evidence
    return _counted(suite)


def _case(result: Result, number: int, step: StepResult, tags: Mapping[Verdict, str]) -> Element:
    case = Element("testcase", classname=result.check, name=f"{number}. {step.name}", time=_seconds(step.duration_ms))
    if step.verdict == Verdict.SKIPPED:
        ElementTree.SubElement(case, "skipped")
    elif tag := tags.get(step.verdict):
        message = step.description or result.health_description
        facts = {"Expected": step.expected, "Seen": step.seen, "Evidence": result.evidence_dir}
        problem = ElementTree.SubElement(case, tag, type=str(step.cause), message=message)
        problem.text = "\n".join([message, *(f"{label}: {fact}" for label, fact in facts.items() if fact)])
    return case


def _counted(element: Element) -> Element:
    for name, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        element.set(name, str(len(element.findall(f".//{tag}"))))
    return element


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"
