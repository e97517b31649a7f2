"""A run's place in a distributed trace, in the terms of W3C Trace Context."""

import hashlib
import secrets


def new_trace_id() -> str:
    return secrets.token_hex(16)


def span_id(trace_id: str, *place: str | int) -> str:
    """Of the run, or of a step's place in it. It is derived, so the worker and the exporter need not share it."""
    return hashlib.sha256(repr((trace_id, *place)).encode()).hexdigest()[:16]


def traceparent(trace_id: str, location: str, attempt: int, step: int) -> str:
    return f"00-{trace_id}-{span_id(trace_id, location, attempt, step)}-01"  # 01 asks the site to keep the trace
