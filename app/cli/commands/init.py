"""forenote init"""

import re
from pathlib import Path

import click

from forenote.cli.options import config_option

_OWN_FILE = """\
# A CSV or workbook, a folder or a pattern. `forenote read FILE` shows how it is understood.
[[source]]
name = "{name}"   # messages use it, so change it now if it says too little
kind = "file"
path = {path}
# credit = "Asylum Office"   # named in every message
"""


@click.command()
@config_option
@click.option(
    "--preset", "presets", multiple=True, metavar="NAME", help="Public sources: europe, channel or us-border."
)
@click.option("--file", "data", multiple=True, metavar="PATH", help="Your own table, or a folder of them. Repeatable.")
@click.option("--templates", type=click.Path(path_type=Path), help="Only copy the message templates to this folder.")
def command(config_path: Path, presets: tuple[str, ...], data: tuple[str, ...], templates: Path | None) -> None:
    """Write a commented settings file."""
    import json
    import os
    import tomllib
    from importlib import resources
    from string import Template

    from forenote.core.errors import SettingsError

    if templates:
        _copy_templates(templates)
        return
    known = {
        one.name.removesuffix(".toml"): one for one in resources.files("forenote.ingest").joinpath("presets").iterdir()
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
    for settings in (one for one in sources if one["kind"] == "gdelt"):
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
    return next(one for one in choices if one.casefold() not in taken)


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
