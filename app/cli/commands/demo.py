"""`forenote demo`."""

import sys
from pathlib import Path

import click


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to, after which it ends.  [default: forenote-demo, and offer the web page]",
)
@click.pass_context
def command(context: click.Context, out: Path | None) -> None:
    """Replay a simulated scenario, print its alerts and write a report."""
    from datetime import UTC, datetime

    from forenote.api.history import replay
    from forenote.cli.commands import serve
    from forenote.core import periods
    from forenote.evaluation import scenario
    from forenote.service import demo

    folder = out or Path("forenote-demo")
    folder.mkdir(parents=True, exist_ok=True)
    click.echo("SIMULATED DATA: four years of weekly asylum applications, for invented offices and countries.\n")
    scenario.write(folder / demo.DATA_FILE, datetime.now(UTC).date())
    done = replay(folder / demo.DATA_FILE)
    done.title, done.simulated = "a simulated scenario", True
    done.write(folder)
    for event in sorted(done.events, key=lambda event: event.period):
        what = f"{'rise' if event.direction == 'up' else 'fall'} {event.kind}"
        level = f" ({event.level})" if event.is_alert else ""
        click.echo(f"{periods.label(event.series.frequency, event.period)}  {event.series.title}: {what}{level}")
        click.echo(click.wrap_text(event.reason, 100, " " * 12, " " * 12))
    click.echo(f"\n{done}\nWrote alerts.csv, points.csv and {folder / 'report.html'}")
    if not demo.set_up(folder):
        click.echo(f"{folder} holds a monitor of its own, so none was set up there for the demo.")
        return
    click.echo(f'See it as a web page: forenote serve --config "{folder / "forenote.toml"}"')
    if out is None and sys.stdin.isatty() and click.confirm("Start that page now?", default=True):
        context.invoke(serve.command, config_path=folder / "forenote.toml")
