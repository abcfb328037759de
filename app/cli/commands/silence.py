"""forenote silence"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("which", nargs=-1)
@click.option("--until", "--for", metavar="WHEN", help="A weekday, a date or time, or a span such as 3d.")
@click.option("--reason", default="", help="Why, for colleagues and the audit record.")
@author_option
@click.option("--lift", metavar="ID", help="End this silence now.")
def command(
    config_path: Path, which: tuple[str, ...], until: str | None, reason: str, author: str | None, lift: str | None
) -> None:
    """Hold back new alerts for some series for a while, or list the silences.

    WHICH is an id or labels. KEY=VALUE pairs, such as office=North or source=applications, also take series that
    appear later. A sum's silence covers its parts. What is still open when the silence ends is told then.
    """
    from forenote.config import load
    from forenote.core.selection import Match
    from forenote.reports.words import moment
    from forenote.service import assembly, lookup, status
    from forenote.store import silences

    if (which or until or reason) and not (which and until and reason):
        raise click.UsageError("A silence needs the series, --until and --reason.")
    config, now = load(config_path), assembly.utc_now()
    messaging = assembly.messaging(config)
    with assembly.existing_store(config) as store, store.write() as connection:
        if lift:
            lifted = silences.lift(connection, lift, assembly.author_of(author), now)
            said = f"Lifted silence {lift}." if lifted else f"Silence {lift} had ended already."
        elif until:
            found, end = lookup.all_series(connection, which), lookup.expiry(until, config.zone, now)
            paired = all("=" in word for word in which)
            match = lookup.match_of(which) if paired else Match.of({"series": [one.id for one in found]})
            silence = silences.add(connection, match, assembly.author_of(author), reason, end, now)
            what = lookup.describe(found[0]) if len(found) == 1 else f"{len(found):,} series"
            said = f"Silenced {what} until {moment(end, config.zone)}. To undo: forenote silence --lift {silence.id}"
        else:
            said = "\n".join(status.silence_lines(connection, messaging, now)).strip() or "No silence is in force."
    click.echo(said)
