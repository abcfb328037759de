"""`forenote forecast`: from files or the store to studies, and from those to files. It stores nothing."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from forenote.core.errors import InputError
from forenote.core.forecasts import Track
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.forecasting import refresh
from forenote.forecasting.drivers import Drivers, drivers_for
from forenote.forecasting.ensemble import forecastable
from forenote.forecasting.experts import Opinion, assign
from forenote.forecasting.forecaster import FEWEST_FIGURES
from forenote.forecasting.panel import Panel, panels
from forenote.forecasting.results import ForecastRequest, Study, brief, study
from forenote.forecasting.settings import check_horizon
from forenote.reports import forecast_report, forecast_words
from forenote.reports.forecast_tables import TABLES, write_tables
from forenote.store import forecasts
from forenote.store.database import Store

REPORT = "forecast.html"
_QUIET_SECONDS = 3
_PRINTED_SERIES = 5


@dataclass(frozen=True, eq=False)
class Material:
    """One panel to forecast, with the observations it was made from."""

    panel: Panel
    observations: Observations
    drivers: Drivers
    as_issued: Mapping[str, tuple[Track, ...]] = field(default_factory=dict)


def from_files(counts: Observations, drivers: Observations, delay: int) -> list[Material]:
    delays = {one.id: delay for one in drivers.series}
    made = [Material(panel, counts, drivers_for(panel, drivers, delays)) for panel in panels(counts)]
    if len(drivers) and made and not any(len(rows) for one in made for rows in one.drivers.links):
        raise InputError(
            "No driver belongs to any series. A driver serves the series of its own country, and must agree with them "
            "in the label columns they share. `forenote read FILE` shows the labels."
        )
    return made


def from_store(store: Store, sources: Sequence[str], series_with_drivers: int) -> list[Material]:
    made = []
    with store.read() as connection:
        known = forecasts.datasets(connection)
        if not known:
            raise InputError(f"{store.name} holds no counts yet. Load them with `forenote run --once`, or give a file.")
        if unknown := [name for name in sources if name not in known]:
            raise InputError(f'There is no source of counts "{unknown[0]}". The sources are {", ".join(known)}.')
        for dataset in dict.fromkeys(sources or known):
            counts = refresh.read_counts(connection, dataset)
            issued = forecasts.latest(connection, (one.id for one in counts.series))
            tracks = {series_id: one.as_issued for series_id, one in issued.items()}
            for panel in panels(counts):
                drivers = refresh.read_drivers(connection, panel, series_with_drivers)
                made.append(Material(panel, counts, drivers, tracks))
    return made


def run(
    materials: Sequence[Material],
    question: ForecastRequest,
    horizons: Mapping[Frequency, int],
    opinions: Sequence[Opinion],
) -> list[Study]:
    """`horizons` replaces the question's horizon, by frequency. All is checked before the first model is fitted."""
    able = [one.panel.series[row] for one in materials for row in forecastable(one.panel).tolist()]
    if not able:
        raise InputError(
            f"There is nothing to forecast: a series needs {FEWEST_FIGURES} complete weeks or months. "
            "A week needs all seven days, so if days without a row had no arrivals, give --absent zero."
        )
    for one in materials:
        check_horizon(one.panel.frequency, horizons[one.panel.frequency])
    assigned, studies = assign(opinions, able), []
    with tqdm(
        bar_format="Forecasting: {desc} [{elapsed}]", delay=_QUIET_SECONDS, miniters=0, leave=False, disable=None
    ) as bar:

        def progress(stage: str) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update()

        for one in materials:
            asked = replace(question, horizon=horizons[one.panel.frequency])
            briefing = brief(one.panel, one.observations, asked, one.drivers, progress)
            studies.append(study(replace(briefing, as_issued=one.as_issued), assigned))
    return studies


def series_of(materials: Sequence[Material]) -> list[Series]:
    return list(dict.fromkeys(series for one in materials for series in one.observations.series))


def would_replace(out: Path, file: Path) -> bool:
    return file.resolve() in {(out / name).resolve() for name in (*TABLES, REPORT)}


def write(out: Path, studies: Sequence[Study], series: Sequence[Series], title: str, credits: Sequence[str]) -> None:
    """Earlier files are replaced only once all the new ones are ready."""
    with tempfile.TemporaryDirectory(dir=out, prefix=".forecast-") as name:
        draft = Path(name)
        write_tables(draft, studies, series)
        (draft / REPORT).write_text(forecast_report.html(studies, len(series), title, credits), "utf-8")
        for path in draft.iterdir():
            path.replace(out / path.name)


def summary(studies: Sequence[Study], series: Sequence[Series]) -> str:
    """The largest series of each panel in words."""
    lines = []
    for briefing in (one.briefing for one in studies):
        for row in briefing.largest[:_PRINTED_SERIES]:
            forecast = briefing.forecasts[row]
            sentences = (forecast_words.describe(forecast), *map(forecast_words.so_far, forecast.nowcasts))
            lines += [f"{briefing.panel.series[row].title}", *(f"  {sentence}" for sentence in sentences)]
        if briefing.leads:
            lines.append(forecast_report.on_drivers(briefing.leads))
    made = sum(len(one.briefing.forecasts) for one in studies)
    left = f" The other {len(series) - made:,} have ended or are too short." if made < len(series) else ""
    return "\n".join([*lines, f"Forecast {made:,} series.{left}"])
