"""Defines what a check learns from passing runs: its controls, what is normal on its pages, its replies and times."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from statistics import median_low
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from monitor.domain.placeholders import expand
from monitor.domain.text import quoted


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


_MOST_KEPT = 1000  # of each list


@dataclass(frozen=True)
class ScriptError:
    """An error that a page's script threw or logged. It is scrubbed."""

    text: str
    url: str  # of the script
    at: float  # on the `awake` clock
    uncaught: bool


@dataclass(frozen=True)
class Anomaly:
    """A broken image, an uncaught error, a refused request or the like."""

    signature: str  # the same from run to run, and from build to build
    description: str
    may_be_normal: bool = True  # otherwise only a person can accept it


class Baseline(Stored):
    """What a check's passing runs have shown. Requests are named by their signatures."""

    steps: tuple[str, ...] = ()  # the keys of those that have passed
    working: tuple[str, ...] = ()  # requests that succeeded
    in_json: tuple[str, ...] = ()  # those of them that were answered with JSON
    long_polls: tuple[str, ...] = ()  # requests that stay open
    harmless: tuple[str, ...] = ()  # anomalies
    new: tuple[str, ...] = ()  # the anomalies of the latest run that had any others

    def adding(self, **names: Iterable[str]) -> Self:
        """Adds names and drops the oldest, so that a site whose addresses never repeat cannot fill the disk."""
        merged = {key: tuple(dict.fromkeys([*getattr(self, key), *more]))[-_MOST_KEPT:] for key, more in names.items()}
        return self.model_copy(update=merged)

    def accepted(self) -> Self:
        return self.adding(harmless=self.new).model_copy(update={"new": ()})


class ReplyShape(Stored):
    """How a verified reply, and the message it answered, were drawn."""

    reply: str
    look: str
    message: str
    lingering: tuple[str, ...] = ()  # animations that went on after it was complete
    punctuated: bool = False  # it ended as a sentence does
    end_marker: bool = False  # its stream said when it was complete


class Remembered(NamedTuple):
    """A reply as a script keeps it: its normalized sentences, and a mark for how it ended."""

    sentences: tuple[str, ...]
    mark: str = ""  # a full stop, an ellipsis if it was cut, or nothing

    @classmethod
    def parse(cls, text: str) -> "Remembered":
        body = text.rstrip(".…")
        return cls(tuple(body.split(". ")), text[len(body) :])

    def __str__(self) -> str:
        return ". ".join(self.sentences) + self.mark

    @property
    def normalized(self) -> str:
        return " ".join(self.sentences)

    @property
    def has_full_stop(self) -> bool:
        return self.mark == "."

    @property
    def was_cut(self) -> bool:
        return self.mark == "…"


class Streamed(Stored):
    """How a good reply was written out."""

    words: int
    began_ms: int
    words_per_second: float

    def is_like(self, other: "Streamed") -> bool:
        has_like_speed = 1 / _ALIKE <= self.words_per_second / other.words_per_second <= _ALIKE
        return has_like_speed and abs(self.began_ms - other.began_ms) <= max(other.began_ms / 2, _LEAST_CHANGE_MS)


_ALIKE = 1.5
_STREAMS_KEPT = 5
_STREAMS_TO_REGAIN = 10  # so that a site which has some answers ready need be accepted only once


class Streaming(Stored):
    """How one message's replies have streamed in proved runs."""

    good: tuple[Streamed, ...] = ()
    has_stopped: bool = False  # the latest one that could tell came all at once
    to_regain: int = 0  # streamed replies in a row that are still to come, after an accept, before it learns again

    @property
    def usual(self) -> Streamed | None:
        if not self.good:
            return None
        return Streamed(
            **{name: median_low(vars(reply)[name] for reply in self.good) for name in Streamed.model_fields}
        )

    def adding(self, reply: Streamed) -> Self:
        if self.to_regain:
            return self.model_copy(update={"to_regain": self.to_regain - 1})
        if len(self.good) == _STREAMS_KEPT and self.usual and reply.is_like(self.usual):
            return self  # so that the script comes to rest
        return self.model_copy(update={"good": (*self.good, reply)[-_STREAMS_KEPT:]})

    def not_streamed(self) -> Self:
        return type(self)(to_regain=_STREAMS_TO_REGAIN) if self.to_regain else self

    def accepted(self) -> Self:
        return type(self)(to_regain=_STREAMS_TO_REGAIN) if self.has_stopped else self


