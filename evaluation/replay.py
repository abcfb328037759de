"""Replay: whole histories through the engine, a block of series at a time. It needs no store."""

import importlib
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from forenote.core.garbage import collect_garbage_rarely
from forenote.core.records import Observations
from forenote.core.sizes import SourceSizes
from forenote.core.verdicts import Event, Verdicts, give_reasons
from forenote.detectors.rules import Rules, same_rules
from forenote.reports.reasons import reason
from forenote.streams import engine

Block = tuple[Verdicts, list[Event]]
Result = TypeVar("Result")

_BLOCK_FIGURES = 65_000
_BLOCKS_A_PROCESS = 5
"""With fewer, starting a process costs more than it saves."""
_MOST_PROCESSES = 4
_BYTES_A_FIGURE = 50
_NEEDED = ("river.optim", "forenote.reports.replay_blocks")

_prepared: dict[int, Executor] = {}


def in_process(tables: Iterable[Observations], rules: Rules, finish: Callable[[Block], Result]) -> Iterator[Result]:
    """No block holds series of two tables. A large replay is shared among the machine's cores, and so is `finish`.

    The first table's size decides that. The others, its sums, are made while its first blocks are being judged.
    """
    parts = next(tables := iter(tables))
    first, work = list(parts.blocks(_BLOCK_FIGURES)), partial(_judged, rules, SourceSizes.of(parts), finish)
    others = (block for table in tables for block in table.blocks(_BLOCK_FIGURES))
    helpers = _helpers(len(first))
    return _shared(work, first, others, helpers) if helpers else map(work, chain(first, others))


def prepare(files: Sequence[Path]) -> None:
    """Have the other processes load their libraries while this one reads large files."""
    if helpers := _helpers(sum(file.stat().st_size for file in files) // (_BYTES_A_FIGURE * _BLOCK_FIGURES)):
        _prepared[helpers] = _pool(helpers)
        _prepared[helpers].submit(int)


def _helpers(blocks: int) -> int:
    """How many processes should work beside this one."""
    if blocks < 2 * _BLOCKS_A_PROCESS:
        return 0
    from joblib.externals.loky import cpu_count

    return int(min(cpu_count(), blocks // _BLOCKS_A_PROCESS, _MOST_PROCESSES)) - 1


def _pool(helpers: int) -> Executor:
    from joblib.externals.loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(helpers, initializer=_start)
    return pool


def _shared(
    work: Callable[[Observations], Result], first: Sequence[Observations], others: Iterator[Observations], helpers: int
) -> Iterator[Result]:
    """Each table's results in order. While the others are busy, this process judges a block itself."""
    pool, due = _prepared.pop(helpers, None) or _pool(helpers), deque[Future[Path] | list[Result]]()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ExitStack() as stack:
        stack.callback(pool.shutdown, wait=False)
        for at, block in enumerate(chain(first[: 3 * helpers], others, first[3 * helpers :])):
            # Blocks queued for each helper: usually two, three at the start, and one at the end so that nobody waits.
            queued = 3 if at < 3 * helpers else 1 if block is first[-1] else 2
            if sum(map(_is_pending, due)) < queued * helpers:
                due.append(pool.submit(_to_file, work, block, Path(folder, str(at))))
            else:
                due.append([work(block)])
            while due and not _is_pending(due[0]):
                yield _taken(due.popleft())
        yield from map(_taken, due)


def _is_pending(job: Future[Path] | list[Result]) -> bool:
    return isinstance(job, Future) and not job.done()


def _taken(job: Future[Path] | list[Result]) -> Result:
    if isinstance(job, list):
        return job[0]
    result: Result = pickle.loads(job.result().read_bytes())
    job.result().unlink()
    return result


def _to_file(work: Callable[[Observations], object], block: Observations, path: Path) -> Path:
    """Through a pipe, a result would come in hundreds of pieces, and each would wait for the busy reader."""
    with path.open("wb") as file:
        pickle.dump(work(block), file, pickle.HIGHEST_PROTOCOL)
    return path


def _start() -> None:
    collect_garbage_rarely()
    for name in _NEEDED:
        importlib.import_module(name)


def _judged(rules: Rules, sizes: SourceSizes, finish: Callable[[Block], Result], block: Observations) -> Result:
    outcome = engine.step({}, block, same_rules(rules), sizes=sizes)
    return finish((outcome.verdicts, give_reasons(outcome.events, reason)))
