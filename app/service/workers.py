"""A Kafka worker that follows the settings file."""

import logging
import threading
from datetime import UTC, datetime

from forenote.core.errors import StoreError
from forenote.core.metrics import Metrics
from forenote.settings.config import Config
from forenote.settings.live import LiveSettings, LoggedSettings
from forenote.store import DBAPIError, marks
from forenote.streams.kafka.worker import Worker

_LOOK_SECONDS, _HELD_LOOK_SECONDS = 0.5, 2

log = logging.getLogger(__name__)


def work(config: Config, metrics: Metrics, accept_changes: bool) -> None:
    """Until an interrupt. After an edit that bears on judging, the worker leaves its group and joins it anew."""
    settings = LoggedSettings(config, check=lambda old, new: None)  # The channels' secrets are the service's to check.
    while config.kafka:
        judging = config.runner()
        worker = Worker(
            config.kafka, config.folder, config.open_store, judging, metrics, rollups=config.rollups, zone=config.zone
        )
        ended = threading.Event()
        threading.Thread(target=_stop_on_edit, args=(worker, settings, config, ended), daemon=True).start()
        try:
            worker.run(accept_changes)
        finally:
            ended.set()
        config, accept_changes = settings.config, False


def _stop_on_edit(worker: Worker, settings: LiveSettings, old: Config, ended: threading.Event) -> None:
    """The service may refuse an edit that a worker finds no fault in, so the worker waits for it."""
    held = 0
    while not ended.wait(_HELD_LOOK_SECONDS if held else _LOOK_SECONDS):
        if (new := settings.refresh()).judging == old.judging:
            held = 0
        elif _service_agrees(new):
            worker.stop()
            return
        elif (held := held + 1) == 2:
            log.warning("The earlier rules stay in force until `forenote run` takes up the edit. Its log says why not.")


def _service_agrees(config: Config) -> bool:
    """Also where none is running."""
    try:
        with config.open_store() as store, store.read() as connection:
            return not marks.judges_otherwise(connection, config.judging, datetime.now(UTC))
    except (StoreError, DBAPIError):
        return False
