"""Setting a monitor up, and running it."""

import contextlib
import json
import logging
import os
import re
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import click

from forenote.cli.options import FOLDER, config_option, match_option, with_config
from forenote.core.errors import ForenoteError, SettingsError

if TYPE_CHECKING:
    from forenote.settings.config import Config

commands = click.Group()


_OWN_FILE = """\
# A CSV or workbook, a folder or a pattern. `forenote read FILE` shows how it is understood.
[[source]]
name = "{name}"   # messages use it, so change it now if it says too little
kind = "file"
path = {path}
# credit = "Asylum Office"   # named in every message
"""


@commands.command()
@config_option
@click.option(
    "--preset", "presets", multiple=True, metavar="NAME", help="Public sources: europe, channel or us-border."
)
@click.option("--file", "data", multiple=True, metavar="PATH", help="Your own table, or a folder of them. Repeatable.")
@click.option("--templates", type=click.Path(path_type=Path), help="Only copy the message templates to this folder.")
def init(config_path: Path, presets: tuple[str, ...], data: tuple[str, ...], templates: Path | None) -> None:
    """Write a commented settings file."""
    import tomllib
    from importlib import resources

    if templates:
        _copy_templates(templates)
        return
    known = {
        preset.name.removesuffix(".toml"): preset
        for preset in resources.files("forenote.ingest").joinpath("presets").iterdir()
    }
    if unknown := [name for name in presets if name not in known]:
        raise SettingsError(f'There is no preset "{unknown[0]}". The presets are {", ".join(sorted(known))}.')
    if config_path.exists():
        raise SettingsError(f"{config_path} exists already, and is left as it is.")
    blocks = [known[name].read_text("utf-8") for name in dict.fromkeys(presets)]
    paths = [given if Path(given).is_absolute() else os.path.relpath(given, config_path.parent) for given in data]
    for path in dict.fromkeys(paths if paths or presets else ["applications.csv"]):
        name = _name(
            Path(path), [source["name"].casefold() for block in blocks for source in tomllib.loads(block)["source"]]
        )
        blocks.append(_OWN_FILE.format(name=name, path=json.dumps(path, ensure_ascii=False)))
    starter = Template(resources.files("forenote.service").joinpath("starter.toml").read_text("utf-8"))
    config_path.parent.mkdir(parents=True, exist_ok=True)
    config_path.touch(0o600)  # A URL with a password may be put in it.
    config_path.write_text(starter.substitute(timezone=_timezone(), sources="\n".join(blocks).strip()), "utf-8")
    todo = "Add a [[channel]]" if data or presets else "Set the path of your table and add a [[channel]]"
    click.echo(f"Wrote {config_path}. {todo}, then run `forenote check` and `forenote run`.")
    _print_backfill_cost([source for block in blocks for source in tomllib.loads(block)["source"]])


def _print_backfill_cost(sources: list[dict[str, object]]) -> None:
    for settings in (source for source in sources if source["kind"] == "gdelt"):
        from forenote.ingest.sources.gdelt import GdeltSource

        news = GdeltSource.model_validate(settings)
        requests, gigabytes = news.backfill_cost()
        click.echo(
            f'The source "{news.name}" begins with {news.backfill.days} days of GDELT, newest first: about '
            f"{round(requests, -3):,} requests and {gigabytes:.1f} GB. A shorter backfill costs less."
        )


def _name(path: Path, taken: list[str]) -> str:
    """The words of the file's name, without its dates and numbers."""
    name = "-".join(re.findall(r"[^\W\d_]+", path.name.partition(".")[0]))[:60] or "counts"
    choices = (name, f"own-{name}"[:60], *(f"{name}-{number}" for number in range(2, len(taken) + 3)))
    return next(choice for choice in choices if choice.casefold() not in taken)


def _timezone() -> str:
    import tzlocal

    try:
        name = tzlocal.get_localzone_name()
    except (LookupError, ValueError, OSError):
        name = ""
    return f'timezone = "{name}"' if name else '# timezone = "Europe/Rome"'


def _copy_templates(folder: Path) -> None:
    from forenote.alerts.wording import built_in

    folder.mkdir(parents=True, exist_ok=True)
    for name, text in built_in().items():
        if not (folder / name).exists():
            (folder / name).write_text(text, "utf-8")
    click.echo(f"The templates are in {folder}. Name it with `templates` under [alerts] or in a [[channel]].")


