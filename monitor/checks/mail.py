"""Finding the code or the link in a sign-in mail. Where there could be two, there is none."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import parse_qsl, urlsplit

from monitor.domain.site import origin_of
from monitor.net.mailbox import Link, Mail
from monitor.pilots.meaning import CONSEQUENTIAL, GOES_ON, concepts
from monitor.pilots.selector import points_for

T = TypeVar("T")
_URL = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:!?)\]]")
_CODE = re.compile(r"(?<![\w#$€£+/@-])(?<!\d[.,: ])(\d{3,4}[ -]\d{3,4}|[A-Z\d]{3,4}-[A-Z\d]{3,4}|[A-Z\d]{4,10})")
_WHOLE_CODE = re.compile(_CODE.pattern + r"(?![\w/@-]|[.,: ]\d)")
# A code in boxes is read as a line for each: lines of one, two or three characters, or one line of single ones.
_IN_PIECES = re.compile(
    "|".join(
        [
            *(rf"^[A-Z\d]{{{size}}}(?:\n(?:-\n)?[A-Z\d]{{{size}}})+$" for size in (1, 2, 3)),
            r"^[A-Z\d](?:[^\S\n]+(?:-[^\S\n]+)?[A-Z\d])+$",
        ]
    ),
    re.MULTILINE,
)
_YEAR = re.compile(r"20\d\d")
_TOKEN_IN_PATH = re.compile(r"(?=.*\d)[\w.~=%:-]{8,}|\w{20,}")
_SHORTEST_TOKEN = 6
_NEAR = 60  # characters around a code, where the word for it stands


def is_for(mail: Mail, username: str, sender: str | None) -> bool:
    """Several accounts may share a mailbox."""
    wanted = (sender or "").lower().strip(" @")
    is_from = not wanted or any(one == wanted or one.endswith((f"@{wanted}", f".{wanted}")) for one in mail.senders)
    return is_from and ("@" not in username or username.lower() in mail.recipients)


def is_about_signing_in(mail: Mail) -> bool:
    return bool(_concepts(f"{mail.subject}\n{_URL.sub(' ', mail.text)[:500]}") & {"sign_in", "code"})


def code_in(mail: Mail, length: int = 0) -> str | None:
    """`length` is what the page's boxes take, if they say."""
    text = _URL.sub(" ", f"{mail.subject}\n{_with_pieces_joined(mail.text)}")
    lines = {line.strip() for line in text.splitlines()}
    points: dict[str, float] = {}
    for found in _WHOLE_CODE.finditer(text):
        code, letters = found[0], re.sub(r"[ -]", "", found[0])
        before = re.split(r"\d", text[max(found.start() - _NEAR, 0) : found.start()])[-1]
        after = re.split(r"[\d.\n]", text[found.end() : found.end() + _NEAR])[0]
        is_alone = code in lines
        is_named = "code" in concepts(" ".join([before if is_alone else before.rpartition("\n")[2], after]))
        if re.search(r"\d", code) and (is_alone or not _YEAR.fullmatch(code)):
            typed = letters if letters.isdecimal() or len(letters) == length else code
            fits_the_boxes = len(typed) == length
            score = 1 + points_for((3, fits_the_boxes), (2, is_alone), (2, is_named))
            points[typed] = max(points.get(typed, 0), score)
    return _only_best(list(points), points.__getitem__)


def link_in(mail: Mail, trusts: Callable[[str], bool], *, must_say_so: bool) -> str | None:
    """`must_say_so` is for a mail that may be a warning, whose one link locks the account."""

    def points(link: Link) -> float:
        about, says = _concepts(urlsplit(link.url).path), _concepts(link.label)
        if (says | about) & CONSEQUENTIAL and "sign_in" not in says or says & {"decline", "cancel", "password"}:
            return 0
        said_so = points_for((2, says & GOES_ON), (1, about & GOES_ON))
        return said_so + 1 if said_so or not must_say_so else 0

    links = [link for link in links_with_tokens(mail) if trusts(origin_of(link.url))]
    scores = {link.url: max(points(one) for one in links if one.url == link.url) for link in links}
    return _only_best([url for url in scores if scores[url]], scores.__getitem__)


def links_with_tokens(mail: Mail) -> list[Link]:
    """In plain text, a link's label is what stands before it."""
    labelled = {link.url for link in mail.links}
    written = [
        Link(found[0], mail.text[: found.start()].rstrip().rpartition("\n")[2][-200:])
        for found in _URL.finditer(mail.text)
        if found[0] not in labelled
    ]
    return [link for link in (*mail.links, *written) if origin_of(link.url) and tokens_in(link.url)]


def tokens_in(url: str) -> list[str]:
    """The parts that could be what makes it work."""
    parts = urlsplit(url)
    named = [*parse_qsl(parts.query), *parse_qsl(parts.fragment.rpartition("?")[2])]
    values = [value for name, value in named if not name.startswith("utm_") and not value.startswith(("/", "http"))]
    in_path = filter(_TOKEN_IN_PATH.fullmatch, f"{parts.path}/{parts.fragment}".split("/"))
    return [*(value for value in values if len(value) >= _SHORTEST_TOKEN), *in_path]


def _with_pieces_joined(text: str) -> str:
    lines = "\n".join(line.strip() for line in text.splitlines() if line.strip())
    return _IN_PIECES.sub(lambda found: "".join(found[0].split()), lines)


def _concepts(text: str) -> frozenset[str]:
    """Beside a password, a magic link is a way round it. Here it is the way in."""
    return concepts(re.sub(r"(?i)magic\W?link", "sign in", text))


def _only_best(candidates: Sequence[T], points: Callable[[T], float]) -> T | None:
    best = [one for one in candidates if points(one) == max(map(points, candidates))]
    return best[0] if len(best) == 1 else None
