"""The text of a project's files as they last were good, in a form that can be stored."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Protocol, Self

_FORMAT = 1
Texts = dict[str, bytes]  # by a file's path without its ending, such as `flows/chat`


class VersionStore(Protocol):
    """Neither method raises."""

    def load(self) -> bytes | None: ...

    def save(self, value: bytes) -> None: ...


@dataclass
class Versions:
    """A file can be sound by itself, and not fit the others. So each flow also has the files it last linked with."""

    sound: Texts = field(default_factory=dict)
    linked: dict[str, Texts] = field(default_factory=dict)  # by flow: itself, the flows it uses, and its profiles

    def encode(self) -> bytes:
        """Each text is written once, however many flows share it."""
        numbers: dict[bytes, int] = {}

        def numbered(texts: Texts) -> dict[str, int]:
            return {key: numbers.setdefault(text, len(numbers)) for key, text in sorted(texts.items())}

        sound, linked = numbered(self.sound), {name: numbered(self.linked[name]) for name in sorted(self.linked)}
        texts = [text.decode("latin-1") for text in numbers]
        return zlib.compress(json.dumps({"format": _FORMAT, "sound": sound, "linked": linked, "texts": texts}).encode())

    @classmethod
    def decode(cls, value: bytes) -> Self:
        """What is in another format counts as empty."""
        try:
            stored = json.loads(zlib.decompress(value))
            if stored["format"] != _FORMAT:
                return cls()
            texts = [text.encode("latin-1") for text in stored["texts"]]
            return cls(
                sound={key: texts[number] for key, number in stored["sound"].items()},
                linked={name: {key: texts[n] for key, n in files.items()} for name, files in stored["linked"].items()},
            )
        except (zlib.error, ValueError, LookupError, TypeError):
            return cls()
