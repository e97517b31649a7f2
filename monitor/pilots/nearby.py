"""The words that tell a control from its twins, for the model. Saved scripts go by `rows.context_of` instead."""

from monitor.domain.page import Block, Control, Page
from monitor.domain.text import words
from monitor.pilots.rows import context_of

_RECORD_TAGS = {"tr", "li", "article"}


def twins_of(control: Control, page: Page) -> list[Control]:
    """In reading order, and with the control itself."""
    return [one for one in page.controls if (one.role, one.name) == (control.role, control.name)]


def words_near(control: Control, page: Page) -> str:
    """Empty rather than another record's."""
    twins = twins_of(control, page)
    others = [twin for twin in twins if twin.node not in control.path and control.node not in twin.path]
    if not others:
        return context_of(control, page)
    depth = max(control.kinship(twin) for twin in others)
    shared, own = control.path[depth - 1], control.path[depth]
    peers = [twin for twin in twins if shared in twin.path[:-1]]
    theirs = {twin.path[depth] for twin in peers} - {own}
    blocks = [
        block
        for block in page.blocks_in(shared)
        if words(block.text) and control.node not in block.path and block.text not in control.labels
    ]
    repeated = {block.text for block in blocks if theirs.intersection(block.path)}
    rows = [node for node in control.path[depth:] if node == control.row or page.nodes[node].tag in _RECORD_TAGS]
    for record in (*reversed(rows), own):
        if inside := [block for block in blocks if record in block.path]:
            return _title(control, inside, repeated)
    if rows:
        return ""
    return _in_a_run(control, peers, [block for block in blocks if not theirs.intersection(block.path)])


def _title(control: Control, record: list[Block], repeated: set[str]) -> str:
    telling = [block for block in record if block.text not in repeated] or record
    headings = [block for block in telling if block.heading and block.order < control.order]
    return (headings[-1] if headings else min(telling, key=lambda block: not block.heading)).text


def _in_a_run(control: Control, peers: list[Control], blocks: list[Block]) -> str:
    """No element holds each record, so it reaches to the next twin. The first shows on which side its words are."""
    first, at = peers[0], peers.index(control)
    beside_first = [block for block in blocks if block.extent.shares_line(first.box)]
    controls_lead = bool(beside_first) and beside_first[0].order > first.order
    twins_before = at + 1 if controls_lead else at
    run = [block for block in blocks if sum(peer.order < block.order for peer in peers) == twins_before]
    if not run:
        return ""
    if controls_lead:
        return run[0].text
    return max(run, key=lambda block: (block.extent.shares_line(control.box), block.heading, block.order)).text
