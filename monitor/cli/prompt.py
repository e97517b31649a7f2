"""Gets the lines of `try`: from a prompt that completes the page's names, or from a pipe."""

import codecs
import io
import os
import re
import select
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from monitor.authoring.writing import syntax
from monitor.authoring.writing.draft import Draft
from monitor.authoring.writing.flow_text import is_unfinished
from monitor.authoring.writing.in_worker import View
from monitor.authoring.writing.report import WITH_LABELS, Refusal, as_yaml, target_of
from monitor.cli.common import printable
from monitor.config.step_parser import VERBS
from monitor.domain.text import tidy

_BARE = ("login", "chat", "reload", "back")
_CONTROLS_OF = {"untick": "tick", "hover": "click", "download": "click"}  # verbs that use another's controls
_LONGEST_TEXT = 80
_PAUSE = 0.2  # seconds without input, after which a pipe's last step is taken to be whole
_QUOTED = r"\"[^\"]*\"|'[^']*'"


def piped(stream: TextIO) -> Iterator[str]:
    """Yields all the lines that have come, whenever the writer pauses, so that a program can wait for each answer."""
    try:
        descriptor = stream.fileno()
    except io.UnsupportedOperation:
        yield stream.read()
        return
    decoder, text = codecs.getincrementaldecoder("utf-8-sig")(errors="replace"), ""
    while data := os.read(descriptor, 65536):
        text += decoder.decode(data)
        is_whole = text.endswith("\n") and not is_unfinished(text.removesuffix("\n").rpartition("\n")[2])
        if is_whole and not select.select([descriptor], [], [], _PAUSE)[0]:
            yield text
            text = ""
    yield text


def typed(draft: Draft, commands: Mapping[str, str]) -> Iterator[str]:
    """Yields what is entered, until Ctrl+D. Ctrl+C clears the line."""
    completer = PageCompleter(lambda: draft.view(settled=False), lambda: draft.offers, commands)
    session = PromptSession[str](completer=completer, complete_while_typing=False, key_bindings=_keys(), multiline=True)
    while True:
        try:
            yield session.prompt(f"{draft.profile} {len(draft.kept) + 1}> ")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        chosen = buffer.complete_state and buffer.complete_state.current_completion
        if chosen and chosen.text.endswith((" ", "{")):  # the step needs more than this
            buffer.complete_state = None
        elif is_unfinished(buffer.text):
            buffer.cursor_position = len(buffer.text)
            is_nested = buffer.text.rstrip().endswith((":", "|", ">"))
            buffer.newline(copy_margin=True)
            buffer.insert_text("  " if is_nested else "")
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def _(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=True)

    return keys


class PageCompleter(Completer):
    """Completes verbs and commands, and after a verb the names that it can use on the page as that is now."""

    def __init__(self, view: Callable[[], View], offers: Callable[[], list[str]], commands: Mapping[str, str]) -> None:
        self._view, self._offers, self._commands = view, offers, commands

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        line = re.sub(r"^\s*(- +)?", "", document.current_line_before_cursor)
        if not (found := re.fullmatch(r"(\w+)(:? +|:)(.*)", line)):
            words = {verb if verb in _BARE else f"{verb}: ": syntax.summary(verb) for verb in VERBS} | {
                **self._commands
            }
            starting = [word for word in words if word.startswith(line.lower())]
            return [Completion(word, -len(line), display_meta=words[word]) for word in starting]
        verb, space, rest = found[1].lower(), "" if found[2].endswith(" ") else " ", found[3]
        try:
            begun, choices = self._choices(verb, rest) if verb in VERBS else ("", [])
        except Refusal:  # the step will say what is wrong with the browser
            return []
        wanted = tidy(begun.lstrip("{\"' "))
        fitting = [choice for choice in dict.fromkeys(choices) if wanted in tidy(choice[0])]
        fitting.sort(key=lambda choice: not tidy(choice[0]).startswith(wanted))
        return [
            Completion(space + printable(text), -len(begun), display=printable(name), display_meta=printable(kind))
            for name, text, kind in fitting
        ]

    def _choices(self, verb: str, rest: str) -> tuple[str, list[tuple[str, str, str]]]:
        """Returns the part that is being typed, and each name that could stand there, with its YAML and its kind."""
        view = self._view()
        controls = [control for control in view.controls if control.verb == _CONTROLS_OF.get(verb, verb)]
        texts = [(text, as_yaml(text), "text") for text in view.texts if len(text) <= _LONGEST_TEXT]
        is_inside = rest.startswith("{")
        # Signs inside quotes are a name's own.
        outline = re.sub(rf"{_QUOTED}|[\"'][^\"']*$", lambda quoted: "x" * len(quoted[0]), rest)
        start = max(outline.rfind("{"), outline.rfind(",")) + 1 if is_inside else 0
        colon = outline.find(":", start) if is_inside else -1
        key, begun = rest[start : max(colon, start)].strip(" \"'"), rest[max(start, colon + 1) :].lstrip()
        if verb in WITH_LABELS and not key:
            opening = "" if is_inside else "{"
            return begun, [(box.name, f"{opening}{as_yaml(box.name)}: ", box.role) for box in controls]
        if verb in WITH_LABELS:
            options = [option for box in controls if tidy(box.name) == tidy(key) for option in box.options]
            return begun, [(option, as_yaml(option) + "}", "option") for option in options]
        if verb == "expect":
            offered = [] if is_inside else [offer.removeprefix("expect: ") for offer in self._offers()]
            others = [choice for choice in texts if choice[1] not in offered]
            return begun, [*((offer.strip('"'), offer, "offer") for offer in offered), *others]
        if key == "within":
            return begun, texts
        if is_inside:
            return begun, [(control.name, as_yaml(control.name), control.role) for control in controls if key == "text"]
        return begun, [
            (control.name, target_of(control), f"{control.role} near {control.near}" if control.nth else control.role)
            for control in controls
        ]
