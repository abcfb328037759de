"""`forenote reconcile`."""

from pathlib import Path

import click

from forenote.cli.forecast_options import FILE, out_option


@click.command()
@click.argument("files", nargs=-1, type=FILE, required=True)
@click.option("--reference", multiple=True, metavar="COUNTRY", help="A country that counts its immigrants rightly.")
@click.option("--beliefs", type=FILE, help="Experts' ranges for coverage: country, side, low, high.")
@out_option
def command(files: tuple[Path, ...], reference: tuple[str, ...], beliefs: Path | None, out: Path | None) -> None:
    """Make one estimate of each flow from what its sending and its receiving country report.

    FILES have the columns sending, receiving, year, reported_by_sender and reported_by_receiver. A later file updates
    the earlier ones.
    """
    from forenote.api.reconciling import Reconciliation, reconcile

    if out:
        Reconciliation.make_room(out, [*files, beliefs])
    found = reconcile(
        files, reference=[name.strip() for given in reference for name in given.split(",")], beliefs=beliefs
    )
    click.echo(str(found))
    if out:
        found.write(out)
        click.echo(f"Wrote flows.csv, factors.csv and {out / found.REPORT}")
