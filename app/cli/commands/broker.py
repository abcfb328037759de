"""forenote broker"""

import contextlib
import signal
from pathlib import Path

import click


@click.command(short_help="Start a local Kafka broker, to try Kafka without Docker.")
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="forenote-broker",
    show_default=True,
    help="Where it keeps its topics and its log.",
)
def command(port: int, data: Path) -> None:
    """Start one Apache Kafka broker on 127.0.0.1, until Ctrl+C. It is for trials: it has no login and no replica.

    It needs Java 17, and Maven to fetch Kafka (45 MB) the first time.
    """
    from forenote.streams.kafka.broker import KAFKA_VERSION, LocalBroker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(f"Starting Apache Kafka {KAFKA_VERSION}.", err=True)
    with contextlib.suppress(KeyboardInterrupt), LocalBroker(data, port) as broker:
        click.echo(f'Ready. Put this in forenote.toml:\n\n[kafka]\nbootstrap = "{broker.address}"\n')
        broker.wait()
