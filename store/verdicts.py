"""Today's verdict on each current figure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection, select, update

from forenote.core.records import Bools, Measure, Observations, Series
from forenote.core.verdicts import Note, Verdicts
from forenote.store import bulk
from forenote.store.figures import as_of
from forenote.store.tables.decisions import kept_doubts
from forenote.store.tables.monitor import verdicts as table

Span = tuple[Sequence[Series], int, int]
"""Some series, with a first and a last period."""
ALWAYS = (-(10**6), 10**6)

USUAL_DETECTORS = ("cusum", "ewma", "momentum", "percentile", "regression")
"""The statistics of just these detectors are stored as a JSON array, and those of any other set as an object."""


def statistics_of(text: str) -> dict[str, float | None]:
    """A row's statistics, by detector."""
    stored = orjson.loads(text)
    return dict(zip(USUAL_DETECTORS, stored, strict=True)) if isinstance(stored, list) else stored


def load(connection: Connection, series: Sequence[Series], since: int | None = None) -> Verdicts:
    """The verdicts on these series, from period `since` on. The publisher's flags are not among them."""
    return over(connection, [(series, ALWAYS[0] if since is None else since, ALWAYS[1])], statistics=True)


def over(connection: Connection, spans: Iterable[Span], statistics: bool = False) -> Verdicts:
    """The spans may overlap. The detectors' statistics are slow to read."""
    columns, known = list(table.c)[: None if statistics else -1], dict[str, Series]()
    rows: list[Any] = []
    for series, first, last in spans:
        known |= (own := {member.id: member for member in series})
        chosen = bulk.among(connection, table.c.series_id, own), table.c.period.between(first, last)
        rows += chain.from_iterable(bulk.rows(connection, select(*columns).where(*chosen)))
    ids, *cells = zip(*rows, strict=True) if rows else [()] * len(columns)
    position = {key: at for at, key in enumerate(known)}
    row, numbers = np.array([position[key] for key in ids], np.int64), np.array(cells[:7], float)
    _, kept = np.unique((row << 32) + numbers[0].astype(np.int64), return_index=True)
    period, value, status, expected, low, high, note = numbers[:, kept]
    objects = [statistics_of(cells[-1][at]) for at in kept.tolist()] if statistics else []
    names = dict.fromkeys(name for member in objects for name in member)
    by_name = {name: np.array([member.get(name) for member in objects], float) for name in names}
    figures = Observations.build(list(known.values()), row[kept], period, value, status)
    if rates := [series for series in figures.series if series.measure is Measure.RATE]:
        reported = as_of(connection, rates, since=int(period.min()), until=int(period.max()))
        figures = replace(figures, base=np.append(reported.base, np.nan)[reported.locate(figures)])
    notes = note.astype(np.int64)
    if doubts := connection.execute(select(kept_doubts.c.series_id, kept_doubts.c.period)).all():
        notes |= figures.among(doubts) * int(Note.SUSPECT)
    return Verdicts(figures, expected, low, high, notes, by_name)


def forget(connection: Connection, since: Mapping[str, int]) -> None:
    """Each series' verdicts from the period given for it on."""
    bulk.delete_from(connection, table, since)


def add(connection: Connection, verdicts: Verdicts, wanted: Bools) -> None:
    figures, names = verdicts.observations, tuple(verdicts.statistics)
    if not wanted.any():
        return
    # One JSON array for the whole frame, cut into rows, is several times quicker than one a row.
    numbers = np.ascontiguousarray(np.column_stack(list(verdicts.statistics.values()))[wanted].round(3))
    texts = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1].replace("],[", "] [").split()
    if names != USUAL_DETECTORS:
        template = "{" + ",".join(f'"{name}":%s' for name in names) + "}"
        texts = [template % tuple(text[1:-1].split(",")) for text in texts]
    rows = zip(
        np.array([series.id for series in figures.series], object)[figures.row[wanted]].tolist(),
        figures.period[wanted].tolist(),
        bulk.nullable(figures.value[wanted]),
        figures.status[wanted].tolist(),
        *(bulk.nullable(column[wanted].round(2)) for column in (verdicts.expected, verdicts.low, verdicts.high)),
        verdicts.note[wanted].tolist(),
        texts,
        strict=True,
    )
    bulk.insert(connection, table, list(rows))


def set_doubts(connection: Connection, doubts: Mapping[tuple[str, int], bool]) -> None:
    """By series and period: whether a figure that was judged earlier is still a possible data error."""
    others = table.c.note - table.c.note.bitwise_and(int(Note.SUSPECT))
    for (series_id, period), doubted in doubts.items():
        chosen = update(table).where(table.c.series_id == series_id, table.c.period == period)
        connection.execute(chosen.values(note=others + int(Note.SUSPECT) * doubted))
