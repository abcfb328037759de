"""Replay: whole histories through the engine, a block of series at a time. It needs no store."""

from collections.abc import Iterator, Sequence

from forenote.core.records import Observations
from forenote.core.verdicts import Event, Verdicts
from forenote.detectors.rules import Rules, same_rules
from forenote.streams import engine

Block = tuple[Verdicts, list[Event]]

_BLOCK_FIGURES = 50_000


def in_process(tables: Sequence[Observations], rules: Rules) -> Iterator[Block]:
    """No block holds series of two tables."""
    for block in (block for table in tables for block in table.blocks(_BLOCK_FIGURES)):
        outcome = engine.step({}, block, same_rules(rules))
        yield outcome.verdicts, outcome.events
