"""forenote serve"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command("serve")
@config_option
@click.option("--port", type=click.IntRange(0, 65535), help="Instead of the one in the settings; 0 takes any free one.")
def command(config_path: Path, port: int | None) -> None:
    """Show the web page.

    Serves the page, its JSON API and /metrics from what is stored. It polls no source and sends no message:
    `forenote run` does that, and serves the page too.
    """
    import signal
    import time
    from contextlib import suppress
    from dataclasses import replace
    from datetime import UTC, datetime

    from forenote.config import load
    from forenote.core.metrics import Metrics
    from forenote.store.listings.series import source_names
    from forenote.web.server import Server

    config = load(config_path)
    if port is not None:
        config = replace(config, web=config.web.model_copy(update={"port": port}))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with config.open_store() as store:
        with store.read() as connection:
            if not source_names(connection):
                click.echo("There are no figures yet. `forenote run --once` loads them, and the page then shows them.")
        server = Server(config, store, Metrics(), lambda: datetime.now(UTC))
        with suppress(KeyboardInterrupt):
            click.echo(f"Forenote is at {server.address} (Ctrl+C stops it)")
            while True:
                time.sleep(3600)
        server.stop()