class ReplyMemory(Stored):
    """What an assistant has said before. A fallback is normalized text, and other replies are `Remembered`."""

    good: dict[str, tuple[str, ...]] = {}  # by a digest of the message, oldest first
    stock: tuple[str, ...] = ()  # fallbacks: what it says to questions that it does not answer
    declined_sums: int = 0  # right sums still to come before a missing one is a failure again
    doubted: dict[str, str] = {}  # the latest reply that was not learned, by the same digest, until a good one comes
    approved: dict[str, str] = {}  # the reply that the owner last accepted, by the same digest
    models: tuple[str, ...] = ()  # that an API has named in good runs
    new_models: tuple[str, ...] = ()  # others, which it named in the latest run
    streaming: dict[str, Streaming] = {}  # by the message's number in the flow, or else its kind

    def accepted(self) -> tuple["ReplyMemory", list[str]]:
        """Returns the memory with what is in doubt taken as good, and a phrase for each thing that was."""
        phrases = [f"the reply {quoted(reply, 60)}" for reply in self.doubted.values()]
        phrases += [f"the model {quoted(name)}" for name in self.new_models]
        if any(streaming.has_stopped for streaming in self.streaming.values()):
            phrases.append("a reply that comes all at once")
        changes = {
            "good": self.good | {key: (reply,) for key, reply in self.doubted.items()},
            "approved": self.approved | self.doubted,
            "doubted": {},
            "models": (*self.models, *self.new_models),
            "new_models": (),
            "streaming": {key: streaming.accepted() for key, streaming in self.streaming.items()},
        }
        return self.model_copy(update=changes), phrases


class Purpose(StrEnum):
    """What a control is for. Only a control with the same job may stand in for another."""

    ENTRY = "open the sign-in form"
    USERNAME = "username"
    PASSWORD = "password"
    CODE = "one-time code"
    SUBMIT = "submit"
    EXTRA = "extra"  # something more that a sign-in form needs, such as a checkbox
    LAUNCHER = "open the chat"
    MESSAGE = "message box"
    SEND = "send"
    DISMISS = "close an overlay"
    OPEN = "open a menu"  # or a tab, on the way to the next control
    CLICK = "click"
    FILL = "fill"
    SELECT = "select"
    TICK = "tick"
    UPLOAD = "upload"
    NONE = "no control"  # a key, or an address


class Fingerprint(Stored):
    role: str
    name: str = ""
    tag: str = ""
    type: str = ""
    id: str = ""
    field_name: str = ""
    test_id: str = ""
    autocomplete: str = ""
    href: str = ""
    icon: str = ""
    sprite: str = ""  # which picture of a shared sheet its icon is
    count: str = ""  # the number in its name that is drawn as a count
    markup: str = ""  # the flow's name for it, where that is in its markup and not in what a person reads
    main: bool = False  # it is the one button that submits its form
    opens: bool = False  # it says whether the menu or part that it opens is open
    context: str = ""  # the text of its row or section
    slot: str = ""  # its place among its like, such as `2/3`
    beside_box: bool = False  # of a send button: no other was as near to the message box
    language: str = ""
    neighbours: tuple[str, ...] = ()  # other controls that were there too, and so are not this one
    linked_neighbours: tuple[str, ...] = ()  # those of them with a like name that were only ever links to a page
    other_captions: tuple[str, ...] = ()  # of a drop-down: those of the other drop-downs


class Action(Stored):
    job: Purpose
    label: str = ""  # the flow's word for the control
    control: Fingerprint | None = None
    tool: str = ""  # these two only where the step does not say what to do with the control
    text: str = ""


class Effect(Stored):
    """What a `do` step brought about."""

    path: str = ""
    shown: tuple[str, ...] = ()
    gone: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()


