"""A draft is an open browser, and the steps that have passed in it so far."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from monitor import api
from monitor.authoring.writing import report, syntax
from monitor.authoring.writing.draft_file import DraftFile, load_for
from monitor.authoring.writing.flow_text import Entry, typed_entry, without_place
from monitor.authoring.writing.in_worker import Tried, View
from monitor.authoring.writing.leaks import require_no_leak
from monitor.authoring.writing.report import Line, Refusal
from monitor.authoring.writing.session import OpenSession
from monitor.config import linking
from monitor.config.errors import ConfigError, Problem
from monitor.config.step_parser import WrittenStep
from monitor.domain.text import listed, plural, seconds
from monitor.domain.values import name_of
from monitor.domain.verdict import Cause, StepFailed, Verdict
from monitor.engine.step import Step
from monitor.runner.job import Stopped
from monitor.steps.expect import OPEN_THE_SITE, Expect
from monitor.steps.navigation import Back


class WouldRepeat(Refusal):
    """Each face adds its own way to go ahead."""


@dataclass(frozen=True)
class Kept:
    entry: Entry
    tried: list[Tried]  # several for a `use`
    replaced: Entry | None = None  # the flow's step that had failed here

    @property
    def wrote(self) -> bool:
        return any(tried.wrote for tried in self.tried)


class Draft:
    """Its methods tell `say` what happens, as it happens. They raise Refusal and ConfigError for what was not done."""

    def __init__(
        self, root: Path, profile: str, flow: str | None, say: Callable[[Line], None], *, headed: bool = False
    ) -> None:
        self._say, self.profile = say, name_of(profile)
        project = load_for(root, self.profile)
        has_display = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if headed and not has_display and not project.settings.browser.remote_url:
            raise ConfigError([Problem("--headed needs a display, and there is none here; take screenshots instead")])
        browser = project.settings.browser.model_copy(update={"headless": False} if headed else {})
        self._project = project.model_copy(
            update={"settings": project.settings.model_copy(update={"browser": browser})}
        )
        self.file = DraftFile(project, self.profile, flow)
        self.kept: list[Kept] = []
        self.ahead = list(self.file.entries)  # the flow's steps that have not been taken
        self.offers: list[str] = []
        self.failure: Verdict | None = None  # of the last step that did not pass
        self.is_stuck = False  # the first step ahead has failed
        self._cleanup_from: int | None = None  # in `kept`
        self._strayed = False  # the browser has done something that no kept step does
        self._has_page = False
        self._stop = threading.Event()
        self._session: OpenSession | None = None
        assert self.file.start.flow
        self._cleanup = self._inlined(self.file.start.cleanup)
        flow_steps = {"steps": tuple(self._steps_ahead()), "cleanup": tuple(api.steps_of(self._cleanup))}
        linked = self.file.start.flow.model_copy(update=flow_steps)
        self._check = project.check_of(linked, project.profiles[self.profile], linked.combinations()[0])

    def open(self) -> None:
        """Starts the browser, and takes the flow's steps up to the first that fails."""
        self._start()
        if self._check.vars:
            self._note(f"This is {self._check.name}, the first of the flow's checks.")
        if self.ahead:
            self.go_on()
        elif self._check.profile.url:
            self._open_the_site()

    def close(self) -> None:
        """Takes the flow's cleanup, and ends the browser."""
        session, self._session = self._session, None
        for result in session.close() if session else ():
            self._tell(report.of_result(result.model_copy(update={"name": f"cleanup: {result.name}"})))

    def interrupt(self) -> None:
        """Ends the step in progress. Safe from any thread, and from a signal's handler."""
        self._stop.set()
        if session := self._session:
            session.interrupt()

    @property
    def text(self) -> str:
        entries = [kept.entry for kept in self.kept]
        end = len(entries) if self._cleanup_from is None else self._cleanup_from
        return self.file.text.with_steps(entries[:end] + self.ahead, entries[end:])

    def take(self, text: str) -> bool:
        """Takes a step, and keeps it if it passes. A bare `expect` takes the first offer."""
        self._stop.clear()
        if text.lower() == "cleanup:":
            return self._begin_cleanup()
        if text.lower() == "expect":
            if not self.offers:
                raise Refusal(
                    "There is no suggestion to take. Name a text, as in `expect: Order placed`; `text` lists them."
                )
            text = self.offers[0]
        with self._with_an_example(text):
            entry = typed_entry(text)
        with self._browser() as session:
            require_no_leak(entry, session.site, self._check, self._project)
        if not (tried := self._try(entry, is_new=True)):
            return False
        replaced = self.ahead.pop(0) if self.is_stuck and self.ahead[0].verb == entry.verb else None
        self.kept.append(Kept(entry, tried, replaced))
        self.offers = [offer for offer in self.offers if offer != entry.text]
        if replaced:
            self.is_stuck = False
            self._note(f"It takes the place of `{replaced.label}`. `undo` brings that back.")
            self._tell_what_is_ahead()
        self.file.keep_copy(self.text)
        return True

    def go_on(self) -> bool:
        """Takes the flow's remaining steps, up to the first that fails."""
        self._stop.clear()
        if not self.ahead:
            raise Refusal("The flow has no steps left to take.")
        while self.ahead:
            self.is_stuck, entry = True, self.ahead[0]
            try:
                tried = self._try(entry, is_new=False)
            except ConfigError as error:
                self.failure, tried = Verdict.INCONCLUSIVE, None
                self._tell(Line("failed", f"✗ {problem}") for problem in error.problems)
            if not tried:
                self._note(f"The flow stops at `{entry.label}`. The next `{entry.verb}` that passes takes its place.")
                self._note("Any other step goes in before it. `continue` tries it again, and `drop` removes it.")
                return False
            self.kept.append(Kept(self.ahead.pop(0), tried))
        self.is_stuck = False
        self._note("The flow's steps have all passed. A step that is taken now goes at its end.")
        return True

    def drop(self) -> None:
        """Removes the flow's next step, without taking it."""
        if not self.ahead:
            raise Refusal("The flow has no steps left to drop. `undo` removes the last step that was taken.")
        self.is_stuck = False
        self._note(f"Removed `{self.ahead.pop(0).label}`.")
        self._tell_what_is_ahead()
        self.file.keep_copy(self.text)

    def undo(self) -> None:
        """Removes the last step. The browser goes back only if all that the step did was to open another address."""
        self._stop.clear()
        if self._cleanup_from == len(self.kept):
            self._cleanup_from = None
            return self._note("Removed `cleanup:`.")
        if not self.kept:
            raise Refusal("There is no step to undo.")
        kept, self.offers = self.kept.pop(), []
        self._note(f"Removed `{kept.entry.label}`.")
        if kept.replaced:
            self.ahead, self.is_stuck = [kept.replaced, *self.ahead], True
            self._note(f"`{kept.replaced.label}` is the flow's next step again.")
        self.file.keep_copy(self.text)
        acts = [tried for tried in kept.tried if tried.acted]
        if not acts:
            return self._note("It had done nothing to the page.")
        if len(acts) == 1 and acts[0].can_go_back and self.view(settled=False).url == acts[0].url:
            back = self._attempt([Back(name="back")], is_new=False)
            if back.steps[0].got_through and back.url == acts[0].came_from:
                self._note("The browser went back. What had been typed or opened on that page may be gone.")
                return self._say(report.place(back.title, back.url))
            self._say(report.place(back.title, back.url))
        self._strayed = True
        sent = "What it sent to the site is not taken back, and the" if kept.wrote else "The"
        return self._note(f"{sent} page is not as it was before. `restart` takes the kept steps in a new browser.")

    def restart(self, *, may_repeat_changes: bool) -> bool:
        """Takes the kept steps again in a new browser, but none that changed data unless that is asked for."""
        if not may_repeat_changes and (writing := [f"`{kept.entry.label}`" for kept in self.kept if kept.wrote]):
            raise WouldRepeat(f"{listed(writing)} sent data to the site, and would send it again.")
        self._stop.clear()
        self.close()
        self._start()
        self._strayed, self.offers = False, []
        for number, kept in enumerate(self.kept):
            if not (tried := self._try(kept.entry, is_new=False)):
                self._stop_at(number)
                return False
            self.kept[number] = Kept(kept.entry, tried, kept.replaced)
        if not self._has_page:
            self._open_the_site()
        return True

    def view(self, *, settled: bool = True) -> View:
        with self._page() as session:
            return session.view(settled=settled)

    def screenshot(self) -> Path:
        with self._page() as session:
            return session.screenshot()

    def save(self, name: str | None, *, replace: bool = False) -> None:
        if not self.kept[: self._cleanup_from] and not self.ahead:
            raise Refusal("No step has passed yet, so there is nothing to save.")
        path, count = self.file.save(name, self.text, replace=replace), len(self.kept) + len(self.ahead)
        self._say(
            Line("passed", f"Saved {path.relative_to(self._project.root)}, with {count} {plural('step', count)}.")
        )
        if self.is_stuck:
            self._note(f"It still has `{self.ahead[0].label}`, which did not pass.")
        elif self.ahead:
            self._note(f"Its last {len(self.ahead)} {plural('step', len(self.ahead))} have not been taken here.")
        elif (last := self.kept[: self._cleanup_from][-1]).tried[-1].steps[0].to_prove and last.tried[-1].acted:
            self._note(f"Nothing checks that `{last.entry.label}` worked. Add an `expect`, and save again.")
        if self._strayed:
            self._note("The browser also did things that the flow does not, so run it to be sure that it passes.")
        if self.profile not in self._check.flow.profile:
            self._note(f"Its `profile` is as it was, and does not list {self.profile}.")
        if not self._check.flow.schedule:
            self._note("It runs only by hand until you give it a `schedule`.")

    def outline(self) -> list[str]:
        """Returns a line for each step, as `save` arranges them."""
        labels = [f"- {kept.entry.label}" for kept in self.kept]
        steps = labels[: self._cleanup_from]
        cleanup = labels[len(steps) :]
        return [*steps, *(f"- {entry.label}" for entry in self.ahead), *(["cleanup:", *cleanup] if cleanup else [])]

    def _start(self) -> None:
        try:
            self._session = OpenSession(self._project, self._check, self._cleanup).__enter__()
        except api.StepFailed as failed:
            raise Refusal(str(failed.result.description)) from None
        self._has_page = False

    def _open_the_site(self) -> None:
        tried = self._attempt([OPEN_THE_SITE], is_new=False)
        if tried.steps[0].failed:
            self._strayed = True
            self._tell(report.of_result(tried.steps[0]))
            self._note("`restart` tries again.")
        else:
            self._say(report.place(tried.title, tried.url))

    @contextmanager
    def _page(self) -> Iterator[OpenSession]:
        if not self._has_page and self._check.profile.url:
            self._open_the_site()
        with self._browser() as session:
            yield session

    @contextmanager
    def _browser(self) -> Iterator[OpenSession]:
        if not self._session:
            raise Refusal("The browser is not open. `restart` opens a new one.")
        try:
            yield self._session
        except StepFailed as failed:
            has_gone = failed.finding.cause == Cause.BROWSER_FAILED
            raise Refusal(failed.finding.description + (" `restart` opens a new one." if has_gone else "")) from None
        except Stopped:
            raise Refusal("Interrupted while waiting for the account.") from None

    def _attempt(self, steps: list[Step], *, is_new: bool) -> Tried:
        with self._browser() as session:
            tried = session.attempt(steps, self._stop, is_new=is_new)
        self._has_page |= steps[0].needs_browser
        return tried

    def _try(self, entry: Entry, *, is_new: bool) -> list[Tried] | None:
        """Takes an entry's step, or the steps of a `use`. Returns None if one does not pass."""
        written = self._inlined([entry.written])
        self._require_fit(written)
        steps, done = api.steps_of(written), list[Tried]()
        # A step is judged with an eye to the next, and a secret is masked before the step that captures it.
        later = self._steps_ahead(after=entry)
        while steps:
            if self._stop.is_set():
                self.failure, self._strayed = Verdict.INCONCLUSIVE, self._strayed or bool(done)
                self._say(Line("failed", f"✗ {steps[0].name}  interrupted"))
                return None
            tried = self._attempt(steps + later, is_new=is_new and entry.verb != "use")
            done.append(tried)
            self.offers = tried.offers if tried.acted else self.offers
            if not tried.steps[0].got_through:
                self._tell_failure(steps[0], done, is_new=is_new)
                return None
            self._tell(report.of_result(tried.steps[0]))
            if is_new:
                self._tell(report.of_news(tried))
            if is_new and isinstance(steps[0], Expect) and tried.steps[0].to_prove:
                self._note(tried.steps[0].to_prove)
            steps = steps[1 + tried.skips :]
        return done

    def _tell_failure(self, step: Step, done: list[Tried], *, is_new: bool) -> None:
        result, wait = done[-1].steps[0], self._check.flow.step_timeout
        self.failure = result.verdict
        if self._stop.is_set():
            self._say(Line("failed", f"✗ {result.name}  interrupted"))
        else:
            self._tell([*report.of_result(result), *report.of_news(done[-1])])
        is_missing = result.cause in (Cause.CONTROL_MISSING, Cause.EXPECTATION_FAILED) and step.node == "task"
        if is_new and is_missing and not (step.timeout or step.poll) and result.duration_ms < wait * 1000:
            self._note(
                f"Not kept. If the page was only slow, take the step again: a run waits for up to {seconds(wait)}."
            )
        elif is_new:
            self._note("Not kept.")
        if any(tried.acted for tried in done):
            self._strayed = True
            sent = ", and sent data to the site" if any(tried.wrote for tried in done) else ""
            self._note(f"It had already acted on the page{sent}.")
        if result.cause == Cause.BROWSER_FAILED:
            self._note("`restart` opens a new browser.")

    def _stop_at(self, number: int) -> None:
        """Puts the kept steps from this one on back among those that are ahead."""
        if self._cleanup_from is not None:
            self._strayed = True
            return self._note("The steps are all still kept, but the browser has got no further.")
        self.kept, self.ahead = self.kept[:number], [*(kept.entry for kept in self.kept[number:]), *self.ahead]
        self.is_stuck = True
        return self._note(f"The next `{self.ahead[0].verb}` that passes takes its place. `continue` tries it again.")

    def _begin_cleanup(self) -> bool:
        if ("cleanup",) in self.file.start.source.lines:
            raise Refusal("This flow has a `cleanup` already, which is taken at the end. Edit it in the file.")
        if self.ahead or not self.kept:
            raise Refusal("The cleanup comes after all of the flow's steps. Take those first.")
        self._cleanup_from = len(self.kept) if self._cleanup_from is None else self._cleanup_from
        self._note("Steps now go into the cleanup. A run may begin that on any page, so start with a `goto`.")
        return True

    def _tell_what_is_ahead(self) -> None:
        if count := len(self.ahead):
            self._note(
                f"`continue` takes the flow's {count} other {plural('step', count)}, from `{self.ahead[0].label}`."
            )

    def _inlined(self, written: Iterable[WrittenStep]) -> list[WrittenStep]:
        try:
            return api.inlined(tuple(written), self._project, self.file.name or "")
        except ConfigError as error:
            raise ConfigError(map(without_place, error.problems)) from None

    def _steps_ahead(self, after: Entry | None = None) -> list[Step]:
        """Returns the flow's remaining steps, as far as they are sound."""
        steps: list[Step] = []
        for entry in self.ahead[1 if self.ahead and self.ahead[0] is after else 0 :]:
            try:
                steps += api.steps_of(self._inlined([entry.written]))
            except ConfigError:
                break
        return steps

    def _require_fit(self, written: list[WrittenStep]) -> None:
        earlier = self._inlined(kept.entry.written for kept in self.kept)
        capturing = [entry for entry in earlier if entry.step and entry.step.sets]
        check, source = self._check, self.file.start.source
        if problems := list(
            linking.misfits(source, check.flow, capturing + written, check.profile, self._project.root)
        ):
            raise ConfigError(map(without_place, problems))

    @contextmanager
    def _with_an_example(self, text: str) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            examples = syntax.examples_of(text.replace(":", " ").partition(" ")[0].lower())
            raise Refusal("\n".join([str(error), *(f"For example, {line}" for line in examples[-1:])])) from None

    def _tell(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self._say(line)

    def _note(self, text: str) -> None:
        self._say(Line("note", text))
