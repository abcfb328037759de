"""A process's writers wait here, in order and without a connection, so that they starve no reader and no other writer.

SQLite's own waiting is by polling. A writer that commits and begins again at once wins nearly every time.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

BREAK_EVERY_SECONDS = 5.0
BREAK_SECONDS = 0.15
"""A writer in another process tries for SQLite's lock every tenth of a second."""


class WriteQueue:
    """Lets `places` writers in at a time. With one place, it also leaves a gap now and then for other processes."""

    def __init__(self, places: int) -> None:
        self._places, self._changed = places, threading.Condition()
        self._tickets: deque[object] = deque()
        """Of those inside, and then of those that wait."""
        self._busy_since = self._left_at = float("-inf")

    def __len__(self) -> int:
        return len(self._tickets)

    @contextmanager
    def turn(self, seconds: float) -> Iterator[bool]:
        """Gives false if the turn did not come in that time."""
        ticket, admitted = object(), False
        try:
            with self._changed:
                self._tickets.append(ticket)
                admitted = self._changed.wait_for(lambda: ticket in islice(self._tickets, self._places), seconds)
            if admitted and self._places == 1:
                self._leave_a_gap()
            yield admitted
        finally:
            with self._changed:
                self._tickets.remove(ticket)
                self._left_at = time.monotonic() if admitted else self._left_at
                self._changed.notify_all()

    def _leave_a_gap(self) -> None:
        now = time.monotonic()
        idle = now - self._left_at
        if idle >= BREAK_SECONDS or now - self._busy_since >= BREAK_EVERY_SECONDS:
            time.sleep(max(BREAK_SECONDS - idle, 0))
            self._busy_since = time.monotonic()
