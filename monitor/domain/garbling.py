"""What becomes of a secret's letters outside ASCII when a site reads or writes them in the wrong encoding."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus

_LEGACY_ENCODINGS = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp437", "cp850"),
    *("iso8859-2", "iso8859-15", "koi8-r", "mac-roman", "shift_jis", "euc-jp", "euc-kr", "gbk", "big5"),
)
_TELLING = 5  # letters and digits in ASCII, which identify a secret whatever has become of its other characters
_MOST_PER_CHARACTER = 8  # four bytes, each encoded twice
_GARBLED = (
    r"(?>[^\x00-\x7f]|\?|%3f|(?:%(?:25)?|\\{1,4}x|=)[89a-f][0-9a-f]|(?:\\{1,4}|%)u[0-9a-f]{4}|\\{1,4}[23][0-7]{2}"
    r"|&(?:amp;)?#?\w{2,8};|%26%23\d{3,6}%3b)"
)


def garbled_forms(secret: str, spell: Callable[[str], str]) -> list[str]:
    """Regular expressions for the secret. `spell` makes one for a text as URLs, HTML and JSON may write it."""
    if secret.isascii():
        return []
    data = secret.encode(errors="replace")
    usual = [data.decode("latin-1"), _as_browsers_read(data)]
    usual += [unicodedata.normalize(form, secret) for form in ("NFD", "NFC")]
    forms = [spell(text) for text in dict.fromkeys(usual) if text != secret]
    rare = sorted(set(_in_legacy_encodings(secret, data)), key=len, reverse=True)
    forms += [r"\s+".join(map(re.escape, text.split())) for text in rare]
    if len(re.findall("[A-Za-z0-9]", secret)) >= _TELLING:
        forms.append(_by_its_ascii(secret, spell))
    return forms


def _as_browsers_read(data: bytes) -> str:
    """Their Windows-1252 has no gaps."""
    return "".join(bytes([byte]).decode("cp1252", errors="ignore") or chr(byte) for byte in data)


def _in_legacy_encodings(secret: str, data: bytes) -> Iterator[str]:
    for encoding in _LEGACY_ENCODINGS:
        yield data.decode(encoding, errors="replace")
        with suppress(UnicodeEncodeError):
            legacy = secret.encode(encoding)
            yield from (quote(legacy), quote_plus(legacy), repr(legacy)[2:-1])
            yield from (legacy.decode("latin-1"), _as_browsers_read(legacy), legacy.decode(errors="replace"))


def _by_its_ascii(secret: str, spell: Callable[[str], str]) -> str:
    """Its other characters may have turned into anything; inside it they may also be transliterated or dropped."""
    runs, pattern = re.findall(r"[\x00-\x7f]+|[^\x00-\x7f]+", secret), ""
    for number, run in enumerate(runs):
        most = _MOST_PER_CHARACTER * len(run)
        if run.isascii():
            pattern += spell(run)
        elif 0 < number < len(runs) - 1:
            pattern += rf"(?:(?:{_GARBLED} ?){{1,{most}}}|[a-z]{{0,{2 * len(run)}}})"
        else:
            pattern += rf"{_GARBLED}{{1,{most}}}" + (" ?" if number == 0 else "")
    return pattern
