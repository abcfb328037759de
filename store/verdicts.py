"""Today's verdict on each current figure."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection, select, update

from forenote.core.records import Bools, Floats, Ints, Measure, Observations, Series
from forenote.core.verdicts import Note, Verdicts
from forenote.store import bulk, columns
from forenote.store.columns import Columns
from forenote.store.figures import Addition, add, as_columns, is_of
from forenote.store.series import has_series, numbers, positions
from forenote.store.tables.decisions import kept_doubts
from forenote.store.tables.monitor import USUAL_DETECTORS, observations
from forenote.store.tables.monitor import verdicts as table

Span = tuple[Sequence[Series], int, int]
"""Some series, with a first and a last period."""
ALWAYS = (-(10**6), 10**6)

_CELL = ("series_number", "period")
_STATISTICS = [f"{name}_thousandths" for name in USUAL_DETECTORS]
_VERDICT = ("expected_hundredths", "low", "high", "note", *_STATISTICS, "other_statistics")


def load(connection: Connection, series: Sequence[Series], since: int | None = None) -> Verdicts:
    """The verdicts on these series, from period `since` on. The publisher's flags are not among them."""
    return over(connection, [(series, ALWAYS[0] if since is None else since, ALWAYS[1])], statistics=True)


def over(connection: Connection, spans: Iterable[Span], statistics: bool = False) -> Verdicts:
    """The spans may overlap. The detectors' statistics take as long to read as all the rest."""
    names = [*_CELL, "value", "status", "expected", "low", "high", "note", "base"]
    names += [*USUAL_DETECTORS, "other_statistics"] if statistics else []
    known: dict[str, Series] = {}
    rows: list[Any] = []
    for series, first, last in spans:
        known |= (own := {member.id: member for member in series})
        chosen = has_series(connection, table.c.series_number, own), table.c.period.between(first, last)
        rows += chain.from_iterable(bulk.rows(connection, select(*table.c[*names]).where(*chosen)))
    keys, *cells = zip(*rows, strict=True) if rows else [()] * len(names)
    others = cells.pop() if statistics else ()
    row, figured = positions(known, np.array(keys, np.int64)), np.array(cells, float)
    _, kept = np.unique((row << 32) + figured[0].astype(np.int64), return_index=True)
    period, value, status, expected, low, high, note, base, *usual = figured[:, kept]
    by_name = dict(zip(USUAL_DETECTORS, usual, strict=False))
    if any(others):
        by_name |= _read_others([others[at] for at in kept.tolist()])
    is_rate = np.array([member.measure is Measure.RATE for member in known.values()], bool)[row[kept]]
    figures = Observations.build(
        list(known.values()), row[kept], period, value, status, base=np.where(is_rate, base, np.nan)
    )
    notes = note.astype(np.int64)
    if doubts := connection.execute(select(kept_doubts.c.series_id, kept_doubts.c.period)).all():
        notes |= figures.among(doubts) * int(Note.SUSPECT)
    return Verdicts(figures, expected, low, high, notes, by_name)


def forget(connection: Connection, since: Mapping[str, int]) -> None:
    """Each series' verdicts from the period given for it on."""
    column = observations.c
    for period, ids in bulk.by_value(since).items():
        chosen = has_series(connection, column.series_number, ids), column.period >= period, column.note.is_not(None)
        connection.execute(update(observations).where(*chosen).values(dict.fromkeys(_VERDICT)))


def save(connection: Connection, judged: Sequence[tuple[Verdicts, Bools]], new: Sequence[Addition]) -> None:
    """Store the `new` figures, and the marked verdicts, which may be on those or on figures that are stored already.

    A new figure and its verdict are written as one row, once.
    """
    parts = [_as_columns(verdicts, wanted) for verdicts, wanted in judged if wanted.any()]
    if not parts:
        return add(connection, new)
    verdict = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    is_on_stored = np.ones(len(verdict["period"]), bool)
    if new:
        rows = dict(as_columns(new))
        at = _locate(rows, verdict)
        for name in filter(verdict.__contains__, _VERDICT):
            unknown = np.array([None if verdict[name].dtype == object else np.nan])
            rows[name] = np.append(verdict[name], unknown)[at]
        columns.insert(connection, observations, rows)
        is_on_stored[at[at >= 0]] = False
    return _put_on_current(connection, {name: cells[is_on_stored] for name, cells in verdict.items()})


