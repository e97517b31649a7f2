"""What a chat step has learned of its assistant's replies."""

from typing import NamedTuple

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


class Remembered(NamedTuple):
    """A reply as a script keeps it: the gists of its sentences, and a mark for how it ended."""

    sentences: tuple[str, ...]
    mark: str = ""  # a full stop, an ellipsis if it was cut, or nothing

    @classmethod
    def parse(cls, text: str) -> "Remembered":
        body = text.rstrip(".…")
        return cls(tuple(body.split(". ")), text[len(body) :])

    def __str__(self) -> str:
        return ". ".join(self.sentences) + self.mark

    @property
    def gist(self) -> str:
        return " ".join(self.sentences)

    @property
    def has_full_stop(self) -> bool:
        return self.mark == "."

    @property
    def was_cut(self) -> bool:
        return self.mark == "…"


class ReplyMemory(Stored):
    """What an assistant has said before. A stock reply is kept as its gist, and any other as `Remembered` writes it."""

    good: dict[str, tuple[str, ...]] = {}  # by a digest of the message, oldest first
    stock: tuple[str, ...] = ()  # what it says to questions that it does not answer
    declined_sums: int = 0  # right sums still to come before a missing one is a failure again
    doubted: dict[str, str] = {}  # the latest reply that was not learned, by the same digest, until a good one comes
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
