"""A Kafka worker that follows the settings file."""

import threading

from forenote.core.metrics import Metrics
from forenote.settings.config import Config
from forenote.settings.live import LiveSettings, LoggedSettings
from forenote.streams.kafka.worker import Worker

_LOOK_SECONDS = 0.5


def work(config: Config, metrics: Metrics, accept_changes: bool) -> None:
    """Until an interrupt. After an edit that bears on judging, the worker leaves its group and joins it anew."""
    settings = LoggedSettings(config, check=lambda old, new: None)  # It has no use for the channels' secrets.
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
    while not ended.wait(_LOOK_SECONDS):
        new = settings.refresh()
        if (new.rules, new.rollups, new.timezone) != (old.rules, old.rollups, old.timezone):
            worker.stop()
            return
