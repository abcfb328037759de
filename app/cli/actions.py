"""What analysts decide: on alerts, figures, silences, held messages and releases."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forenote.cli.options import author_option, with_config
from forenote.core.errors import ForenoteError

if TYPE_CHECKING:
    from forenote.actions.analyst import Analyst
    from forenote.core.records import Series
    from forenote.settings.config import Config

commands = click.Group()


@contextlib.contextmanager
def _acting(config: "Config", author: str | None) -> Iterator["Analyst"]:
    from forenote.actions.analyst import Analyst
    from forenote.service import assembly

    with assembly.existing_store(config) as store, store.write() as connection:
        yield Analyst(connection, assembly.author_of(author), assembly.utc_now(), config.runner())


def _tell(series: "Series", message: str) -> None:
    """What was done, once it is stored."""
    from forenote.reports.words import plain
    from forenote.service import lookup

    click.echo(f"{lookup.describe(series)}: {plain(message)}")


@commands.command()
@with_config
@click.argument("which", nargs=-1)
@author_option
@click.option("--note", default="", help="For colleagues.")
def ack(config: "Config", which: tuple[str, ...], author: str | None, note: str) -> None:
    """Acknowledge an alert. That stops reminders; its worsening and its end are still told.

    WHICH is an episode's id, or labels such as Syria or origin=Syria.
    """
    from forenote.service import lookup

    with _acting(config, author) as analyst:
        episode = lookup.one_episode(analyst.connection, which)
        lookup.require_open(episode)
        change = analyst.acknowledge(episode, note)
    _tell(episode.alert.series, change.message)


@commands.command()
@with_config
@click.argument("which", nargs=-1)
@click.option("--reason", default="", help="What really happened. It is required, except with --undo.")
@author_option
@click.option("--exclude", is_flag=True, help="Also leave its periods out of the baseline, which withdraws the alert.")
@click.option("--undo", is_flag=True, help="Take the mark back. `forenote exclude --undo` puts periods back.")
def false_alarm(
    config: "Config", which: tuple[str, ...], reason: str, author: str | None, exclude: bool, undo: bool
) -> None:
    """Record that an alert was a false alarm.

    WHICH is an episode's id, or labels such as Syria or office=North.
    """
    from forenote.service import lookup

    if undo and exclude:
        raise click.UsageError("Give --undo or --exclude, not both.")
    if not undo and not reason.strip():
        raise click.UsageError("Say what really happened with --reason.")
    with _acting(config, author) as analyst:
        episode = lookup.one_episode(analyst.connection, which)
        if undo:
            change = analyst.undo_false_alarm(episode, reason)
        else:
            change = analyst.mark_false_alarm(episode, reason, exclude)
    _tell(episode.alert.series, change.message)


@commands.command()
@with_config
@click.argument("which", nargs=-1, required=True)
@click.option("--period", metavar="PERIOD", help="2024-03, or a day in the period. By default every doubted figure.")
@author_option
@click.option("--note", default="", help="For colleagues, such as who checked it.")
def confirm(config: "Config", which: tuple[str, ...], period: str | None, author: str | None, note: str) -> None:
    """Confirm that a figure which is doubted as a possible data error is right.

    WHICH is an id, or labels such as Syria or office=North. A later revision of the figure is judged afresh.
    """
    from forenote.service import lookup

    with _acting(config, author) as analyst:
        series = lookup.one_series(analyst.connection, which)
        change = analyst.confirm(
            series, lookup.stored_periods(analyst.connection, series, period) if period else None, note
        )
    _tell(series, change.message)


@commands.command()
@with_config
@click.argument("which", nargs=-1, required=True)
@click.option("--period", "--from", "first", required=True, metavar="PERIOD", help="2024-03, or a day in the period.")
@click.option("--to", "last", metavar="PERIOD", help="The last period, for several.")
@click.option("--reason", default="", help="Why, for colleagues and the audit record.")
@author_option
@click.option("--all", "every", is_flag=True, help="Take every series that matches, not just one.")
@click.option("--undo", is_flag=True, help="Put the periods back.")
def exclude(
    config: "Config",
    which: tuple[str, ...],
    first: str,
    last: str | None,
    reason: str,
    author: str | None,
    every: bool,
    undo: bool,
) -> None:
    """Leave periods out of a series' baseline. An alert that rested on them is withdrawn.

    WHICH is an id, or labels such as Syria or office=North. The figures themselves stay on record.
    """
    from forenote.service import lookup

    changes = {}
    with _acting(config, author) as analyst:
        chosen = (
            lookup.all_series(analyst.connection, which) if every else [lookup.one_series(analyst.connection, which)]
        )
        for series, days in lookup.periods_of_each(analyst.connection, chosen, first, last).items():
            changes[series] = (
                analyst.put_back(series, days, reason) if undo else analyst.leave_out(series, days, reason)
            )
    for series, change in changes.items():
        _tell(series, change.message)


@commands.command()
@with_config
@click.argument("which", nargs=-1)
@click.option("--until", "--for", metavar="WHEN", help="A weekday, a date or time, or a span such as 3d.")
@click.option("--reason", default="", help="Why, for colleagues and the audit record.")
@author_option
@click.option("--lift", metavar="ID", help="End this silence now.")
def silence(
    config: "Config", which: tuple[str, ...], until: str | None, reason: str, author: str | None, lift: str | None
) -> None:
    """Hold back new alerts for some series for a while, or list the silences.

    WHICH is an id or labels. KEY=VALUE pairs, such as office=North or source=applications, also take series that
    appear later. A sum's silence covers its parts. What is still open when the silence ends is told then.
    """
    from forenote.core.selection import Match
    from forenote.reports.words import moment
    from forenote.service import assembly, lookup, status
    from forenote.store import silences

    if (which or until or reason) and not (which and until and reason):
        raise click.UsageError("A silence needs the series, --until and --reason.")
    now = assembly.utc_now()
    messaging = assembly.messaging(config)
    with assembly.existing_store(config) as store, store.write() as connection:
        if lift:
            lifted = silences.lift(connection, lift, assembly.author_of(author), now)
            said = f"Lifted silence {lift}." if lifted else f"Silence {lift} had ended already."
        elif until:
            found, end = lookup.all_series(connection, which), lookup.expiry(until, config.zone, now)
            paired = all("=" in word for word in which)
            match = lookup.match_of(which) if paired else Match.of({"series": [series.id for series in found]})
            silence = silences.add(connection, match, assembly.author_of(author), reason, end, now)
            what = lookup.describe(found[0]) if len(found) == 1 else f"{len(found):,} series"
            said = f"Silenced {what} until {moment(end, config.zone)}. To undo: forenote silence --lift {silence.id}"
        else:
            said = "\n".join(status.silence_lines(connection, messaging, now)).strip() or "No silence is in force."
    click.echo(said)


@commands.command()
@with_config
@click.argument("message", required=False)
@click.option("--decline", is_flag=True, help="Do not send it.")
@click.option("--reason", default="", help="Why it is declined.")
@author_option
def approve(config: "Config", message: str | None, decline: bool, reason: str, author: str | None) -> None:
    """Release a message that a route holds for approval. Without an id, show those that wait."""
    from forenote.service import assembly
    from forenote.store import messages, outbox

    with assembly.existing_store(config) as store, store.write() as connection:
        if not message:
            texts = []
            for waiting in reversed(messages.held(connection)):
                targets = ", ".join(row.target for row in outbox.of_message(connection, waiting.id))
                texts.append(f"==== {waiting.id}, to {targets}\n{waiting.subject}\n\n{waiting.text}\n")
            if outdated := len(messages.outdated(connection)):
                texts.append(f"Out of date, and written anew in the next round of `forenote run`: {outdated}")
            said = "\n".join(texts) or "No message waits for approval."
        elif len(chosen := messages.starting_with(connection, message)) != 1:
            raise ForenoteError("No single message has that id. `forenote approve` shows those that wait.")
        elif decline:
            changed = messages.decline(connection, chosen[0].id, assembly.author_of(author), reason, assembly.utc_now())
            said = f"{'Declined' if changed else 'Declined already'}: {chosen[0].subject}"
        else:
            changed = messages.approve(connection, chosen[0].id, assembly.author_of(author), assembly.utc_now())
            said = f"{'Approved, for `forenote run` to send' if changed else 'Approved already'}: {chosen[0].subject}"
    click.echo(said)


@commands.command()
@with_config
@click.argument("release", required=False)
@click.option("--accept", is_flag=True, help="Store a held or undone release as it is.")
@click.option("--discard", is_flag=True, help="Drop the held release.")
@click.option("--renamed", is_flag=True, help="Confirm the renames that the figures suggest.")
@click.option("--rename", "names", nargs=2, multiple=True, metavar="OLD NEW", help="A column or label was renamed.")
@click.option("--undo", is_flag=True, help="Take a stored release out, or take back a decision.")
@click.option("--reason", default="", help="Why, for colleagues and the audit record.")
@author_option
@click.option("--source", metavar="NAME", help="List the releases of this source alone.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write every difference to a CSV file.")
def releases(
    config: "Config",
    release: str | None,
    accept: bool,
    discard: bool,
    renamed: bool,
    names: tuple[tuple[str, str], ...],
    undo: bool,
    reason: str,
    author: str | None,
    source: str | None,
    out: Path | None,
) -> None:
    """List held and stored releases, show what one changes, or decide on it.

    RELEASE is the first digits of an id. A held release clears by itself once its source is mended.
    """
    from forenote.actions.releases import deciding, describing, finding, preview
    from forenote.reports.files import write_csv
    from forenote.reports.words import counted, plain
    from forenote.service import assembly

    if (acts := accept + discard + undo + bool(renamed or names)) > 1:
        raise click.UsageError("Give only one of --accept, --discard, --rename and --undo.")
    if (acts or out) and not release:
        raise click.UsageError("Give the release's id. `forenote releases` lists them.")
    now = assembly.utc_now()
    with assembly.existing_store(config) as store, (store.write if acts else store.read)() as connection:
        if not release:
            said = list(describing.release_list(connection, source, config.zone))
        elif acts:
            act = deciding.ReleaseReview(connection, config, assembly.author_of(author), reason, now)
            decide = act.accept if accept else act.discard if discard else act.undo
            said = [plain((act.rename(release, dict(names)) if renamed or names else decide(release)).message)]
        else:
            found = finding.find(connection, release)
            foreseen = preview.preview(connection, found, config)
            said = list(describing.release_lines(found, foreseen, config.zone))
            if out and foreseen:
                said.append(f"Wrote {counted(write_csv(out, foreseen.differences.table()), 'row')} to {out}")
    click.echo("\n".join(said))
