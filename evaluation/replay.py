"""Replay: whole histories through the engine, a block of series at a time. It needs no store."""

from collections.abc import Iterator

from forenote.core.records import Observations
from forenote.core.verdicts import Event, Verdicts
from forenote.detectors.rules import Policy, Rules, same_rules
from forenote.streams import engine

Block = tuple[Verdicts, list[Event]]

_BLOCK_FIGURES = 50_000


def in_process(observations: Observations, rules: Rules | Policy) -> Iterator[Block]:
    policy = same_rules(rules) if isinstance(rules, Rules) else rules
    for block in observations.blocks(_BLOCK_FIGURES):
        outcome = engine.step({}, block, policy)
        yield outcome.verdicts, outcome.events
