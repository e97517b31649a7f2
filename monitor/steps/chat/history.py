"""The `history` subgraph: reload the page, and find this run's conversation again, in a list if need be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal, NamedTuple

from langgraph.graph import END
from langgraph.runtime import Runtime
from rapidfuzz import fuzz

from monitor.domain.page import Block, Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import has_text, quoted, words
from monitor.domain.traffic import Hold, Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.engine import triage
from monitor.engine.choosing import PilotContext, PilotState
from monitor.engine.holding import reading_only
from monitor.engine.loop import ENDLESS, Subgraph, go_on, loop_round, rule_on
from monitor.engine.navigation import session_lost
from monitor.engine.plan import Plan, ToolCall
from monitor.engine.rules import Observation, Pending, proof, veto
from monitor.engine.step_run import StepRun
from monitor.pilots import builtin
from monitor.pilots.eligible import eligible
from monitor.pilots.fingerprint import signature
from monitor.pilots.meaning import meant
from monitor.pilots.selector import Selector
from monitor.steps.chat.degeneration import Exchange
from monitor.steps.chat.history_list import ConversationList, entry_key, list_openers, says_it_only_opens

_SAME_TEXT = 85  # per cent
_SHORTEST_INEXACT = 20  # characters
_MOST_ENTRIES, _MOST_OPENERS, _RELOADS = 5, 3, 2
_TO_DRAW = 1.0  # seconds of calm after an action, before the next is taken
_LONGEST_DRAWING = 6  # seconds, on a page that is never calm


def find_again(step_run: StepRun, code: str, exchanges: Sequence[Exchange]) -> None:
    """`exchanges` are the last ones, and the first of them holds the code. Raises StepFailed unless they come back."""
    history_graph().invoke({}, ENDLESS, context=PilotContext(Reopen(step_run, code, exchanges)))


@cache
def history_graph() -> Subgraph:
    return loop_round(look_for_conversation, [END]).compile(name="history")


def look_for_conversation(state: PilotState, runtime: Runtime[PilotContext["Reopen"]]) -> PilotState:
    plan, step_run = runtime.context.plan, runtime.context.step_run
    seen = Reloaded(**vars(step_run.observation(plan.interactions)), sought=plan.conversation)
    ruling = rule_on(step_run, (conversation_lost, replies_lost, conversation_kept) if plan.interactions else (), seen)
    if plan.interactions and ruling.passes:
        step_run.rulings.append(ruling)
        return {"next": END}
    return go_on(state, runtime.context)


@dataclass(frozen=True)
class Sought:
    """The end of this run's conversation, and how the page showed it before the reload."""

    code: str
    exchanges: Sequence[Exchange]
    live: Page
    box: Control | None = None

    def message_on(self, page: Page) -> Block | None:
        """Returns our message with the code, where it stands in a conversation. A title in a list does not."""
        return next((block for block in self._copies(page) if self._is_in_conversation(block)), None)

    def lost_reply(self, page: Page) -> str | None:
        """Returns a reply that does not stand beside our message."""
        return self._lost_reply(page, newest_first=self._newest_first)

    def _lost_reply(self, page: Page, *, newest_first: bool) -> str | None:
        ours = self.message_on(page)
        blocks = [block for block in page.blocks if ours and block is not ours and self._is_in_conversation(block)]
        beside = [block.text for block in blocks if ours and (block.order < ours.order) == newest_first]
        text = words(" ".join(beside))
        for exchange in self.exchanges:
            text = text.replace(words(exchange.message), "")
        lines = [line for exchange in self.exchanges for line in _main_lines(exchange.reply)]
        return next((line for line in lines if not _holds(text, words(line))), None)

    @cached_property
    def _newest_first(self) -> bool:
        return bool(
            self._lost_reply(self.live, newest_first=False) and not self._lost_reply(self.live, newest_first=True)
        )

    @cached_property
    def _messages_are_controls(self) -> bool:
        copies = [block for block in self._copies(self.live) if self._is_in_place(block)]
        return bool(copies) and all(block.in_control for block in copies)

    def _copies(self, page: Page) -> list[Block]:
        message = words(self.exchanges[0].message)
        return [
            block for block in page.blocks if self.code in block.text.lower() and _holds(words(block.text), message)
        ]

    def _is_in_conversation(self, block: Block) -> bool:
        return self._is_in_place(block) and (not block.in_control or self._messages_are_controls)

    def _is_in_place(self, block: Block) -> bool:
        is_aside = block.region in ("nav", "aside") and not (self.box and block.region == self.box.region)
        return not is_aside and (not self.box or block.box.shares_column(self.box.box))


