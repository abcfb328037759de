"""What is on record in the store: shown, written out, copied or moved."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from forenote.cli.options import FILE, FOLDER, pairs, with_config
from forenote.core.errors import SettingsError, StoreError

if TYPE_CHECKING:
    from forenote.settings.config import Config

commands = click.Group()


@commands.command()
@with_config
@click.option("--all", "everything", is_flag=True, help="Cut no list short, and show how each source was read.")
@click.option("--series", is_flag=True, help="List every series with its id and last period instead.")
def status(config: "Config", everything: bool, series: bool) -> None:
    """Show open episodes, the state of the sources, and the outbox."""
    from forenote.service import assembly, outage_marks, status

    messaging, now = assembly.messaging(config), assembly.utc_now()
    for line in outage_marks.status_lines(config.folder, config.zone):
        click.echo(line)
    with assembly.existing_store(config) as store, store.read() as connection:
        for line in (
            status.series_lines(connection) if series else status.overview(connection, messaging, now, everything)
        ):
            click.echo(line)


@commands.command()
@with_config
@click.argument("which", nargs=-1)
@click.option("--period", metavar="PERIOD", help="Explain this period, whether or not it raised an alert.")
@click.option("--as-of", metavar="DATE", help="Compare today's figures with those known at the end of this day.")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE.xlsx", help="Also write the whole history.")
def explain(config: "Config", which: tuple[str, ...], period: str | None, as_of: str | None, out: Path | None) -> None:
    """Show why an alert came, or why none did: the figures as then known beside today's, with the arithmetic.

    WHICH is an episode's or a series' id, or labels such as Syria or origin=Syria.
    """
    from forenote.reports.files import write_file
    from forenote.service import assembly, explanation, lookup

    when = lookup.instant(as_of, config.zone) if as_of else None
    with assembly.existing_store(config) as store, store.read() as connection:
        lines, views = explanation.explain(connection, which, period, when, config.policy, config.zone)
    click.echo("\n".join(lines))
    if out:
        write_file(out, explanation.as_workbook(views, lines[-1].strip()))
        click.echo(f"Wrote {out}")


@commands.command()
@with_config
@click.option("--out", type=FOLDER, help="By default the digest's folder.")
@click.option("--days", type=click.IntRange(1, 3660), default=7, show_default=True, help="How far back changes count.")
@click.option("--language", metavar="CODE", help="Such as de, fr or es. By default the unit's.")
@click.option(
    "--month", metavar="2015-09", help="Write the situation report for this month. The options below need it."
)
@click.option(
    "--format",
    "formats",
    type=click.Choice(["docx", "pdf", "html"]),
    multiple=True,
    help="By default docx. Repeatable.",
)
@click.option("--as-of", metavar="DATE", help="Take the figures as known at the end of this day.")
@click.option(
    "--source", "sources", metavar="NAME", multiple=True, help="Only this source. Repeatable: the first leads."
)
@click.option(
    "--comment", "comments", metavar="PART=TEXT", multiple=True, callback=pairs, help="Such as summary=... Repeatable."
)
@click.option("--template", type=FILE, help="The unit's own Word file to start from.")
@click.option("--exact", is_flag=True, help="Do not mask small counts.")
def report(
    config: "Config", out: Path | None, days: int, month: str | None, language: str | None, **monthly: Any
) -> None:
    """Write a month's situation report, or else the digest as it stands now. Each has a workbook. Nothing is sent."""
    if month is None and any(monthly.values()):
        raise click.UsageError("These options are for the monthly report. Add --month, such as --month 2015-09.")
    if month is not None and click.get_current_context().get_parameter_source("days") is not ParameterSource.DEFAULT:
        raise click.UsageError("--days is for the digest, and cannot go with --month.")
    if month is None:
        written = _digest(config, out, days, language or config.language)
    else:
        written = _monthly(config, out, month, language=language, **monthly)
    for path in written:
        click.echo(f"Wrote {path}")


