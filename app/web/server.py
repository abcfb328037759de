"""Starting and stopping the web server."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from forenote.core.metrics import Metrics
from forenote.core.store.database import Store

log = logging.getLogger(__name__)


@contextmanager
def alongside(config: Any, store: Store, metrics: Metrics, clock: Callable[[], datetime]) -> Iterator[str | None]:
    """Serve the page during the block, and give its address. If it cannot start, say why and give None."""
    yield None
