"""Takes the secrets out of what a draft types, and turns the steps that sign in into `login`."""

import re
from dataclasses import replace
from itertools import takewhile

from monitor.authoring.importing.form import AS_RECORDED, Draft, Entry, Remark, is_secret_input, with_texts
from monitor.domain.locators import is_locator
from monitor.domain.placeholders import PLACEHOLDER, expand, inert, is_only_a_name, names_in, placeholder
from monitor.domain.url_secrets import is_plain, is_random
from monitor.pilots.forms import WHO
from monitor.pilots.meaning import GOES_ON, concepts, other_words
from monitor.pilots.notices import is_refusal

_STAYS_SIGNED_IN = re.compile(r"(?i)remember|(keep|stay).*(signed|logged)")
_MARKUP = {"css", "testid", "input", "field", "text", "id", "placeholder", "pass", "pwd", "pw"}  # in a box's selector
_MOST_PRESSES = 3  # from the password to the button that sends it


def settle_secrets(draft: Draft) -> None:
    steps = draft.steps
    passwords = [number for number in range(len(steps)) if _types_a_password(steps, number, draft)]
    for number, entry in enumerate(steps):
        if entry.verb == "fill":
            [(label, text)] = entry.step["fill"].items()
            if number in passwords or is_secret_input(_called(entry), text) or _looks_like_a_secret(text):
                hint = "password" if number in passwords else re.sub(r"^(css|testid)=", "", label)
                entry.step["fill"] = {label: draft.secret(hint, text)}
    _hide_elsewhere(draft)
    for number in passwords:
        if span := _sign_in_around(steps, number, passwords):
            if not names_in(_typed(span[0]) + _typed(steps[number])) <= draft.values.keys():
                continue  # an earlier step makes the account
            if not _is_a_sign_in(span, steps[number], draft):
                continue
            _make_login(draft, span, steps[number])
            break


def _label(entry: Entry) -> str:
    value = entry.step[entry.verb]
    if not isinstance(value, dict):
        return str(value)
    return str(next(iter(value)) if entry.verb == "fill" else value.get("text") or " ".join(value.get("any", ())))


def _called(entry: Entry) -> str:
    return f"{_label(entry)} {entry.hints}"


def _names_of(entry: Entry, draft: Draft) -> str:
    """Returns what a box is called, and the variables that are typed into it."""
    variables = (draft.values[name].variable or "" for name in names_in(_typed(entry)) & draft.values.keys())
    return " ".join([_called(entry), *variables])


def _typed(entry: Entry) -> str:
    return str(next(iter(entry.step["fill"].values())))


def _types_a_password(steps: list[Entry], number: int, draft: Draft) -> bool:
    """No format says what kind of box it is. So it goes by the box's name, the variable's, or its place in the form."""
    entry = steps[number]
    if entry.verb != "fill" or not _typed(entry).strip(" :"):
        return False
    names = _names_of(entry, draft)
    if "password" in concepts(names) or re.search(r"(?i)(?<![a-z])(pass|pwd?)(?![a-z])|password", names):
        return True
    if not number or steps[number - 1].verb != "fill" or number + 1 == len(steps) or concepts(_called(entry)):
        return False
    following = next((later for later in steps[number + 1 :] if not later.is_a_tab), steps[-1])
    is_after_a_username = bool(concepts(_called(steps[number - 1])) & {"user"})
    if following.verb == "click" and "sign_in" in concepts(_called(following)):
        return True
    return _is_enter(following) and (is_after_a_username or _looks_like_a_secret(_typed(entry)))


def _looks_like_a_secret(text: str) -> bool:
    """Knows a token, a card's number, and a word of eight signs or more that mixes letters, digits and more."""
    if re.fullmatch(r"(\d[ -]?){15,19}", text):
        return True
    if names_in(text) or not re.fullmatch(r"\S{8,}", text) or re.match(r"https?://|[^@]+@[^@]+\.\w+$", text):
        return False
    is_mixed = all(re.search(kind, text) for kind in ("[a-z]", r"\d", r"[A-Z]|[^\w.-]"))
    return is_mixed or is_random(text)


def _hide_elsewhere(draft: Draft) -> None:
    """A secret may be typed or expected again. An everyday word is replaced only where it is all that is typed."""
    secrets = {inert(value.text): name for name, value in draft.values.items() if value.secret and value.text}
    telling = sorted((text for text in secrets if not is_plain(text)), key=len, reverse=True)
    pattern = re.compile("|".join([PLACEHOLDER.pattern, *map(re.escape, telling)]))

    def hidden(text: str) -> str:
        return pattern.sub(lambda found: placeholder(secrets[found[0]]) if found[0] in secrets else found[0], text)

    draft.title = hidden(draft.title)
    for number, entry in enumerate(draft.entries):
        if isinstance(entry, Remark):
            draft.entries[number] = replace(entry, source=hidden(entry.source))
            continue
        entry.source, entry.step = hidden(entry.source), with_texts(entry.step, hidden)
        if entry.verb == "fill" and _typed(entry) in secrets:
            entry.step["fill"] = dict.fromkeys(entry.step["fill"], placeholder(secrets[_typed(entry)]))


