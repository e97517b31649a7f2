"""What a chat step has learned of its assistant's replies."""

from monitor.domain.stored import Stored


class ReplyShape(Stored):
    """How a verified reply, and the message it answered, were drawn."""

    reply: str
    look: str
    message: str
    lingering: tuple[str, ...] = ()  # animations that went on after it was complete
    punctuated: bool = False  # it ended as a sentence does
    end_marker: bool = False  # its stream said when it was complete


class ReplyMemory(Stored):
    """What an assistant has said before, each reply as its gist."""

    good: dict[str, tuple[str, ...]] = {}  # by a digest of the message, oldest first
    stock: tuple[str, ...] = ()  # what it says to questions that it does not answer
    declined_sums: int = 0  # right sums still to come before a missing one is a failure again