def set_doubts(connection: Connection, doubts: Mapping[tuple[str, int], bool]) -> None:
    """By series and period: whether a figure that was judged earlier is still a possible data error."""
    note = observations.c.note
    others = note - note.bitwise_and(int(Note.SUSPECT))
    for (series_id, period), doubted in doubts.items():
        chosen = update(observations).where(is_of(series_id), observations.c.period == period)
        connection.execute(chosen.values(note=others + int(Note.SUSPECT) * doubted))


def _as_columns(verdicts: Verdicts, wanted: Bools) -> Columns:
    figures, statistics = verdicts.observations, dict(verdicts.statistics)
    cells = {
        "series_number": numbers(figures.ids)[figures.row],
        "period": figures.period,
        "expected_hundredths": np.rint(verdicts.expected * 100),
        "low": verdicts.low.round(2),
        "high": verdicts.high.round(2),
        "note": verdicts.note,
    }
    for name, column in zip(USUAL_DETECTORS, _STATISTICS, strict=True):
        thousandths = np.rint(statistics.pop(name) * 1000)
        cells[column] = np.where(np.isinf(thousandths), np.nan, thousandths)
    if statistics:
        rows = np.column_stack(list(statistics.values())).round(3).tolist()
        texts = [orjson.dumps(dict(zip(statistics, row, strict=True))).decode() for row in rows]
        cells["other_statistics"] = np.array(texts, object)
    return cells if wanted.all() else {name: column[wanted] for name, column in cells.items()}


def _read_others(texts: Sequence[str | None]) -> dict[str, Floats]:
    objects = [orjson.loads(text or "{}") for text in texts]
    names = dict.fromkeys(name for member in objects for name in member)
    return {name: np.array([member.get(name) for member in objects], float) for name in names}


def _locate(wanted: Columns, among: Columns) -> Ints:
    """For each of the `wanted` rows, the position of the one `among` the others with its series and period, or -1."""
    series = np.unique(np.concatenate([wanted["series_number"], among["series_number"]]), return_inverse=True)[1]
    own, theirs = np.split(
        (series << 32) + np.concatenate([wanted["period"], among["period"]]), [len(wanted["period"])]
    )
    order = np.argsort(theirs, kind="stable")
    at = order[np.minimum(np.searchsorted(theirs[order], own), len(order) - 1)]
    return np.where(theirs[at] == own, at, -1)


def _put_on_current(connection: Connection, verdict: Columns) -> None:
    """Each goes to the current version of its figure."""
    if not len(verdict["period"]):
        return
    is_sqlite, names = connection.dialect.name == "sqlite", list(verdict)
    rows = list(zip(*(cells.tolist() for cells in verdict.values()), strict=True))
    given = {
        name: f"?{at + 1}"
        if is_sqlite
        else f"(cells ->> {at})::{observations.c[name].type.compile(connection.dialect)}"
        for at, name in enumerate(names)
    }
    cell = " AND ".join(f"{name} = {given.pop(name)}" for name in _CELL)
    change = f"UPDATE observations SET {', '.join(f'{name} = {value}' for name, value in given.items())}"
    current = f"WHERE {cell} AND serial = (SELECT max(serial) FROM observations WHERE {cell})"
    if is_sqlite:
        connection.exec_driver_sql(f"{change} {current}", rows)
    else:  # One statement for all the rows is much quicker there than one for each.
        source = "FROM jsonb_array_elements(%s::jsonb) AS cells"
        connection.exec_driver_sql(f"{change} {source} {current}", (orjson.dumps(rows).decode(),))
