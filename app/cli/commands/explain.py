"""forenote explain"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command()
@config_option
@click.argument("which", nargs=-1)
@click.option("--period", metavar="PERIOD", help="Explain this period, whether or not it raised an alert.")
@click.option("--as-of", metavar="DATE", help="Compare today's figures with those known at the end of this day.")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE.xlsx", help="Also write the whole history.")
def command(config_path: Path, which: tuple[str, ...], period: str | None, as_of: str | None, out: Path | None) -> None:
    """Show why an alert came, or why none did: the figures as then known beside today's, with the arithmetic.

    WHICH is an episode's or a series' id, or labels such as Syria or origin=Syria.
    """
    from forenote.config import load
    from forenote.reports.files import write_file
    from forenote.service import assembly, explanation, lookup

    config = load(config_path)
    when = lookup.instant(as_of, config.zone) if as_of else None
    with assembly.existing_store(config) as store, store.read() as connection:
        lines, views = explanation.explain(connection, which, period, when, config.policy, config.zone)
    click.echo("\n".join(lines))
    if out:
        write_file(out, explanation.as_workbook(views, lines[-1].strip()))
        click.echo(f"Wrote {out}")
