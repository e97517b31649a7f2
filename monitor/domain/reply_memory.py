"""What a chat step has learned of its assistant's replies."""

from monitor.domain.stored import Stored
from monitor.domain.text import quoted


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
    doubted: dict[str, str] = {}  # the latest reply in doubt, by the same digest, until a good one comes
    approved: dict[str, str] = {}  # the reply that the owner last accepted, by the same digest
    models: tuple[str, ...] = ()  # that an API has named in good runs
    new_models: tuple[str, ...] = ()  # others, which it named in the latest run

    def accepted(self) -> tuple["ReplyMemory", list[str]]:
        """Returns the memory with what is in doubt taken as good, and a phrase for each thing that was."""
        phrases = [f"the reply {quoted(gist, 60)}" for gist in self.doubted.values()]
        phrases += [f"the model {quoted(name)}" for name in self.new_models]
        changes = {
            "good": self.good | {key: (gist,) for key, gist in self.doubted.items()},
            "approved": self.approved | self.doubted,
            "doubted": {},
            "models": (*self.models, *self.new_models),
            "new_models": (),
        }
        return self.model_copy(update=changes), phrases
