"""Memory, in a process that holds many objects for long."""

import atexit
import ctypes
import gc
import sys
from functools import cache

_FIRST_AFTER, _THEN_EVERY = 500_000, 100_000
"""New objects. The libraries alone make most of the first, and a short command ends before any pass."""


@cache
def collect_garbage_rarely() -> None:
    """By default the collector takes a third of a large frame's time, and a seventh of the time of imports."""
    gc.set_threshold(_FIRST_AFTER)
    gc.callbacks.append(lambda *_: gc.set_threshold(_THEN_EVERY))
    atexit.register(gc.freeze)  # Or it would walk every object several times more on the way out.


def give_back_memory() -> None:
    """The GNU C library keeps what a thread has freed, and the next thread then takes as much again."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
