"""Past figures, from files or the store: read, replayed, scored and tuned on."""

import functools
import io
import math
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from forenote.cli import service
from forenote.cli.options import FILE, FOLDER, config_option
from forenote.cli.table_options import read_and_show, show_reading, table_options
from forenote.core.errors import SettingsError

if TYPE_CHECKING:
    from forenote.detectors.rules import Rules
    from forenote.evaluation.history import History
    from forenote.ingest.tables.options import TableOptions
    from forenote.settings.policy import LayeredPolicy

commands = click.Group()


_RULE_OPTIONS = (
    click.option("--sensitivity", type=float, help="0 to 10; higher gives earlier and more alerts.  [default: 5]"),
    click.option("--min-excess", type=float, metavar="PEOPLE", help="The least gap per 30 days worth an alert."),
    click.option("--direction", type=click.Choice(["both", "up", "down"]), help="Which breaks to report."),
    click.option(
        "--detector",
        metavar="NAME",
        help="One trigger: cusum, ewma, momentum, percentile or regression, "
        "or river's page_hinkley, adwin, kswin, ddm, eddm, fhddm, hddm_a or hddm_w.",
    ),
    click.option(
        "--set", "parameters", multiple=True, metavar="KEY=VALUE", help="A parameter, such as cusum.threshold=5."
    ),
)


def rule_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them on as `rules`."""

    @functools.wraps(command)
    def with_rules(*arguments: Any, parameters: tuple[str, ...], **options: Any) -> None:
        from forenote.api.common import settings
        from forenote.detectors.rules import Rules

        given = {name: options.pop(name) for name in ("sensitivity", "min_excess", "direction", "detector")}
        for parameter in parameters:
            key, equals, value = parameter.partition("=")
            section, _, name = key.strip().rpartition(".")
            table = given.setdefault(section or given["detector"] or "", {})
            if not (equals and (section or given["detector"]) and isinstance(table, dict)):
                raise SettingsError(
                    f'--set {parameter}: write the detector, parameter and value, as "cusum.threshold=5"'
                )
            table[name] = value
        command(*arguments, rules=settings(Rules, given), **options)

    decorated: Callable[..., None] = with_rules
    for option in reversed(_RULE_OPTIONS):
        decorated = option(decorated)
    return decorated


def history_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `files`, `table`, `source` and `config_path`, which `load_history` takes."""
    source = click.option(
        "--source", multiple=True, metavar="NAME", help="Without FILES, only this source. Repeatable."
    )
    return click.argument("files", nargs=-1, type=FILE)(table_options(source(config_option(command))))


def load_history(
    files: Sequence[Path], table: "TableOptions", source: Sequence[str], config_path: Path
) -> tuple["History", "LayeredPolicy"]:
    """Files are judged under the defaults, as in `replay`, unless --config names settings."""
    from forenote.evaluation import history
    from forenote.settings.policy import LayeredPolicy

    if files and source:
        raise click.UsageError("--source chooses from the store, so give no FILES with it.")
    if not files and table != type(table)():
        raise click.UsageError("Table options need FILES.")
    if files and click.get_current_context().get_parameter_source("config_path") is not ParameterSource.COMMANDLINE:
        policy = LayeredPolicy({}, [])
    else:
        from forenote.settings.config import load

        config = load(config_path)
        policy = config.policy
        if not files:
            with config.open_store() as store:
                return history.from_store(store, source), policy
    found = history.from_files(files, table)
    for reading in found.readings:
        show_reading(reading)
    return found, policy


def overridden(policy: "LayeredPolicy", keys: Mapping[str, Any]) -> "LayeredPolicy":
    """With these keys set for every series."""
    from forenote.core.selection import Match
    from forenote.settings.policy import LayeredPolicy

    return LayeredPolicy(policy.defaults, [*policy.layers, (Match(), keys)])


