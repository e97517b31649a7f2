"""What a passing run remembers, so that the next one can do the same without searching."""

from enum import StrEnum

from monitor.domain.baseline import Baseline
from monitor.domain.reply_memory import ReplyMemory, ReplyShape
from monitor.domain.stored import Stored
from monitor.domain.text import quoted


class Purpose(StrEnum):
    """What a control is for. Only a control with the same job may stand in for another."""

    ENTRY = "open the sign-in form"
    USERNAME = "username"
    PASSWORD = "password"
    CODE = "one-time code"
    SUBMIT = "submit"
    EXTRA = "extra"  # something more that a sign-in form needs, such as a tick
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
    main: bool = False  # it is the one button that submits its form
    opens: bool = False  # it says whether the menu or part that it opens is open
    context: str = ""  # the text of its row or section
    slot: str = ""  # its place among its like, such as `2/3`
    beside_box: bool = False  # of a send button: no other was as near to the message box
    language: str = ""
    neighbours: tuple[str, ...] = ()  # other controls that were there too, and so are not this one
    linked_neighbours: tuple[str, ...] = ()  # those of them with a like name that were only ever links to a page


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
    return "" if not control else quoted(control.name, 60) if control.name else f"an unnamed {control.role}"


def swaps_between(old: StepScript, new: StepScript) -> list[Swap]:
    """How a pass differed from its script. A control that was merely not needed is no change, a send button aside."""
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
        before = next((one for one in reversed(unused) if (one.job, one.label) == (action.job, action.label)), None)
        unused = [one for one in unused if one is not before]
        swaps.insert(0, Swap(job=action.job, old=before.control if before else None, new=action.control))
    return swaps + [Swap(job=one.job, old=one.control) for one in unused if one.job == Purpose.SEND]


class Scripts(Stored):
    """What a check knows as an attempt starts, each by its step's key."""

    approved: dict[str, StepScript] = {}
    pending: dict[str, StepScript] = {}  # healed, and waiting for review
    rejected: dict[str, tuple[Swap, ...]] = {}
    baseline: Baseline = Baseline()
