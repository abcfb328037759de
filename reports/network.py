"""The route network as inline SVG. Places stand in one column, each below those that lead to it, so it fits a phone.

Each link has a line of text in the box at its end, and its arrow points at that line. No label can cover another.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from forenote.core.whatif import Comparison, Link, Node
from forenote.reports import whatif, words
from forenote.reports.language import _
from forenote.reports.pages import render

_BOX_WIDTH, _LETTERS = 290, 36
_LINE, _PADDING, _GAP, _LANE = 16, 6, 14, 12


@dataclass(frozen=True)
class _Box:
    top: int
    height: int
    lines: Sequence[tuple[int, str, str]]
    """Each line's baseline, its class and its text."""


def _in_order(links: Sequence[Link]) -> list[Node]:
    """Each place follows as soon as all that lead to it are there, which keeps chains together."""
    placed: list[Node] = []

    def place(node: Node) -> None:
        if node not in placed and all(link.start in placed for link in links if link.end == node):
            placed.append(node)
            for link in (link for link in links if link.start == node):
                place(link.end)

    for link in links:
        place(link.start)
    return placed


def drawing(links: Sequence[Link], made: Comparison) -> Markup:
    """Empty without links. The page must include `templates/style.css`."""
    if not links:
        return Markup()
    order, boxes, top = _in_order(links), [], 1
    leaves: dict[Node, int] = {}
    arrives: dict[Link, int] = {}
    for node in order:
        texts = [("name", text) for text in textwrap.wrap(whatif.node(node, made.source, made.countries), _LETTERS)]
        for link in sorted((link for link in links if link.end == node), key=lambda link: -order.index(link.start)):
            arrives[link] = top + _PADDING + _LINE * len(texts) + _LINE // 2
            texts += _about(link, made)
        height = _LINE * len(texts) + 2 * _PADDING
        lines = [(top + _PADDING + _LINE * (at + 1) - 4, *text) for at, text in enumerate(texts)]
        boxes.append(_Box(top, height, lines))
        leaves[node], top = top + height - _PADDING - 2, top + height + _GAP
    lanes = _lanes(links, order)
    left = _LANE * (max(lanes.values()) + 2) + 2
    arrows = [(link, left - _LANE * (lanes[link.start] + 2), leaves[link.start], arrives[link]) for link in links]
    described = "; ".join(
        f"{whatif.node(own.start, made.source, made.countries)} → {whatif.node(own.end, made.source, made.countries)}"
        for own in links
    )
    sizes = {"left": left, "box_width": _BOX_WIDTH, "width": left + _BOX_WIDTH + 1, "height": top - _GAP + 1}
    return Markup(render("whatif/network.svg", boxes=boxes, arrows=arrows, description=described, **sizes))


def _about(link: Link, made: Comparison) -> list[tuple[str, str]]:
    start = _("%(share)s come via %(place)s") % {
        "share": words.percent(link.share),
        "place": whatif.node(link.start, made.source, made.countries),
    }
    evidence = _("Added · evidence: %(evidence)s") if link.added else _("Evidence: %(evidence)s")
    facts = [whatif.delay(link, made.frequency), evidence % {"evidence": words.number(link.evidence, 1)}]
    about = (textwrap.wrap(text, _LETTERS + 10) for text in (start, " · ".join(facts)))
    return [(kind, text) for kind, texts in zip(("start", "facts"), about, strict=True) for text in texts]


def _lanes(links: Sequence[Link], order: Sequence[Node]) -> dict[Node, int]:
    """Each start's line runs down the nearest lane that is free, counted outwards from the boxes."""
    busy_until: dict[int, int] = {}
    lanes = {}
    for at, node in enumerate(order):
        if ends := [order.index(link.end) for link in links if link.start == node]:
            lanes[node] = next(lane for lane in range(len(order)) if busy_until.get(lane, 0) <= at)
            busy_until[lanes[node]] = max(ends)
    return lanes