@commands.command()
@click.argument("file", type=click.Path(path_type=Path))
@table_options
def read(file: Path, table: "TableOptions") -> None:
    """Show how a file is understood.

    The figures go to standard output as CSV. Notes and rejected cells go to standard error.
    Options are needed only where a file is ambiguous, and the message then says which.
    """
    from forenote.api.common import load
    from forenote.reports.figures_table import print_figures

    [reading] = load(file, table).readings
    show_reading(reading, most=None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")
    print_figures(reading.observations, sys.stdout)


@commands.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--out", required=True, type=FOLDER, help="The folder to write to.")
@table_options
@rule_options
@click.option("--rollups/--no-rollups", default=True, help="Also judge the sum by each label and the sum of all.")
@click.option("--kafka", metavar="HOST:PORT", help="Go through this broker and real workers, on topics of its own.")
@click.option("--pace", type=click.FloatRange(min=0), metavar="SECONDS", help="With --kafka, the wait between periods.")
def replay(
    files: tuple[Path, ...],
    out: Path,
    table: "TableOptions",
    rules: "Rules",
    rollups: bool,
    kafka: str | None,
    pace: float | None,
) -> None:
    """Run history through the detectors, and write alerts.csv, points.csv and report.html."""
    from forenote.evaluation.replay import prepare

    if pace is not None and not kafka:
        raise click.UsageError("--pace needs --kafka.")
    prepare(() if kafka else files)
    from forenote.api import history
    from forenote.reports.files import refuse_overwriting

    refuse_overwriting(out, history.FILES, files)
    given = read_and_show(files, table)
    out.mkdir(parents=True, exist_ok=True)
    done = history.replay(given, out=out, rollups=rollups, kafka=kafka, pace=pace, **rules.model_dump())
    click.echo(f"{done}\nWrote alerts.csv, points.csv, the same for the sums, and {out / 'report.html'}")


@commands.command()
@click.option(
    "--out",
    type=FOLDER,
    help="The folder to write to, after which it ends.  [default: forenote-demo, and offer the web page]",
)
@click.pass_context
def demo(context: click.Context, out: Path | None) -> None:
    """Replay a simulated scenario, print its alerts and write a report."""
    from forenote.api import history
    from forenote.core import periods
    from forenote.evaluation import scenario
    from forenote.service import demo

    folder = out or Path("forenote-demo")
    folder.mkdir(parents=True, exist_ok=True)
    click.echo("SIMULATED DATA: four years of weekly asylum applications, for invented offices and countries.\n")
    scenario.write(folder / demo.DATA_FILE, datetime.now(UTC).date())
    done = history.replay(folder / demo.DATA_FILE)
    done.title, done.simulated = "a simulated scenario", True
    done.write(folder)
    for event in sorted(done.events, key=lambda event: event.period):
        what = f"{'rise' if event.direction == 'up' else 'fall'} {event.kind}"
        level = f" ({event.level})" if event.is_alert else ""
        click.echo(f"{periods.label(event.series.frequency, event.period)}  {event.series.title}: {what}{level}")
        click.echo(click.wrap_text(event.reason, 100, " " * 12, " " * 12))
    click.echo(f"\n{done}\nWrote alerts.csv, points.csv and {folder / 'report.html'}")
    _demo_watchlist(folder)
    if not demo.set_up(folder):
        click.echo(f"{folder} holds a monitor of its own, so none was set up there for the demo.")
        return
    click.echo(f'See it as a web page: forenote serve --config "{folder / "forenote.toml"}"')
    if out is None and sys.stdin.isatty() and click.confirm("Start that page now?", default=True):
        context.invoke(service.serve, config_path=folder / "forenote.toml")


def _demo_watchlist(folder: Path) -> None:
    from forenote.api.watchlist import Watchlist, watchlist
    from forenote.evaluation import scenario
    from forenote.reports import watchlist_words
    from forenote.service import demo

    conflict, news = folder / demo.CONFLICT_FILE, folder / demo.NEWS_FILE
    scenario.write_signals(conflict, news, datetime.now(UTC).date())
    found = watchlist(folder / demo.DATA_FILE, conflict=conflict, drivers={"news": news}).facts
    Watchlist(found, "a simulated scenario", [], simulated=True).write(folder)
    click.echo("\nCountries on watch, from simulated deaths in conflict:")
    for watch in (watch for watch in found.history if watch.month == watch.since):
        click.echo(f"{watch.name} came on watch in {watchlist_words.month(watch.since)}.")
        sentences = watchlist_words.evidence(watch.grounds[0]), watchlist_words.own_counts(watch.own)
        click.echo(click.wrap_text(" ".join(sentences), 100, " " * 12, " " * 12))
    click.echo(f"Wrote {folder / Watchlist.REPORT}")


_LONGEST_DELAY = timedelta(days=1000)


def _delay(context: click.Context, parameter: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    from forenote.core.settings import parse_duration

    try:
        delay = parse_duration(f"{text}d" if text.isdecimal() else text)
    except ValueError:
        delay = None
    # "2m" would be two minutes, and is surely meant as months.
    if delay is None or delay > _LONGEST_DELAY or text.strip().endswith(("m", "s")):
        raise click.BadParameter(f'write days or weeks, such as "45d" or "6w", up to {_LONGEST_DELAY.days} days')
    return delay


@commands.command()
@click.option("--out", required=True, type=FOLDER, help="The folder to write to.")
@click.option("--events", type=FILE, help="A table of rises that should have been warned of, with a column start.")
@click.option(
    "--delay",
    callback=_delay,
    metavar="DAYS",
    help="From a period's end to its publication, where no release dates it.  [default: 1, 3 or 30]",
)
@click.option(
    "--times", type=click.FloatRange(1.1, 20), default=2.0, show_default=True, help="How large injected breaks are."
)
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="How many series to compare methods on.")
@history_options
@rule_options
def evaluate(
    files: tuple[Path, ...],
    out: Path,
    events: Path | None,
    delay: timedelta | None,
    times: float,
    sample: int | None,
    table: "TableOptions",
    source: tuple[str, ...],
    config_path: Path,
    rules: "Rules",
) -> None:
    """Score the warnings on the history in FILES, or in the store, against other methods."""
    from forenote.evaluation.backtest import outputs, results, words
    from forenote.evaluation.backtest.event_list import read_events
    from forenote.reports.files import refuse_overwriting, write_files

    if math.isnan(times):
        raise click.UsageError("--times must be a number.")
    refuse_overwriting(out, [outputs.REPORT, *outputs.TABLES], [*files, events])
    history, present = load_history(files, table, source, config_path)
    policy = overridden(present, rules.model_dump(exclude_unset=True))
    in_force = Counter(map(policy, history.final.series))
    if all(own.direction in ("down", "none") for own in in_force):
        raise click.UsageError("Only rises are scored, and these settings report none. Give --direction both.")
    listed = read_events(events, history.final.series) if events else []
    out.mkdir(parents=True, exist_ok=True)
    found = results.run(history, policy, results.EvaluationOptions(listed, delay, times, sample))
    write_files(out, outputs.files(found) | {outputs.REPORT: outputs.html(found, words.settings(in_force))})
    click.echo(f"{words.summary(found)}\nWrote {', '.join(outputs.TABLES)} and {out / outputs.REPORT}")


@commands.command()
@click.option(
    "--alerts-per-month",
    "wanted",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="N",
    help="Find the settings that give about this many, over all series.",
)
@click.option(
    "--check-from",
    type=click.DateTime(["%Y-%m", "%Y"]),
    metavar="MONTH",
    help="Fit before this month and check from it on.  [default: the last third]",
)
@click.option("--sensitivity", type=click.FloatRange(0, 10), help="Preview this, or hold it while fitting.")
@click.option("--min-excess", type=click.FloatRange(0, 1e10), metavar="PEOPLE", help="The same for the minimum excess.")
@click.option("--out", type=FOLDER, help="Write every change, and a report, here.")
@history_options
def tune(
    files: tuple[Path, ...],
    wanted: float | None,
    check_from: datetime | None,
    sensitivity: float | None,
    min_excess: float | None,
    out: Path | None,
    table: "TableOptions",
    source: tuple[str, ...],
    config_path: Path,
) -> None:
    """Find or preview settings on FILES, or on the store, with the past alerts gained and lost. It changes nothing."""
    from forenote.core import periods
    from forenote.detectors.rules import Rules
    from forenote.evaluation.tuning import outputs, preview
    from forenote.evaluation.tuning.search import Goal
    from forenote.reports.files import refuse_overwriting, write_files
    from forenote.settings.policy import LayeredPolicy

    given = {
        key: value for key, value in (("sensitivity", sensitivity), ("min_excess", min_excess)) if value is not None
    }
    if wanted is None and not given:
        raise click.UsageError("Give --alerts-per-month, or a --sensitivity or --min-excess to preview.")
    if wanted is not None and len(given) > 1:
        raise click.UsageError("--alerts-per-month needs the sensitivity or the minimum excess to be left free.")
    if any(math.isnan(value) for value in (wanted or 0, *given.values())):
        raise click.UsageError("Give a number.")
    if check_from and wanted is None:
        raise click.UsageError("--check-from needs --alerts-per-month.")
    if out:
        refuse_overwriting(out, [outputs.CHANGES, outputs.REPORT], files)
    history, policy = load_history(files, table, source, config_path)

    def changed(keys: Mapping[str, float]) -> LayeredPolicy:
        """As the printed lines would have it: a last rule for chosen sources, and otherwise [detection]."""
        return overridden(policy, keys) if source else LayeredPolicy({**policy.defaults, **keys}, policy.layers)

    if wanted is None:
        found = preview.preview(history.final, given, changed)
    else:
        commonest = Counter(map(policy, history.final.series)).most_common(1)[0][0]
        present = commonest if source else Rules.model_validate(policy.defaults)
        goal = Goal(wanted, given, periods.from_date(check_from.date()) if check_from else None)
        found = preview.tune(history.final, goal, present, changed)
    lines = outputs.settings_lines(found.changes, source)
    click.echo(outputs.summary(found, lines))
    if out:
        write_files(out, outputs.files(history, found, lines))
        click.echo(f"Wrote {outputs.CHANGES} and {out / outputs.REPORT}", err=True)
