"""Replay: whole histories through the engine, a block of series at a time. It needs no store."""

from collections.abc import Iterator, Sequence

from forenote.core.records import Observations
from forenote.core.verdicts import Event, Verdicts
from forenote.detectors.rules import Rules, same_rules
from forenote.streams import engine

Block = tuple[Verdicts, list[Event]]

_BLOCK_FIGURES = 50_000
_BLOCKS_A_PROCESS = 6
"""With fewer, starting a process costs more than it saves."""
_MOST_PROCESSES = 4


def in_process(tables: Sequence[Observations], rules: Rules) -> Iterator[Block]:
    """No block holds series of two tables. A large replay is shared among the machine's cores."""
    blocks = [block for table in tables for block in table.blocks(_BLOCK_FIGURES)]
    if len(blocks) < 2 * _BLOCKS_A_PROCESS:
        return (_judged(block, rules) for block in blocks)
    from joblib import Parallel, cpu_count, delayed

    processes = min(cpu_count(), len(blocks) // _BLOCKS_A_PROCESS, _MOST_PROCESSES)
    work = Parallel(processes, return_as="generator", max_nbytes=None, initializer=engine.collect_garbage_rarely)
    results: Iterator[Block] = work(delayed(_judged)(block, rules) for block in blocks)
    return results


def _judged(block: Observations, rules: Rules) -> Block:
    outcome = engine.step({}, block, same_rules(rules))
    return outcome.verdicts, outcome.events