def _is_enter(entry: Entry) -> bool:
    return entry.step.get("press") == "Enter"


def _sign_in_around(steps: list[Entry], password: int, passwords: list[int]) -> list[Entry]:
    """Returns the steps from the username to the button, or none if the form does something else, as signing up."""
    first = password - 1
    if first > 0 and steps[first].verb in ("click", "press"):  # the username has a page of its own
        first -= _is_enter(steps[first]) or bool(concepts(_called(steps[first])) & GOES_ON)
    if first < 0 or steps[first].verb != "fill" or first in passwords or not _typed(steps[first]).strip(" :"):
        return []
    if any(names_in(text) and not is_only_a_name(text) for text in (_typed(steps[first]), _typed(steps[password]))):
        return []
    for last, entry in enumerate(steps[password + 1 :][:_MOST_PRESSES], start=password + 1):
        if entry.verb in ("click", "tick") and _STAYS_SIGNED_IN.search(_called(entry)):
            continue
        does_more = concepts(_called(entry)) & {"sign_up", "recover", "save", "add", "delete", "view", "accept"}
        sends = _is_enter(entry) or (entry.verb == "click" and not does_more)
        is_meant_to_fail = any(
            map(_expects_a_refusal, takewhile(lambda later: later.verb == "expect", steps[last + 1 :]))
        )
        return steps[first : last + 1] if sends and not is_meant_to_fail else []
    return []


def _is_a_sign_in(span: list[Entry], password: Entry, draft: Draft) -> bool:
    """Other forms ask for a password too, as a mail server's settings do.

    So its button must say that it signs in. One that says no more than "Go on" will do if the way to the form says
    so, or if the boxes ask for a user and a password, and do not say whose.
    """
    button = span[-1]
    says = concepts(_called(button))
    if "sign_in" in says:
        return True
    if not (_is_enter(button) or says & GOES_ON or is_locator(_label(button))):
        return False
    way = [entry for entry in draft.steps[: draft.steps.index(span[0])] if entry.verb in ("goto", "click")]
    if way and "sign_in" in concepts(_called(way[-1])):
        return True
    more = {word for box in (span[0], password) for word in other_words(_label(box)) if word[1:]} - _MARKUP
    only_goes_on = _is_enter(button) or says & GOES_ON
    return bool(only_goes_on and concepts(_names_of(span[0], draft)) & WHO and not more)


def _expects_a_refusal(entry: Entry) -> bool:
    expect = entry.step["expect"]
    return is_refusal(expect.get("text", "") if isinstance(expect, dict) else expect)


def _leave_title_to_login(draft: Draft, first: Entry) -> None:
    """`login` knows its page by the form, and so outlasts a redesign that rewords the title."""
    for opened in draft.steps[: draft.steps.index(first)][-1:]:
        if opened.hints == AS_RECORDED and opened.step["expect"].pop("title", None):
            why, at = "the title is not expected, since `login` knows its page by the form", draft.entries.index(opened)
            kept = [opened] if "url" in opened.step["expect"] else []
            draft.entries[at : at + 1] = [Remark(opened.line, opened.source, why, disables=False), *kept]


def _make_login(draft: Draft, span: list[Entry], password: Entry) -> None:
    [username_name], [password_name] = names_in(draft.secret("username", _typed(span[0]))), names_in(_typed(password))
    draft.values["username"], draft.values["password"] = draft.values[username_name], draft.values[password_name]
    renamed = {username_name: placeholder("username"), password_name: placeholder("password")}
    for name in renamed.keys() - names_in(draft.url + str(draft.profile_keys)):
        del draft.values[name]
    _leave_title_to_login(draft, span[0])
    span[0].step, span[0].lacks = {"login": None}, ""
    draft.entries = [entry for entry in draft.entries if entry not in span[1:]]
    for entry in draft.steps:
        entry.step = with_texts(entry.step, lambda text: expand(text, renamed))
    for entry in draft.steps[draft.steps.index(span[0]) + 1 :][:2]:
        if entry.verb == "fill" and "code" in concepts(_called(entry)):
            why = "a one-time code works once; give the profile a `totp_secret`, and `login` will type one"
            draft.entries[draft.entries.index(entry)] = Remark(entry.line, entry.source, why)
