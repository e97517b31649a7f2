"""Putting a failure into words, and telling whether it was the site turning us away."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.domain.page import Block, Control, Page
from monitor.domain.text import quoted, seconds, words
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding, Verdict
from monitor.pilots import notices

APP_CONTROLS = 5  # a working app has at least so many
FEW_BLOCKS = 8  # among fewer, each is as prominent as a heading
_CHALLENGE_CONTROLS, _CHALLENGE_BLOCKS = 8, 15  # a page that is only a challenge has fewer
_SENTENCE_WORDS = 4  # at least
_LINK_WORDS = 2  # at most, as in "Rate limits"


def bot_check(page: Page) -> str | None:
    """Returns the words of a challenge that bars the way: one that is the whole page, or in a sign-in form."""
    is_small = len(page.controls) < _CHALLENGE_CONTROLS and len(page.blocks) < _CHALLENGE_BLOCKS
    is_bare = is_small and not any(control.multiline for control in page.controls)
    if not is_bare and not any(control.is_password for control in page.controls):
        return None
    texts = [control.name for control in page.controls if control.role != "link"]
    return next(filter(notices.is_bot_check, [*texts, page.title, *(block.text for block in page.blocks)]), None)


def unless_blocked(finding: Finding, page: Page, new: Sequence[Block], own: Sequence[Request]) -> Finding:
    """Returns a step's failure as it is, or as a bot check or a rate limit if the site was refusing the monitor."""
    if finding.cause.verdict != Verdict.UNHEALTHY or finding.cause in (Cause.SERVER_ERROR, Cause.UNREACHABLE):
        return finding
    if challenge := bot_check(page) or next((block.text for block in new if _demands_proof(block)), None):
        return challenged(challenge)
    if finding.cause == Cause.BROKEN_PAGE:  # it may show any text that its styles would have hidden
        return finding
    if notice := next((block.text for block in new if is_limit_notice(block)), None):
        return rate_limited(notice)
    if spent := next((request for request in own if request.quota_spent), None):
        return Finding(
            Cause.RATE_LIMITED, f"The site is rate-limiting the monitor: {spent.line} says that no requests remain."
        )
    return finding


def _demands_proof(block: Block) -> bool:
    return notices.is_bot_check(block.text) and not block.text.endswith("?")  # the question may be our own message


def is_limit_notice(block: Block) -> bool:
    """Whether the text says that a rate limit was hit, and is no link or help text about such limits."""
    is_content = not block.in_control and block.region not in ("nav", "aside", "footer")
    is_sentence = is_content and len(block.text.split()) > _LINK_WORDS
    return is_sentence and notices.is_rate_limit(block.text)


def rate_limited(notice: str) -> Finding:
    return Finding(Cause.RATE_LIMITED, f"The site is rate-limiting the monitor: it says {quoted(notice)}", seen=notice)


def challenged(text: str) -> Finding:
    advice = "Let the monitor through, for example with a header in its profile."
    return Finding(Cause.BOT_CHECK, f"The site showed a bot check ({quoted(text, 60)}). {advice}", seen=text)


def glimpse(page: Page) -> str:
    """Returns what a person would say is on the page."""
    if page.blank:
        return "a blank page"
    main = [block for block in _readable(page) if block.region in ("", "log")]
    return _in_quotes([block.text for block in _urgent(page) or main or page.blocks])


def outline(page: Page) -> str:
    """Returns what says which page it is. An open dialog comes first."""
    in_dialog = [block for block in _readable(page) if block.layer in page.dialog_layers]
    if not in_dialog:
        return _outline(page)
    behind = replace(page, blocks=tuple(block for block in page.blocks if block.layer not in page.dialog_layers))
    urgent = [block for block in _urgent(page) if block in in_dialog]
    dialog = _in_quotes(list(dict.fromkeys(block.text for block in (in_dialog[0], *urgent, *in_dialog))))
    return f"a dialog with {dialog}" + (f", over {_outline(behind)}" if behind.blocks else "")


def _outline(page: Page) -> str:
    """Returns the page's errors, and its headings or else its title and sentences."""
    headings = [block for block in page.blocks if block.heading and words(block.text)]
    headings.sort(key=lambda block: (not block.layer, block.region in ("nav", "aside", "footer"), not block.in_view))
    if len(page.blocks) < FEW_BLOCKS and not headings:
        return glimpse(page)
    main = [block.text for block in _readable(page) if block.region in ("", "log")]
    sentences = [text for text in main if len(text.split()) >= _SENTENCE_WORDS]
    telling = [block.text for block in headings] or list(filter(None, [page.title, *sentences]))
    texts = dict.fromkeys([*(block.text for block in _urgent(page)), *telling])
    return _in_quotes(list(texts)) if texts else glimpse(page)


def _readable(page: Page) -> list[Block]:
    return [block for block in page.blocks if block.in_view and not block.in_control and words(block.text)]


def _urgent(page: Page) -> list[Block]:
    return [block for block in _readable(page) if block.alarming or notices.is_failure(block.text)]


def _in_quotes(texts: Sequence[str]) -> str:
    return quoted(" / ".join(texts[:6]), 140)


def no_answer(request: Request, waited: float) -> Finding:
    description = f"The site is not answering: {request.line} got no response in {seconds(waited)}."
    is_front_page = request.top and request.path == "/"  # any other may hang while the site is up
    return Finding(Cause.TIMEOUT, description, "an answer", "none", request.origin if is_front_page else None)


def looks_broken(page: Page) -> bool:
    is_small = len(page.controls) < APP_CONTROLS and not any(control.editable for control in page.controls)
    return page.blank or bool(bot_check(page)) or (is_small and any(map(notices.is_failure, page.text.split("\n"))))


def unusable(control: Control, why: str) -> Finding:
    what = quoted(control.name, 60) if control.name else f"An unnamed {control.role}"
    how = "covered by something that cannot be closed" if why == "covered" else why
    cause = Cause.CONTROL_MISSING if why.startswith("without") else Cause.CONTROL_DEAD
    return Finding(cause, f"{what} is {how}, so a customer cannot go on.", f"a usable {control.role}", f"it is {why}")