def _monthly(
    config: "Config",
    out: Path | None,
    month: str,
    formats: tuple[str, ...],
    as_of: str | None,
    comments: dict[str, list[str]],
    **options: Any,
) -> list[Path]:
    from forenote.api import monthly
    from forenote.service import lookup

    when = lookup.instant(as_of, config.zone) if as_of else None
    texts = {part: "\n".join(own) for part, own in comments.items()}
    return monthly.report(month, formats or "docx", config=config, out=out, as_of=when, comments=texts, **options)


def _digest(config: "Config", out: Path | None, days: int, language: str) -> list[Path]:
    from forenote.alerts.digest_message import write_digest
    from forenote.service import assembly

    now = assembly.utc_now()
    folder = out or config.folder / config.digest.folder
    with assembly.existing_store(config) as store:
        return write_digest(
            store, replace(assembly.messaging(config), language=language), now - timedelta(days=days), now, folder
        )


@commands.command()
@with_config
@click.option("--as-of", metavar="DATE", help="The end of this day, or a time. By default now.")
@click.option("--out", type=FOLDER, help="By default audit-DATE.")
@click.option("--exact", is_flag=True, help="Do not mask small counts.")
def export(config: "Config", as_of: str | None, out: Path | None, exact: bool) -> None:
    """Write the audit record: what was known, what was decided, and who was told."""
    from forenote.reports.masking import Mask
    from forenote.reports.words import counted
    from forenote.service import assembly, audit, lookup

    when = lookup.instant(as_of, config.zone) if as_of else assembly.utc_now().astimezone(config.zone)
    folder = out or Path(f"audit-{when:%Y-%m-%d}")
    with assembly.existing_store(config) as store, store.read() as connection:
        counts = audit.export(connection, when, Mask(0 if exact else config.alerts.mask_below), folder)
    click.echo(f"As of {when:%Y-%m-%d %H:%M %Z}:")
    for name, count in counts.items():
        click.echo(f"  {folder / name}: {counted(count, 'row')}")


@commands.command()
@with_config
@click.argument("target", required=False, type=click.Path(path_type=Path))
def backup(config: "Config", target: Path | None) -> None:
    """Copy the store to a file, safely while the service runs.

    TARGET is a new file, or a folder. By default it is the folder `backups` beside the settings.
    """
    from forenote.reports.files import draft_file
    from forenote.service import assembly
    from forenote.store.backup import back_up

    with assembly.existing_store(config) as store:
        if target is None or target.is_dir():
            name = f"forenote-{assembly.utc_now():%Y%m%d-%H%M%S}.{'db' if store.is_sqlite else 'dump'}"
            target = (target or config.folder / "backups") / name
        if target.exists():
            raise StoreError(f"{target} exists already. Give another name.")
        with draft_file(target) as draft:
            back_up(store, draft)
    click.echo(f"Wrote {target}")


@commands.command(short_help="Carry the SQLite store over to PostgreSQL.")
@with_config
@click.option(
    "--from",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The SQLite file. By default forenote.db beside the settings.",
)
def migrate(config: "Config", file: Path | None) -> None:
    """Copy the whole SQLite store into the empty PostgreSQL database that [database] names.

    Figures, episodes, what was sent and what analysts did all come along, so no alert is sent again.
    Stop `forenote run` first. The SQLite file is kept.
    """
    from forenote.settings.config import STORE_FILE
    from forenote.store.copy import copy
    from forenote.store.database import Store
    from forenote.store.leadership import Leadership

    file = file or config.folder / STORE_FILE
    location = config.store_location()
    if not isinstance(location, str) or location.startswith("sqlite"):
        raise SettingsError(
            f"First give {config.path.name} a [database] section with the URL of a PostgreSQL database."
        )
    if not file.is_file():
        raise StoreError(f"There is no {file}. Name the SQLite store with --from.")
    with Store(file) as source, Store(location) as target:
        lead = Leadership(source)
        try:
            copied = copy(source, target)
        finally:
            lead.release()
    click.echo(
        f"Copied {sum(copied.values()):,} rows of {len(copied)} tables to {target.name}: {copied['series']:,} series, "
        f"{copied['observations']:,} figures and {copied['episodes']:,} episodes. {file.name} is no longer used."
    )