@commands.command()
@click.argument("name")
@click.option(
    "--role", type=click.Choice(["viewer", "analyst", "entry", "expert"]), default="viewer", show_default=True
)
@match_option("The series of a login for entry.")
@click.password_option(help="Asked for if left out, which keeps it out of the shell's history.")
def password(name: str, role: str, match: dict[str, list[str]], password: str) -> None:
    """Make a login for the web page.

    Prints the lines to add to forenote.toml. They hold a hash, not the password. Only an analyst can acknowledge,
    silence and approve.
    """
    from pydantic import ValidationError

    from forenote.settings.web import Login
    from forenote.web.logins import hash_password

    if (role == "entry") != bool(match):
        raise click.UsageError("--role entry and --match, as in --match post=North, go together.")
    try:
        given = {"name": name, "role": role, "match": match or None, "password_hash": hash_password(password)}
        login = Login.model_validate(given)
    except ValidationError:
        raise SettingsError("A name has up to 64 letters, digits, spaces and the signs . @ ' - _") from None
    click.echo("[[web.login]]")
    for key, value in login.model_dump(exclude_none=True, exclude={"match"}).items():
        click.echo(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    for label, values in match.items():
        click.echo(f"match.{json.dumps(label, ensure_ascii=False)} = {json.dumps(values, ensure_ascii=False)}")


@commands.command()
@with_config
@click.option("--send", is_flag=True, help="Also send each channel a test message, and call the heartbeat.")
def check(config: "Config", send: bool) -> None:
    """Try the settings, each source and each channel, and list the hosts used."""
    from forenote.reports.words import plain
    from forenote.service.assembly import utc_now
    from forenote.service.checkup import Checkup

    checkup, failed = Checkup(config, utc_now(), send), []
    for finding in checkup.findings():
        first, *rest = map(plain, finding.lines)
        click.echo("\n".join([f"{finding.verdict:7}{finding.subject}: {first}", *(f"{'':9}{line}" for line in rest)]))
        failed += [finding.subject] if finding.verdict == "FAILED" else []
    click.echo(f"\nHosts to allow: {', '.join(sorted(set(checkup.hosts))) or 'none'}")
    if failed:
        raise ForenoteError(f"Not working: {', '.join(failed)}.")


@commands.command()
@with_config
@click.option("--once", is_flag=True, help="Poll each source, send what is due and end. For cron and Task Scheduler.")
def run(config: "Config", once: bool) -> None:
    """Watch the sources, and tell the channels what changes.

    With --once, the exit code is 1 if a source failed, a release is held, or a message could not be delivered.
    """
    from forenote.service import outage
    from forenote.service.loop import Service

    if not config.sources and not config.kafka:
        raise ForenoteError(f"{config.path.name} has no [[source]] yet, so there is nothing to watch.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log = logging.getLogger("forenote")
    log.setLevel(logging.INFO)
    if not config.channels:
        log.warning(
            "%s has no [[channel]], so nobody is told. `forenote status` shows what is found.", config.path.name
        )
    with outage.open_store(config) as store, Service(config, store) as service:

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # A second Ctrl+C ends it at once.
            threading.Thread(target=service.stop).start()  # This thread may hold the lock that stopping needs.

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        if once:
            if troubles := service.once():
                raise ForenoteError("\n".join(troubles))
            return
        from forenote.web.server import alongside

        with alongside(config, store, service.metrics, service.clock) as address:
            if address:
                log.info("The page is at %s", address)
            service.run()
    log.info("Stopped.")


@commands.command()
@with_config
@click.option("--port", type=click.IntRange(0, 65535), help="Instead of the one in the settings; 0 takes any free one.")
def serve(config: "Config", port: int | None) -> None:
    """Show the web page.

    Serves the page, its JSON API and /metrics from what is stored. It polls no source and sends no message:
    `forenote run` does that, and serves the page too.
    """
    from forenote.core.metrics import Metrics
    from forenote.service.assembly import utc_now
    from forenote.store.listings.series import source_names
    from forenote.web.server import Server

    if port is not None:
        config = replace(config, web=config.web.model_copy(update={"port": port}))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with config.open_store() as store:
        with store.read() as connection:
            if not source_names(connection):
                click.echo("There are no figures yet. `forenote run --once` loads them, and the page then shows them.")
        server = Server(config, store, Metrics(), utc_now)
        with contextlib.suppress(KeyboardInterrupt):
            click.echo(f"Forenote is at {server.address} (Ctrl+C stops it)")
            while True:
                time.sleep(3600)
        server.stop()


@commands.command(short_help="Judge the figures on Kafka. Several workers share the work.")
@with_config
@click.option("--metrics-port", type=click.IntRange(0, 65535), help="Serve /metrics and /health on this port.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="The address to serve them on.")
@click.option(
    "--accept-changes",
    is_flag=True,
    help="Go on after a topic was created again or lost messages, or [kafka] partitions changed.",
)
@click.option("--verbose", is_flag=True, help="Log what Faust and the Kafka clients do, too.")
def worker(config: "Config", metrics_port: int | None, metrics_host: str, accept_changes: bool, verbose: bool) -> None:
    """Judge the figures on Kafka, relay the inbox and publish episodes, until Ctrl+C.

    Start as many as [kafka] partitions, beside one `forenote run`, which polls the sources and sends the alerts.
    """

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
        config.kafka,
        config.folder,
        config.open_store,
        config.runner(),
        metrics,
        rollups=config.rollups,
        zone=config.zone,
    )
    if metrics_port is not None:
        port = Endpoint(metrics, metrics_port, metrics_host).port
        logging.getLogger("forenote").info("Serving /metrics and /health on %s:%d.", metrics_host, port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        worker.run(accept_changes)


@commands.command(short_help="Start a local Kafka broker, to try Kafka without Docker.")
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True)
@click.option(
    "--data",
    type=FOLDER,
    default="forenote-broker",
    show_default=True,
    help="Where it keeps its topics and its log.",
)
def broker(port: int, data: Path) -> None:
    """Start one Apache Kafka broker on 127.0.0.1, until Ctrl+C. It is for trials: it has no login and no replica.

    It needs Java 17, and Maven to fetch Kafka (45 MB) the first time.
    """
    from forenote.streams.kafka.broker import KAFKA_VERSION, LocalBroker

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(f"Starting Apache Kafka {KAFKA_VERSION}.", err=True)
    with contextlib.suppress(KeyboardInterrupt), LocalBroker(data, port) as broker:
        click.echo(f'Ready. Put this in forenote.toml:\n\n[kafka]\nbootstrap = "{broker.address}"\n')
        broker.wait()
