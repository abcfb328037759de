"""`forenote.whatif`: the consequences of scaling an origin or closing a place, beside the forecast with no change."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import ValidationError

from forenote.api.common import Input, TableLike, Tables, settings
from forenote.api.forecasts import Labels, counts_in, driver_table_options, progress_bar, read
from forenote.api.outputs import Outputs, output_table
from forenote.core import SETTINGS_FILE
from forenote.core.errors import InputError, SettingsError
from forenote.core.whatif import MOST_COMPARED, Comparison, Position, Scenario, Subject
from forenote.forecasting.beds import Stays
from forenote.forecasting.settings import ForecastSettings, PlanOptions, check_model
from forenote.forecasting.whatif.baseline import Baseline, Beds, Inputs, arrivals_in
from forenote.forecasting.whatif.naming import column_closed
from forenote.forecasting.whatif.running import compare as compared
from forenote.ingest.side_tables import read_positions, read_stays
from forenote.ingest.tables.options import TableOptions
from forenote.reports import whatif_files
from forenote.reports.files import write_file
from forenote.reports.whatif import Wording

if TYPE_CHECKING:
    from forenote.settings.config import Config
    from forenote.store import Connection

ASSUMPTIONS = "scenario.json"

Pairs = Sequence[tuple[str, str]]


class WhatIf(Outputs):
    """The tables of `forenote whatif`, each a DataFrame under its file's name, and its report."""

    REPORT = "whatif.html"

    whatif = output_table("whatif", "Arrivals by place under the first scenario, beside the mean with no change.")
    comparison = output_table("comparison", "The same with no change, and under each scenario.")
    beds = output_table("beds", "Beds in use at the end of each period.")
    network = output_table("network", "Each link, with its delay and evidence.")
    assumptions = output_table("assumptions", "What each scenario assumes, and what accounts for its difference.")

    def __init__(self, made: Comparison, subject: Subject, title: str, credits: Sequence[str]) -> None:
        report = partial(whatif_files.html, made, title, credits)
        super().__init__(whatif_files.tables(made).__getitem__, report, Wording(made).summary)
        self.scenario, self.subject = made.runs[0].scenario, subject

    def write(self, out: str | PathLike[str]) -> None:
        """With the first scenario's assumptions, so that a later run can be compared with this folder."""
        super().write(out)
        write_file(Path(out) / ASSUMPTIONS, self.scenario.model_dump_json(indent=2, exclude_defaults=True))


def whatif(
    table: Tables | Input | None = None,
    horizon: int | None = None,
    *,
    scale: str | Sequence[str] = (),
    close: str | Sequence[str] = (),
    diverted: float | None = None,
    link: Pairs = (),
    no_link: Pairs = (),
    link_share: float | None = None,
    positions: TableLike | Mapping[str, Position] | None = None,
    name: str = "",
    compare: str | Sequence[str | PathLike[str] | WhatIf] = (),
    stay: str | timedelta | None = None,
    stays: TableLike | None = None,
    beds: float | None = None,
    share: float | None = None,
    occupancy: float | None = None,
    upstream: Tables = (),
    upstream_options: Mapping[str, Any] | None = None,
    places: str | None = None,
    match: Labels | None = None,
    model: str | None = None,
    source: str | None = None,
    config: str | PathLike[str] = SETTINGS_FILE,
    **options: Any,
) -> WhatIf:
    """Arrivals by place, and beds, if an origin is scaled or a place is closed. It is no prediction.

    Without a table, the arrivals come from the store of the settings in `config`. `compare` has further scenarios:
    the names of kept ones, the folders of earlier runs, or earlier results. The other arguments are the options of
    `forenote whatif`, and `options` are those of the table.

    >>> import pandas as pd
    >>> months = pd.period_range("2024-01", periods=24, freq="M").astype(str)
    >>> table = pd.DataFrame({"month": months, "North": 300, "South": 100}).melt("month", var_name="office")
    >>> made = whatif(table, horizon=1, close="office=North", diverted=0.5)
    >>> made.whatif[["office", "period", "q50"]]
      office   period  q50
    0  North  2026-01    0
    1  South  2026-01  250
    2    All  2026-01  250
    """
    given: dict[str, Any] = {"name": name, "scale": _listed(scale), "close": _listed(close), "diverted": diverted}
    given |= {"link": link, "no_link": no_link, "link_share": link_share}
    located = positions if positions is None or isinstance(positions, Mapping) else read_positions(positions)
    own = settings(Scenario, given | {"positions": located})
    subject = settings(Subject, {"source": source, "match": match, "places": places, "horizon": horizon})
    plan = _plan(subject, stays, stay=stay, beds=beds, share=share, occupancy=occupancy)
    if model is not None:
        check_model(model)
    sources_upstream = _listed(upstream)
    if table is None and (options or sources_upstream):
        raise SettingsError("Table options and tables upstream need a table. The store has its [[forecast.link]].")
    if table is not None and source:
        raise SettingsError("A source is chosen from the store, so give no table with it.")
    others = [_earlier(other, number) or str(other) for number, other in enumerate(_listed(compare), start=2)]
    with ExitStack() as stack:
        if table is None or any(isinstance(other, str) for other in others):
            unit, connection = _opened(Path(config), stack)
        scenarios = [] if own.is_empty and others else [own]
        for other in others:
            if isinstance(other, str):
                other, subject = with_kept(connection, other, subject, from_store=table is None)
            scenarios.append(other)
        if len(scenarios) > MOST_COMPARED:
            raise SettingsError(f"Up to {MOST_COMPARED} scenarios can be compared at a time.")
        if table is None:
            inputs, usual = _stored_inputs(connection, unit, subject, with_plans=not plan), unit.forecast
            title, credits = inputs.whole.dataset, _credits(connection, inputs)
        else:
            tables = [read(table, settings(TableOptions, options))]
            tables += [read(other, driver_table_options(upstream_options or {})) for other in sources_upstream]
            inputs, usual, title = inputs_of(tables, subject), ForecastSettings(), tables[0].title
            credits = sorted({reading.credit for loaded in tables for reading in loaded.readings} - {""})
    closing = [text for scenario in scenarios for text in scenario.close]
    inputs = replace(inputs, column=inputs.column or column_closed(inputs.table.cells.series, closing))
    inputs = replace(inputs, plans=[plan] if plan else inputs.plans, issued={} if model else inputs.issued)
    ahead = usual.horizon(inputs.table.frequency, subject.horizon)
    with progress_bar() as progress:
        made = compared(Baseline(inputs, ahead, model or inputs.model(usual.model), progress), scenarios)
    return WhatIf(made, subject.as_run(made), title, credits)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | PathLike | pd.DataFrame | WhatIf) else list(given)