class Sent(Stored):
    """What pressing one control made the page send."""

    control: str
    requests: tuple[str, ...]


class StepScript(Stored):
    step: str
    key: str  # a digest of the step's own text
    actions: tuple[Action, ...] = ()
    reply: ReplyShape | None = None
    effect: Effect | None = None
    memory: ReplyMemory | None = None
    last_event: bool = False  # the stream of its API has said when a reply was complete
    members_only: tuple[str, ...] | None = None  # controls of the signed-in page that a guest does not get
    sends: tuple[str, ...] | None = None  # the routes of the writes that its actions caused
    requests: tuple[Sent, ...] | None = None  # all that a control which stands in for one of these may send


class Swap(Stored):
    """One control standing in for another, or a menu that leads to it. One that came or went has only one side."""

    job: Purpose
    old: Fingerprint | None = None
    new: Fingerprint | None = None

    def in_words(self) -> str:
        old, new = (_called(side) for side in (self.old, self.new))
        if self.job == Purpose.OPEN:
            return f"{old} is now under {new}"
        if self.old and self.new:
            return f"{old} has moved" if old == new else f"{old} is now {new}"
        return f"{new} is new" if self.new else f"{old} is gone"


def _called(control: Fingerprint | None) -> str:
    if not control:
        return ""
    name = control.markup or control.name
    return quoted(name, 60) if name else f"an unnamed {control.role}"


def swaps_between(old: StepScript, new: StepScript) -> list[Swap]:
    """Lists how a pass differed from its script. A control that was not needed is no change, a send button aside."""
    unused = [action for action in old.actions if action.control and action not in new.actions]
    swaps: list[Swap] = []
    reached: Fingerprint | None = None
    # From the end, since controls that were added come before the one that they lead to.
    for action in reversed(new.actions):
        reached = reached if action.job in (Purpose.OPEN, Purpose.DISMISS) else action.control
        if not action.control or action.job == Purpose.DISMISS or action in old.actions:
            continue
        if action.job == Purpose.OPEN:
            swaps = [swap for swap in swaps if not (swap.new == reached and _called(swap.old) == _called(reached))]
            swaps.insert(0, Swap(job=action.job, old=reached, new=action.control))
            continue
        same_job = [earlier for earlier in unused if (earlier.job, earlier.label) == (action.job, action.label)]
        before = same_job[-1] if same_job else None
        unused = [earlier for earlier in unused if earlier is not before]
        swaps.insert(0, Swap(job=action.job, old=before.control if before else None, new=action.control))
    return swaps + [Swap(job=earlier.job, old=earlier.control) for earlier in unused if earlier.job == Purpose.SEND]


_OF_A_CHOICE = "/"  # in a key, before the number of one of a step's `any`


def choice_key(key: str, number: int) -> str:
    """Returns the key of one of a step's `any`. Each has its own script, so that a change of choice is no heal."""
    return f"{key}{_OF_A_CHOICE}{number}"


def step_key(key: str) -> str:
    """Returns the key of the whole step, given that or the key of one of its choices."""
    return key.partition(_OF_A_CHOICE)[0]


class Named(Stored):
    """A control as the project's files know it. A digest stands for a name that may be an account's own."""

    role: str = ""
    name: str = ""
    digest: str = ""


class SharedControl(Named):
    """One action of a step, as the project's files know it. It is a route, and holds nothing that a rule reads."""

    job: Purpose
    label: str = ""  # the flow's word for the control
    values: str = ""  # a digest of the variables in that word, or in a `do`, since each value has its own control
    under: tuple[Named, ...] = ()  # the menus on the way to it
    row: str = ""  # a digest of its row or section, where another control had the same name
    lookalikes: bool = False  # another had a like name, so only the very name will do
    tool: str = ""
    text: str = ""

    def filled(self, values: Mapping[str, str]) -> Self:
        return self.model_copy(update={key: expand(getattr(self, key), values) for key in ("label", "name", "text")})


