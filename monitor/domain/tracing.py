"""A run's place in a distributed trace, in the terms of W3C Trace Context."""

import hashlib
import secrets


def new_trace_id() -> str:
    return secrets.token_hex(16)


def span_id(trace_id: str, attempt: int = 0, step: int = 0) -> str:
    """Of a step, an attempt or the run. It is derived, so that the worker and the exporter agree without a word."""
    return hashlib.sha256(f"{trace_id} {attempt} {step}".encode()).hexdigest()[:16]


def traceparent(trace_id: str, attempt: int, step: int) -> str:
    return f"00-{trace_id}-{span_id(trace_id, attempt, step)}-01"  # 01 asks the site to keep the trace
