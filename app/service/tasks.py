"""Work in threads of its own, so that a source or channel that hangs holds up nothing else."""

import logging
import threading
import traceback
from collections.abc import Callable
from time import monotonic, thread_time

from forenote.core import phrases
from forenote.core.errors import ForenoteError, system_fault
from forenote.core.garbage import give_back_memory
from forenote.core.phrases import gettext
from forenote.store.database import AWAY

log = logging.getLogger(__name__)

REST_SECONDS = 10
"""A task that broke down is not started again sooner."""
LARGE_SECONDS = 1
"""A task that took this much processor time may have freed much memory."""


def explained(error: Exception, doing: str) -> str:
    """Only Forenote's own errors are known to hold no secret. Of others, the kind and the place are logged."""
    if isinstance(error, ForenoteError):
        return str(error)
    if isinstance(error, AWAY):
        return gettext("the database is away, locked or full")
    if isinstance(error, OSError) and error.strerror:
        return phrases.about(error.filename, system_fault(error))
    place = "".join(traceback.format_tb(error.__traceback__))
    log.error("Unexpected %s in %s, at:\n%s", type(error).__name__, doing, place.rstrip())
    return gettext("unexpected %(name)s; the log shows where", name=type(error).__name__)


class Tasks:
    """At most one thread for each name. They are daemons, so one that hangs cannot keep the process alive."""

    def __init__(self) -> None:
        self.ended = threading.Event()
        """Set whenever a task ends, to wake the loop."""
        self.broken: set[str] = set()
        """The tasks that ended with an error."""
        self._threads: dict[str, threading.Thread] = {}
        self._resting: dict[str, float] = {}

    def start(self, name: str, work: Callable[[], object]) -> bool:
        """False if it is still running, or resting."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self.broken.add(name)
                self._resting[name] = monotonic() + REST_SECONDS
                log.warning("%s: %s", name, explained(error, name))
            finally:
                if thread_time() > LARGE_SECONDS:
                    give_back_memory()
                del self._threads[name]
                self.ended.set()

        if name in self._threads or monotonic() < self._resting.get(name, 0):
            return False
        self._threads[name] = thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return True

    def __contains__(self, name: str) -> bool:
        return name in self._threads

    def __len__(self) -> int:
        return len(self._threads)

    def wait(self, seconds: float) -> None:
        """Until a task ends, at the longest."""
        self.ended.wait(seconds)
        self.ended.clear()

    def join(self, seconds: float) -> None:
        deadline = monotonic() + seconds
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - monotonic()))
