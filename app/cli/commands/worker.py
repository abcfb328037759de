"""`forenote worker`."""

import contextlib
import logging
import signal
from pathlib import Path

import click

from forenote.cli.options import config_option
from forenote.core.errors import SettingsError


@click.command(short_help="Judge the figures on Kafka. Several workers share the work.")
@config_option
@click.option("--metrics-port", type=click.IntRange(0, 65535), help="Serve /metrics and /health on this port.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="The address to serve them on.")
@click.option(
    "--accept-changes",
    is_flag=True,
    help="Go on after a topic was created again or lost messages, or [kafka] partitions changed.",
)
@click.option("--verbose", is_flag=True, help="Log what Faust and the Kafka clients do, too.")
def command(
    config_path: Path, metrics_port: int | None, metrics_host: str, accept_changes: bool, verbose: bool
) -> None:
    """Judge the figures on Kafka, relay the inbox and publish episodes, until Ctrl+C.

    Start as many as [kafka] partitions, beside one `forenote run`, which polls the sources and sends the alerts.
    """
    from forenote.config import load

    config = load(config_path)
    if config.kafka is None:
        raise SettingsError(f'{config.path.name} has no [kafka] section. Add one, with bootstrap = "HOST:PORT".')

    from forenote.core.metrics import Endpoint, Metrics
    from forenote.streams.kafka.cluster import LIBRARY_LOGS
    from forenote.streams.kafka.worker import Worker

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", level=logging.CRITICAL)
    logging.getLogger("forenote").setLevel(logging.INFO)
    for log in LIBRARY_LOGS if verbose else ():
        log.setLevel(logging.INFO)
    metrics = Metrics()
    worker = Worker(
        config.kafka, config.folder, config.open_store, config.policy, metrics, rollups=config.rollups, zone=config.zone
    )
    if metrics_port is not None:
        port = Endpoint(metrics, metrics_port, metrics_host).port
        logging.getLogger("forenote").info("Serving /metrics and /health on %s:%d.", metrics_host, port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        worker.run(accept_changes)