def _main_lines(reply: str) -> list[str]:
    """Returns the longest line, since a saved reply may lack its notes on progress. A short one may be just a label."""
    longest = max(reply.splitlines(), key=len, default="")
    return [longest] if len(longest) >= _SHORTEST_INEXACT else reply.splitlines()


def _holds(text: str, wanted: str) -> bool:
    is_comparable = len(wanted) >= _SHORTEST_INEXACT and len(text) >= len(wanted) * _SAME_TEXT / 100
    return not wanted or has_text(text, wanted) or (is_comparable and fuzz.partial_ratio(wanted, text) >= _SAME_TEXT)


@dataclass(frozen=True, kw_only=True)
class Reloaded(Observation):
    """One look at the page, after the reload."""

    sought: Sought

    @property
    def shows_message(self) -> bool:
        is_reloaded = self.page.changes[:1] != self.sought.live.changes[:1]
        return is_reloaded and self.sought.message_on(self.page) is not None


@veto
def conversation_lost(seen: Reloaded) -> Pending | None:
    """After a reload, this run's conversation was neither on the page nor in a list of conversations."""
    if seen.shows_message:
        return None
    if signed_out := session_lost(replace(seen, interactions=seen.interactions[:1], subject="the reload")):
        return Pending(signed_out)
    description = "After a reload, this run's conversation is neither on the page nor in a list of conversations."
    wanted = f"the message with {quoted(seen.sought.code)}"
    return Pending(Finding(Cause.EXPECTATION_FAILED, description, wanted, triage.glimpse(seen.page)))


@veto
def replies_lost(seen: Reloaded) -> Pending | None:
    """After a reload, the conversation had the monitor's message but not the assistant's reply."""
    if not seen.shows_message or not (lost := seen.sought.lost_reply(seen.page)):
        return None
    description = f"After a reload, this run's conversation has the monitor's message, but not the reply {quoted(lost)}"
    return Pending(Finding(Cause.EXPECTATION_FAILED, description, quoted(lost), triage.glimpse(seen.page)))


@proof
def conversation_kept(seen: Reloaded) -> str | None:
    """After a reload, the page showed this run's message with its random code, and the reply to it."""
    is_kept = seen.shows_message and not seen.sought.lost_reply(seen.page)
    return f"After a reload it shows the message with {quoted(seen.sought.code)}, and its reply." if is_kept else None


class Press(NamedTuple):
    """A press on the way to the conversation."""

    control: Control
    kind: Literal["launcher", "opener", "entry"]
    key: object  # the same for this control after it has been drawn anew
    is_a_guess: bool = False


