"""What was published when: the vintages of files or of a store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np

from forenote.core import flows
from forenote.core.errors import InputError
from forenote.core.records import NO_FIGURES, Measure, Observations, Role, Status
from forenote.ingest.combining import combine
from forenote.ingest.files import read_vintages
from forenote.ingest.reading import Reading
from forenote.ingest.spellings import adopt_spellings
from forenote.ingest.tables.options import TableOptions
from forenote.store import Connection, exclusions, figures, series, sources
from forenote.store.database import Store
from forenote.streams.changes import news


@dataclass(frozen=True)
class Vintage:
    """The figures that one release added or revised."""

    known_at: datetime | None
    """None for a file that does not say."""
    observations: Observations


@dataclass(frozen=True)
class History:
    """Only what can be scored. Events and searches never warn, and a surge is three months of a flow."""

    title: str
    vintages: Sequence[Vintage]
    """Oldest first."""
    final: Observations
    """What is known now."""
    readings: Sequence[Reading] = ()
    credits: Sequence[str] = ()

    @classmethod
    def of(cls, title: str, vintages: Sequence[Vintage]) -> Self:
        had_counts = any(len(vintage.observations) for vintage in vintages)
        vintages = [replace(vintage, observations=_scorable(vintage.observations)) for vintage in vintages]
        vintages = [vintage for vintage in vintages if len(vintage.observations)]
        if had_counts and not vintages:
            raise InputError(
                f"{title}: only flows by day, week or month can be scored and tuned on. "
                "`forenote replay` shows the alerts of stocks, rates, quarters and years."
            )
        final = flows.marked(Observations.concat(vintage.observations for vintage in vintages))
        if not np.isfinite(final.value).any():
            raise InputError(f"{title}: there are no counts of people here. Events and searches raise no warnings.")
        return cls(title, vintages, final)


def _scorable(table: Observations) -> Observations:
    return table.select([member.measure is Measure.FLOW and member.frequency.months <= 1 for member in table.series])


def from_files(paths: Sequence[Path], options: TableOptions) -> History:
    """Real vintages are the dated reports of a `published` column, or files that carry their publisher's stamp."""
    by_file = [read_vintages(path, options) for path in paths]
    readings = [reading for own in by_file for reading in own]
    title = ", ".join(path.name for path in paths) if len(paths) <= 3 else f"{len(paths)} files"
    if len(readings) > 1 and all(reading.published_at for reading in readings):
        releases = _dated(by_file)
    else:
        releases = [Vintage(None, combine([_latest(own) for own in by_file]))]
    credits = sorted({reading.credit for reading in readings if reading.credit})
    return replace(History.of(title, _changes(releases)), readings=[own[0] for own in by_file if own], credits=credits)


def _changes(releases: Sequence[Vintage]) -> list[Vintage]:
    """The counts that each release adds or revises. Repeats are dropped, as a store drops them."""
    vintages, known = [], NO_FIGURES
    for release in releases:
        given = release.observations.select([member.role is Role.COUNT for member in release.observations.series])
        changed = given.take(np.logical_or(*news(given, known)))
        if len(changed):
            vintages.append(Vintage(release.known_at, changed))
            known = Observations.concat([known, changed])
    return vintages


def _latest(reports: Sequence[Reading]) -> Reading:
    if len(reports) == 1:
        return reports[0]
    return Reading(Observations.concat(report.observations for report in reports))


def _dated(by_file: Sequence[Sequence[Reading]]) -> list[Vintage]:
    """Files that continue each other are filed under one dataset, so that a later one revises an earlier one."""
    whole = combine([_latest(own) for own in by_file])
    kept = {member.dataset for member in whole.series}
    releases = []
    for reading in (reading for own in by_file for reading in own):
        table = reading.observations
        if len(table) and table.series[0].dataset not in kept:
            alike = (member.dataset for member in whole.series if member.indicator == table.series[0].indicator)
            dataset = next(alike, table.series[0].dataset)
            table = adopt_spellings(
                table.renamed([replace(member, dataset=dataset) for member in table.series]), whole.series
            )
        releases.append(Vintage(reading.published_at, table))
    return sorted(releases, key=lambda vintage: vintage.known_at.timestamp() if vintage.known_at else 0)


def from_store(store: Store, wanted: Sequence[str] = ()) -> History:
    """Every release of the `wanted` sources, or of all. Periods that an analyst left out count as missing."""
    with store.read() as connection:
        counts = [member for member in series.find(connection) if member.role is Role.COUNT and not member.derived]
        datasets = list(dict.fromkeys(member.dataset for member in counts))
        if not counts:
            raise InputError(f"{store.name} holds no counts yet. Load them with `forenote run --once`, or give a file.")
        if unknown := [name for name in wanted if name not in datasets]:
            raise InputError(f'There is no source of counts "{unknown[0]}". The sources are {", ".join(datasets)}.')
        chosen = list(dict.fromkeys(wanted or datasets))
        stored = figures.by_release(connection, [member for member in counts if member.dataset in chosen])
        releases = [Vintage(when, _less_excluded(connection, table)) for when, table in stored.items()]
        named = sources.credits(connection)
    return replace(
        History.of(", ".join(chosen), releases), credits=sorted({named.get(dataset, dataset) for dataset in chosen})
    )


def _less_excluded(connection: Connection, table: Observations) -> Observations:
    excluded = exclusions.mask(connection, table)
    status = np.where(excluded, Status.MISSING, table.status).astype(np.int8)
    return replace(table, value=np.where(excluded, np.nan, table.value), status=status)
