"""Replay: whole histories through the engine, a block of series at a time. It needs no store."""

import importlib
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

from forenote.core.records import Observations
from forenote.core.verdicts import Event, Verdicts
from forenote.detectors.rules import Rules, same_rules
from forenote.streams import engine

Block = tuple[Verdicts, list[Event]]
Result = TypeVar("Result")

_BLOCK_FIGURES = 50_000
_BLOCKS_A_PROCESS = 6
"""With fewer, starting a process costs more than it saves."""
_MOST_PROCESSES = 4
_BYTES_A_FIGURE = 50
_NEEDED = ("river.optim", "forenote.reports.replay_blocks")

_prepared: dict[int, Executor] = {}


def in_process(tables: Sequence[Observations], rules: Rules, finish: Callable[[Block], Result]) -> Iterator[Result]:
    """No block holds series of two tables. A large replay is shared among the machine's cores, and so is `finish`."""
    blocks, work = (
        [block for table in tables for block in table.blocks(_BLOCK_FIGURES)],
        partial(_judged, rules, finish),
    )
    helpers = _helpers(len(blocks))
    return _shared(work, blocks, helpers) if helpers else map(work, blocks)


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


def _shared(work: Callable[[Observations], Result], blocks: Sequence[Observations], helpers: int) -> Iterator[Result]:
    """The results in order. While it would wait for one, this process judges a later block itself."""
    pool = _prepared.pop(helpers, None) or _pool(helpers)
    left, due = deque(blocks), deque[Future[Path] | list[Result]]()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ExitStack() as stack:
        stack.callback(pool.shutdown, wait=False)
        while left or due:
            busy = sum(isinstance(one, Future) and not one.done() for one in due)
            if busy < min(2 * helpers, len(left)):
                due.append(pool.submit(_to_file, work, left.popleft(), Path(folder, str(len(left)))))
            elif left and isinstance(due[0], Future) and not due[0].done():
                due.append([work(left.popleft())])
            elif isinstance(head := due.popleft(), Future):
                yield pickle.loads(head.result().read_bytes())
                head.result().unlink()
            else:
                yield from head


def _to_file(work: Callable[[Observations], object], block: Observations, path: Path) -> Path:
    """Through a pipe, a result would come in hundreds of pieces, and each would wait for the busy reader."""
    with path.open("wb") as file:
        pickle.dump(work(block), file, pickle.HIGHEST_PROTOCOL)
    return path


def _start() -> None:
    engine.collect_garbage_rarely()
    for name in _NEEDED:
        importlib.import_module(name)


def _judged(rules: Rules, finish: Callable[[Block], Result], block: Observations) -> Result:
    outcome = engine.step({}, block, same_rules(rules))
    return finish((outcome.verdicts, outcome.events))