class Scripts(Stored):
    """What a check knows as an attempt starts, each by its step's key."""

    approved: dict[str, StepScript] = {}
    pending: dict[str, StepScript] = {}  # healed, and waiting for review
    rejected: dict[str, tuple[Swap, ...]] = {}
    shared: dict[str, tuple[SharedControl, ...]] = {}  # from the project's files
    heals_from_shared: bool = False  # a step with no script may be healed from those
    baseline: Baseline = Baseline()

    def shared_for(self, key: str) -> tuple[SharedControl, ...]:
        return self.shared.get(step_key(key), ())


SLOW_RUNS_IN_A_ROW = 3
_TIMES_SLOWER = 3
_LEAST_CHANGE_MS = 250
_FEWEST_SAMPLES, _SAMPLES = 5, 20
_HARMLESS_LOAD_MS = 100
_SAMPLE_EVERY = timedelta(hours=4)  # so that the later samples span more than a quiet night or weekend


class StepTimes(Stored):
    """How long one step has waited for the site at one location, in milliseconds."""

    step: str = ""  # its name, for people
    first: tuple[int, ...] = ()  # the samples that make its usual time
    later: tuple[int, ...] = ()  # sparser ones since, which show whether the site has become quicker
    later_at: datetime | None = None
    over: tuple[int, ...] = ()  # the latest runs, while each has been over the limit
    spikes: tuple[int, ...] = ()  # those of them that will teach, if it turns out to be no slowdown

    @property
    def usual_ms(self) -> int | None:
        return _upper_quartile(self.first) if len(self.first) >= _FEWEST_SAMPLES else None

    @property
    def limit_ms(self) -> int | None:
        usual = self.usual_ms
        return None if usual is None else max(usual * _TIMES_SLOWER, usual + _LEAST_CHANGE_MS)

    @property
    def is_learning(self) -> bool:
        return len(self.first) < _SAMPLES

    @property
    def is_slow(self) -> bool:
        return len(self.over) >= SLOW_RUNS_IN_A_ROW

    def accepted(self) -> Self:
        """Returns the times with the slowdown as the start of a new history."""
        return type(self)(step=self.step, first=self.over) if self.is_slow else self


def judge_wait(
    times: StepTimes, ms: int, at: datetime, *, teaches: bool = True, own_ms: int = 0
) -> tuple[StepTimes, bool]:
    """Returns a step's times after one more pass that waited `ms` for the site, and whether that pass is slow.

    `teaches` says that the run was healthy at its first attempt. `own_ms` is how much of `ms` may be our own load.
    """
    limit = times.limit_ms
    teaches = teaches and own_ms <= max(ms / 2, _HARMLESS_LOAD_MS)
    if limit is None or ms <= limit:
        spikes, times = times.spikes, times.model_copy(update={"over": (), "spikes": ()})
        return _with_samples(times, (*spikes, ms), at) if teaches else times, False
    if ms - own_ms > limit:  # otherwise this run cannot tell, and the step stays as it was
        over = (*times.over, ms)[-_FEWEST_SAMPLES:]
        may_be_a_spike = teaches and len(over) < SLOW_RUNS_IN_A_ROW
        times = times.model_copy(update={"over": over, "spikes": (*times.spikes, ms) if may_be_a_spike else ()})
    return times, times.is_slow


def _with_samples(times: StepTimes, samples: tuple[int, ...], at: datetime) -> StepTimes:
    """Adds samples. Once learned, the usual time can only fall, so no slowdown becomes normal, however gradual."""
    if times.is_learning:
        return times.model_copy(update={"first": (*times.first, *samples)[:_SAMPLES]})
    if times.later_at and abs(at - times.later_at) < _SAMPLE_EVERY:
        return times
    later = (*times.later, samples[-1])[-_SAMPLES:]
    if len(later) == _SAMPLES and _upper_quartile(later) < _upper_quartile(times.first) / 2:
        return StepTimes(step=times.step, first=later)
    return times.model_copy(update={"later": later, "later_at": at})


def _upper_quartile(samples: Sequence[int]) -> int:
    """Returns the usual time. Unlike the median, it allows for times that are spread out, as a model's replies are."""
    return sorted(samples)[math.ceil(len(samples) * 0.75) - 1]
