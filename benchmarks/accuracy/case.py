"""What every part of the benchmark hands to the runner."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Site = Callable[[], dict]  # gives fresh routes, because a route may remember what it was asked


@dataclass(frozen=True)
class Flow:
    name: str  # cases whose flows have the same name meet the same script
    steps: str
    lessons: tuple[Site, ...]  # the working site, once for each run that the script is learned from
    path: str = ""
    messages: int = 0  # how many chat messages the steps ask for
    saves: list[str] | None = None  # what a right pass posts to /save


@dataclass(frozen=True)
class Case:
    kind: str
    number: int
    flow: Flow
    site: Site
    about: str
    fatal: bool
    may_degrade: bool = False  # fatal, but one run cannot be sure of it

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.number}"


def page(script: str, plan: dict) -> str:
    source = (Path(__file__).parent / script).read_text(encoding="utf-8")
    return f"<!doctype html><body><script>const PLAN = {json.dumps(plan)};\n{source}</script>"


def send_json(ask, status: int, body: dict) -> None:
    ask.answer(status, json.dumps(body, ensure_ascii=False), {"Content-Type": "application/json; charset=utf-8"})
