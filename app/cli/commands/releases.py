"""forenote releases"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("release", required=False)
@click.option("--accept", is_flag=True, help="Store the held release as it is.")
@click.option("--discard", is_flag=True, help="Drop the held release.")
@click.option("--renamed", is_flag=True, help="Confirm the renames that the figures suggest.")
@click.option("--rename", "names", nargs=2, multiple=True, metavar="OLD NEW", help="A column or label was renamed.")
@click.option("--undo", is_flag=True, help="Put back what stood before a stored release.")
@click.option("--reason", default="", help="Why, for colleagues and the audit record.")
@author_option
@click.option("--source", metavar="NAME", help="List the releases of this source alone.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write every difference to a CSV file.")
def command(
    config_path: Path,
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
    from forenote import release_actions
    from forenote.config import load
    from forenote.reports.files import write_csv
    from forenote.reports.words import counted, plain
    from forenote.service import assembly, status

    if (acts := accept + discard + undo + bool(renamed or names)) > 1:
        raise click.UsageError("Give only one of --accept, --discard, --rename and --undo.")
    if (acts or out) and not release:
        raise click.UsageError("Give the release's id. `forenote releases` lists them.")
    config, now = load(config_path), assembly.utc_now()
    with assembly.existing_store(config) as store, (store.write if acts else store.read)() as connection:
        if not release:
            said = list(status.release_list(connection, source, config.zone))
        elif acts:
            act = release_actions.Decider(connection, config, assembly.author_of(author), reason, now)
            decide = act.accept if accept else act.discard if discard else act.undo
            said = [plain((act.rename(release, dict(names)) if renamed or names else decide(release)).message)]
        else:
            found = release_actions.find(connection, release)
            differences = release_actions.differences(connection, found, config)
            said = list(status.release_lines(found, differences, config.zone))
            if out and differences:
                said.append(f"Wrote {counted(write_csv(out, differences.table()), 'row')} to {out}")
    click.echo("\n".join(said))
