"""Setting a monitor up, and running it."""

import contextlib
import json
import logging
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from forenote.cli.options import FOLDER, config_option, match_option, with_config
from forenote.cli.table_options import show_reading, table_options
from forenote.core.errors import ForenoteError, SettingsError

if TYPE_CHECKING:
    from forenote.ingest.tables.options import TableOptions
    from forenote.settings.config import Config

commands = click.Group()


_OWN_FILE = "A CSV or workbook, a folder or a pattern. Messages use the name, so change it now if it says too little."


@commands.command()
@config_option
@click.option(
    "--preset", "presets", multiple=True, metavar="NAME", help="Public sources: europe, channel or us-border."
)
@click.option("--file", "data", multiple=True, metavar="PATH", help="Your own table, or a folder of them. Repeatable.")
@click.option("--templates", type=click.Path(path_type=Path), help="Only copy the message templates to this folder.")
@table_options
def init(
    config_path: Path, presets: tuple[str, ...], data: tuple[str, ...], templates: Path | None, table: "TableOptions"
) -> None:
    """Write a commented settings file. Each --file is read first, and a terminal asks about what is ambiguous."""
    from forenote.service.first_run import write_starter
    from forenote.settings import document, new_sources

    if templates:
        _copy_templates(templates)
        return
    known = new_sources.presets()
    if unknown := [name for name in presets if name not in known]:
        raise SettingsError(f'There is no preset "{unknown[0]}". The presets are {", ".join(known)}.')
    if config_path.exists():
        raise SettingsError(f"{config_path} exists already, and is left as it is.")
    text, folder = "\n".join(known[name] for name in dict.fromkeys(presets)), config_path.absolute().parent
    folder.mkdir(parents=True, exist_ok=True)
    for path in dict.fromkeys(given if Path(given).is_absolute() else os.path.relpath(given, folder) for given in data):
        name = new_sources.name_of_file(path, (source["name"] for source in document.tables(text, "source")))
        block = {"name": name, "kind": "file", "path": path} | table.model_dump(mode="json", exclude_defaults=True)
        text = document.added(text, "source", _readable(block, folder), _OWN_FILE)
    write_starter(config_path, text)
    todo = "Add a [[channel]], then run `forenote check` and `forenote run`. `forenote run --setup` does it on the page"
    click.echo(f"Wrote {config_path}. {todo if text else '`forenote run` opens a page on which to add the rest'}.")
    _print_backfill_cost(document.tables(text, "source"))


def _readable(block: dict[str, object], folder: Path) -> dict[str, object]:
    """With the options that the table needs."""
    from forenote.service.assembly import utc_now
    from forenote.settings import new_sources, questions

    while isinstance(found := new_sources.trial(block, folder, utc_now()), questions.Question):
        answers = [answer for answer in found.answers if block | answer != block]
        if not (answers and _can_ask()):
            raise SettingsError(f"{found.full} Nothing was written.")
        choices = (f"  {number}. {questions.caption(answer)}" for number, answer in enumerate(answers, 1))
        click.echo("\n".join([found.about, *choices]))
        block |= answers[click.prompt("Which is it?", type=click.IntRange(1, len(answers))) - 1]
    show_reading(found)
    return block


def _can_ask() -> bool:
    return sys.stdin.isatty()


def _print_backfill_cost(sources: list[dict[str, object]]) -> None:
    for settings in (source for source in sources if source["kind"] == "gdelt"):
        from forenote.ingest.sources.gdelt import GdeltSource

        news = GdeltSource.model_validate(settings)
        requests, gigabytes = news.backfill_cost()
        click.echo(
            f'The source "{news.name}" begins with {news.backfill.days} days of GDELT, newest first: about '
            f"{round(requests, -3):,} requests and {gigabytes:.1f} GB. A shorter backfill costs less."
        )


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
    "--role", type=click.Choice(["viewer", "analyst", "admin", "entry", "expert"]), default="viewer", show_default=True
)
@match_option("The series of a login for entry.")
@click.password_option(help="Asked for if left out, which keeps it out of the shell's history.")
def password(name: str, role: str, match: dict[str, list[str]], password: str) -> None:
    """Make a login for the web page.

    Prints the lines to add to forenote.toml. They hold a hash, not the password. An analyst can acknowledge,
    silence and approve. An admin can also change the settings.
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
@config_option
@click.option("--once", is_flag=True, help="Poll each source, send what is due and end. For cron and Task Scheduler.")
@click.option("--setup", is_flag=True, help="Print a link that makes the first administrator of existing settings.")
def run(config_path: Path, once: bool, setup: bool) -> None:
    """Watch the sources, and tell the channels what changes.

    In a folder without settings, it opens a page on which to set Forenote up.

    With --once, the exit code is 1 if a source failed, a release is held, or a message could not be delivered.
    """
    from forenote.service import first_run, outage
    from forenote.service.loop import Service
    from forenote.settings.config import STORE_FILE, load

    if once and setup:
        raise click.UsageError("--setup needs the page, which --once does not serve.")
    # A mistyped --config, or settings that have gone from beside their store, must not start a new monitor.
    is_named = click.get_current_context().get_parameter_source("config_path") is not ParameterSource.DEFAULT
    if not (once or config_path.exists()) and (setup or not (is_named or Path(STORE_FILE).exists())):
        first_run.write_starter(config_path)
    config = load(config_path)
    invites = not once and first_run.offers_setup(config, setup)
    has_page = invites or (not once and any(login.role == "admin" for login in config.web.login))
    if not (config.sources or config.kafka or has_page):
        raise ForenoteError(f"{config.path.name} has no [[source]] yet, so there is nothing to watch.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log = logging.getLogger("forenote")
    log.setLevel(logging.INFO)
    if (config.sources or config.kafka) and not config.channels:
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
        from forenote.web.admin.first_login import Invitation
        from forenote.web.server import alongside

        invitation = Invitation(service.clock()) if invites else None
        with alongside(config, store, service.metrics, service.clock, invitation) as address:
            if address and invitation:
                link = invitation.link(address)
                click.echo(f"To set Forenote up, open this link within an hour. It works once.\n\n  {link}\n")
                click.echo("Leave this window open: Forenote runs until you close it or press Ctrl+C.")
                first_run.open_in_browser(link, config.folder)
            elif address:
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
    from forenote.service.workers import work
    from forenote.streams.kafka.cluster import LIBRARY_LOGS

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", level=logging.CRITICAL)
    logging.getLogger("forenote").setLevel(logging.INFO)
    for log in LIBRARY_LOGS if verbose else ():
        log.setLevel(logging.INFO)
    metrics = Metrics()
    if metrics_port is not None:
        port = Endpoint(metrics, metrics_port, metrics_host).port
        logging.getLogger("forenote").info("Serving /metrics and /health on %s:%d.", metrics_host, port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        work(config, metrics, accept_changes)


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
