"""`goto`, `press`, `expect` and `judge`: the steps that use no control."""

from collections.abc import Iterator

from monitor.checks import notices, triage
from monitor.checks.expect import near_miss, unmet
from monitor.domain.page import Page
from monitor.domain.steps import Expect, Expectation, Goto, Judge, Press
from monitor.domain.text import excerpt, quoted, seconds
from monitor.domain.traffic import Deed
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.graph.context import Work
from monitor.graph.goals.base import Goal
from monitor.graph.moves import Move
from monitor.pilots import opinions


class _OneMove(Goal):
    def __init__(self, work: Work, move: Move) -> None:
        super().__init__(work)
        self._move = move
        self.deed: Deed | None = None

    def awaiting(self, page: Page) -> bool:
        return self.deed is not None

    def plan(self, page: Page) -> Move | None:
        return self._move

    def did(self, move: Move, deed: Deed) -> None:
        self.deed = deed

    def failure(self, page: Page) -> Finding:
        seen = triage.glimpse(page)
        description = f"After {seconds(self.work.timeout)} the site shows {seen}."
        return (self.deed and self.unanswered(self.deed)) or Finding(Cause.TIMEOUT, description, "a loaded page", seen)


class OpenPage(_OneMove):
    def __init__(self, work: Work, url: str) -> None:
        super().__init__(work, Move("navigate", text=url))

    def passed(self, page: Page) -> bool:
        if not self.deed or not self.answered(self.deed) or not page.url.startswith("http"):
            return False
        documents = [request for request in self.work.requests_since(self.deed) if request.top]
        is_new = page.changes[:1] != self.deed.before.changes[:1] or not documents
        if not is_new or page.blank or triage.bot_check(page):
            return False
        # Triage needs a settled page to tell an error page from an app that is served with a 4xx.
        return self.calm(page, 0.3) if documents and (documents[-1].status or 0) >= 400 else True


class PressKey(_OneMove):
    def passed(self, page: Page) -> bool:
        return self.calm(page, holds=bool(self.deed and self.answered(self.deed)))

    def carried(self, move: Move) -> tuple[str, ...]:
        return tuple(self.attempt.unsent)

    def confirms(self, move: Move, question: str) -> bool:
        return True


class SeeText(Goal):
    def __init__(self, work: Work, expectation: Expectation) -> None:
        super().__init__(work)
        self._expectation, self.wanted = expectation, expectation.text

    def passed(self, page: Page) -> bool:
        met = not self._unmet(page) and all(request.answered for request in self.work.requests())
        if not self._expectation.no_text:
            return met
        loading = bool(page.signs) or any(
            notices.is_progress(block.text) for block in page.blocks if not block.in_control
        )
        return self.calm(page, 3 if loading else 0.6, holds=met and not page.loading)

    def awaiting(self, page: Page) -> bool:
        return True

    def failure(self, page: Page) -> Finding:
        wanted, before = self._unmet(page) or "a settled page", self.attempt.deeds[-1].before
        news = [block.text for block in page.blocks_new_since(before) if not block.in_control]
        seen = quoted(" / ".join(news), 140) if 0 < len(news) <= 3 else triage.glimpse(page)
        if wanted.startswith(("an address", "the title")):
            seen = f"{quoted(page.title, 60)} at {excerpt(page.url, 100)}"
        close = near_miss(self._expectation, page)
        hint = f" The closest is {quoted(close, 80)}." if close and close not in seen else ""
        return Finding(Cause.EXPECTATION_FAILED, f"Expected {wanted}, but the site shows {seen}.{hint}", wanted, seen)

    def _unmet(self, page: Page) -> str | None:
        return unmet(self._expectation, page, self.attempt.vault.reveal)


class AskOpinion(Goal):
    def __init__(self, work: Work, claim: str) -> None:
        super().__init__(work)
        self._claim, self._model = self.attempt.vault.scrub(claim), self.attempt.need_model("`judge`")

    def passed(self, page: Page) -> bool:
        if not self.calm(page, min(0.5, self.work.timeout / 4), holds=not page.blank):
            return False
        holds, why = opinions.judge(self._model, self._claim, page, self.attempt.last_round)
        why = excerpt(self.attempt.vault.scrub(why), 200)
        self.attempt.evidence.trace("judged", holds=holds, reason=why)
        if not holds:
            description = f"The model judged {quoted(self._claim)} to be false: {why}"
            raise StepFailed(Finding(Cause.REPORTED, description, self._claim, why))
        return True

    def awaiting(self, page: Page) -> bool:
        return True

    def failure(self, page: Page) -> Finding:
        seen = triage.glimpse(page)
        return Finding(Cause.EXPECTATION_FAILED, f"There was no settled page to judge, only {seen}.", self._claim, seen)


def goto(step: Goto, work: Work) -> Iterator[Goal]:
    yield OpenPage(work, step.path)


def press(step: Press, work: Work) -> Iterator[Goal]:
    yield PressKey(work, Move("press_key", text=step.key))


def expect(step: Expect, work: Work) -> Iterator[Goal]:
    yield SeeText(work, step.expectation)


def judge(step: Judge, work: Work) -> Iterator[Goal]:
    yield AskOpinion(work, step.claim)