def _plan(subject: Subject, stays: TableLike | None, **given: Any) -> Beds | None:
    options = settings(PlanOptions, given | {"match": subject.match})
    if stays is None and all(value is None for value in given.values()):
        return None
    if (options.stay is None) == (stays is None):
        raise SettingsError("For beds, give either the mean stay, as in --stay 30d, or a table of stays with --stays.")
    return Beds("", options, Stays.given(options.stay, None if stays is None else read_stays(stays)))


def _earlier(other: str | PathLike[str] | WhatIf, number: int) -> Scenario | None:
    """Of a result, or of the folder that one was written to. Without a name it takes its number, or the folder's."""
    if isinstance(other, WhatIf):
        return other.scenario.model_copy(update={"name": other.scenario.name or f"Scenario {number}"})
    if not (file := Path(other) / ASSUMPTIONS).is_file():
        return None
    try:
        scenario = Scenario.model_validate_json(file.read_bytes())
    except ValidationError:
        raise InputError(f"{file} is not as `forenote whatif` wrote it. Run that scenario again.") from None
    return scenario.model_copy(update={"name": scenario.name or file.resolve().parent.name})


def _opened(path: Path, stack: ExitStack) -> tuple["Config", "Connection"]:
    from forenote.settings import config  # A run on a file needs no store, which is slow to import.

    unit = config.load(path)
    return unit, stack.enter_context(stack.enter_context(unit.open_store()).read())


def with_kept(
    connection: "Connection", name: str, subject: Subject, from_store: bool = True
) -> tuple[Scenario, Subject]:
    """The scenario of that name, and the subject with what the user left open taken from it."""
    from forenote.store import scenarios

    kept = scenarios.named(connection, name)
    if from_store and subject.source not in ("", kept.subject.source):
        raise InputError(f'The scenario "{name}" is about {kept.subject.source}, and this run about {subject.source}.')
    given = {key: getattr(subject, key) for key in subject.model_dump(exclude_defaults=True)}
    return kept.scenario, kept.subject.model_copy(update=given) if from_store else subject


def _credits(connection: "Connection", inputs: Inputs) -> list[str]:
    from forenote.store import sources

    used = [inputs.whole.dataset, *(counts.series[0].dataset for counts in inputs.upstream if len(counts))]
    return sorted({sources.credits(connection).get(name, "") for name in used} - {""})


def inputs_of(tables: Sequence[Input], subject: Subject) -> Inputs:
    """From the unit's own table, and then those upstream."""
    counts = counts_in(tables[0])
    arrivals_in(counts.series, subject.match)
    whole, addends = arrivals_in(counts.matching(subject.match), subject.match)
    panel = next(panel for panel, _ in counts.tables if addends[0] in panel.series)
    upstream, taken = [], [whole.dataset]
    for figures in (table.observations for table in tables[1:]):
        # Two DataFrames have the same name, and their places must stay apart.
        taken.append(name if (name := figures.series[0].dataset) not in taken else f"{name} {len(taken) + 1}")
        upstream.append(figures.renamed([replace(series, dataset=taken[-1]) for series in figures.series]))
    return Inputs(panel, whole, addends, counts.sums, upstream=upstream, column=subject.places)


def stored_baseline(
    connection: "Connection",
    unit: "Config",
    subject: Subject,
    before: int | None = None,
    known_at: datetime | None = None,
) -> Baseline:
    """With the unit's plans. `before` is the first day that is left out, and `known_at` a time in the past."""
    inputs = _stored_inputs(connection, unit, subject, before=before, known_at=known_at)
    horizon = unit.forecast.horizon(inputs.table.frequency, subject.horizon)
    return Baseline(inputs, horizon, inputs.model(unit.forecast.model))


def _stored_inputs(
    connection: "Connection",
    unit: "Config",
    subject: Subject,
    with_plans: bool = True,
    before: int | None = None,
    known_at: datetime | None = None,
) -> Inputs:
    """Of the subject's source, which may be left out where the store has only one."""
    from forenote.forecasting.whatif import stored
    from forenote.store import forecasts

    known = forecasts.datasets(connection)
    if not known:
        raise InputError("The store holds no counts yet. Load them with `forenote run --once`, or give a file.")
    if (source := subject.source or known[0] * (len(known) == 1)) not in known:
        wanted = f'There is no source of counts "{source}".' if source else "Choose a source with --source."
        raise InputError(f"{wanted} The sources are {', '.join(known)}.")
    inputs = stored.read(connection, source, subject.match, unit.forecast, before, known_at)
    inputs = replace(inputs, column=subject.places)
    return stored.with_plans(connection, inputs, unit.plans if with_plans else (), unit.folder, before, known_at)
