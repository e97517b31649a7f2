"""A model's reasoning, which a chat may show ahead of its answer. It is no part of the answer."""

import re
from collections.abc import Sequence
from dataclasses import replace

from monitor.checks.conversation import Conversation
from monitor.domain.page import Block

_MARKED = re.compile(r"(?<![a-z])(?<!has-)(?<!with-)(?<!no-)(reasoning|think(ing)?|thoughts?)(?![a-z])", re.IGNORECASE)
_OPENS, _CLOSES = re.compile(r"<think(ing)?>"), re.compile(r"</think(ing)?>")
_GREY = range(90, 200)  # each channel of text that is toned down


def without_reasoning(blocks: Sequence[Block], conversation: Conversation) -> list[Block]:
    """A part that folds away counts only ahead of the answer: after it, it holds sources or details."""
    kept: list[Block] = []
    in_tags = False
    for block in blocks:
        in_tags |= bool(_OPENS.search(block.text))
        if _CLOSES.search(block.text):
            in_tags = False
            after = replace(block, text=_CLOSES.split(block.text)[-1].strip(), raw=_CLOSES.split(block.raw)[-1].strip())
            kept = [after] if after.text else []
        elif not in_tags and (kept or not _is_set_apart(block, conversation)):
            kept.append(block)
    return kept


def _is_set_apart(block: Block, conversation: Conversation) -> bool:
    ours = conversation.echo or conversation.box
    own_nodes = block.path[block.kinship(ours) :] if ours else ()
    if block.fold in own_nodes:
        return True
    nodes = conversation.page.nodes
    is_marked = any(_MARKED.search(nodes[node].classes) for node in own_nodes if node in nodes)
    return is_marked and _is_toned_down(block, conversation.echo)


def _is_toned_down(block: Block, echo: Block | None) -> bool:
    """A class alone will not do, since a bubble may keep the one that it had while it waited."""
    channels = [int(number) for number in re.findall(r"\d+", block.look)[:3]]
    is_grey = block.look.startswith("rgb") and all(channel in _GREY for channel in channels)
    return is_grey or "italic" in block.look or (echo is not None and block.size < echo.size)
