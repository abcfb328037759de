"""Python's collector, set for a process that holds many objects for long."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """By default the collector takes a third of a large frame's time, and a seventh of the time of imports."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Or it would walk every object several times more on the way out.