class Reopen(Plan):
    """Reloads, opens the chat and its list, and tries the likeliest entries. Titles change, so no script keeps them.

    It all happens twice if need be, since a conversation may take a moment to be saved and listed.
    """

    reads_all_prose = True
    brief = "Find the conversation again."  # a plan that has one may close what covers the page

    def __init__(self, step_run: StepRun, code: str, exchanges: Sequence[Exchange]) -> None:
        super().__init__(step_run)
        live, actions = step_run.page, step_run.interactions
        typed = [action for action in actions if action.job == Purpose.MESSAGE]
        self.conversation = Sought(code, exchanges, live, self._box_on(live) or typed[-1].control)
        self._list = ConversationList(typed[0].before, live, (*step_run.rounds, *step_run.cross_checks))
        launchers = [action.control for action in actions if action.job == Purpose.LAUNCHER]
        self._launchers = set(map(signature, filter(None, launchers)))
        self._presses: list[Press] = []  # since the last reload
        self._due: Press | None = None
        self.wanted, self.model_first = (code,), False

    @property
    def finished(self) -> bool:
        return False

    def awaiting(self, page: Page) -> bool:
        """Whether time is up, which is when a model would be asked."""
        return page.at >= self.step_run.clock.deadline

    def next_call(self, page: Page) -> ToolCall | None:
        if not self.interactions:
            return ToolCall("reload")
        is_reloaded = not page.blank and page.changes[:1] != self.conversation.live.changes[:1]
        is_calm = not page.loading and not page.signs and page.quiet >= _TO_DRAW
        has_waited = page.at - self.interactions[-1].at >= min(self.step_run.timeout / 2, _LONGEST_DRAWING)
        if not is_reloaded or not (is_calm or has_waited) or any(control.is_password for control in page.controls):
            return None
        self._due = None if self.conversation.message_on(page) else self._choose(page)
        if self._due:
            return ToolCall("click", self._due.control.ref, job=Purpose.OPEN)
        reloads = sum(interaction.tool == "reload" for interaction in self.interactions)
        # A page that is still loading gets all of its time, since a second reload would only set it back.
        return ToolCall("reload") if has_waited and is_calm and reloads < _RELOADS else None

    def hold_for(self, call: ToolCall) -> Hold | None:
        press = self._due if call.job == Purpose.OPEN else None
        return reading_only(press.control, self.step_run) if press and press.is_a_guess else None

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        if call.tool == "reload":
            self._presses.clear()
            self.interactions.append(interaction)
        elif call.job == Purpose.OPEN and self._due:
            self._presses.append(self._due)
            self.interactions.append(interaction)

    def _pressed(self, kind: str) -> list[object]:
        return [press.key for press in self._presses if press.kind == kind]

    def _choose(self, page: Page) -> Press | None:
        """Returns what to press next: the chat's launcher, a likely entry, what opens the list, or any other entry."""
        box, tried, opened = self._box_on(page), self._pressed("entry"), self._pressed("opener")
        if not box and not self._presses and (launcher := self._launcher(page)):
            return Press(launcher, "launcher", signature(launcher))
        if len(tried) >= _MOST_ENTRIES:
            return None
        listed = self._list.entries(page, None if opened else box)
        untried = (entry for entry in listed if entry_key(entry, page) not in tried and not (entry.covered and tried))
        entry, opener = next(untried, None), self._opener(page, is_open=bool(listed))
        if entry and (opened or not opener or self._list.is_likely(entry, page)):
            return Press(entry, "entry", entry_key(entry, page), not self._list.is_ours(entry, page, box))
        return Press(opener, "opener", signature(opener), not says_it_only_opens(opener)) if opener else None

    def _opener(self, page: Page, *, is_open: bool) -> Control | None:
        """Returns one that has not been tried, or else that of a list which has closed behind an entry."""
        opened, openers = self._pressed("opener"), list_openers(page)
        if opened and not is_open and self._presses[-1].kind == "entry":
            return next((opener for opener in openers if signature(opener) == opened[-1]), None)
        untried = [opener for opener in openers if signature(opener) not in opened]
        return untried[0] if untried and len(set(opened)) < _MOST_OPENERS else None

    def _box_on(self, page: Page) -> Control | None:
        found = self.ladder.find(Selector(Purpose.MESSAGE), page)
        return found.control if found else None

    def _launcher(self, page: Page) -> Control | None:
        """Returns what opens a chat that the reload has closed. "New chat" could put the conversation away."""
        selector = Selector(Purpose.LAUNCHER)
        controls = eligible(selector, page)
        used = [control for control in controls if signature(control) in self._launchers]
        others = [control for control in controls if "add" not in meant(control)]
        return next(iter(used), None) or builtin.locate(selector, others, page)
