"""Today's verdict on each current figure."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import orjson
from sqlalchemy import Connection, select, update

from forenote.core.records import Bools, Observations, Series
from forenote.core.verdicts import Note, Verdicts
from forenote.store import bulk
from forenote.store.tables.monitor import verdicts as table


def load(connection: Connection, series: Sequence[Series], since: int | None = None) -> Verdicts:
    """The verdicts on these series, from period `since` on. The publisher's flags are not among them."""
    position = {one.id: at for at, one in enumerate(series)}
    query = select(table) if since is None else select(table).where(table.c.period >= since)
    queries = (query.where(table.c.series_id.in_(chunk)) for chunk in bulk.chunks(position))
    rows = sorted(
        (row for query in queries for row in connection.execute(query)), key=lambda row: (position[row[0]], row[1])
    )
    ids, period, value, status, expected, low, high, note, texts = zip(*rows, strict=True) if rows else [()] * 9
    figures = Observations.build(series, [position[one] for one in ids], period, np.array(value, float), status)
    objects = [orjson.loads(text) for text in texts]
    names = dict.fromkeys(name for one in objects for name in one)
    statistics = {name: np.array([one.get(name) for one in objects], float) for name in names}
    band = np.array([expected, low, high], float)
    return Verdicts(figures, band[0], band[1], band[2], np.array(note, np.int64), statistics)


def forget(connection: Connection, since: Mapping[str, int]) -> None:
    """Each series' verdicts from the period given for it on."""
    bulk.delete_from(connection, table, since)


def add(connection: Connection, verdicts: Verdicts, wanted: Bools) -> None:
    figures = verdicts.observations
    if not len(figures):
        return
    # One JSON array for the whole frame, cut into rows, is several times quicker than one object a row.
    numbers = np.ascontiguousarray(np.column_stack(list(verdicts.statistics.values())).round(3))
    cells = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY).decode()[2:-2].replace("],[", ",").split(",")
    template = "{" + ",".join(f'"{name}":%s' for name in verdicts.statistics) + "}"
    texts = [template % row for row in zip(*[iter(cells)] * len(verdicts.statistics), strict=True)]
    rows = zip(
        np.array([one.id for one in figures.series], object)[figures.row].tolist(),
        figures.period.tolist(),
        bulk.nullable(figures.value),
        figures.status.tolist(),
        *(bulk.nullable(column.round(2)) for column in (verdicts.expected, verdicts.low, verdicts.high)),
        verdicts.note.tolist(),
        texts,
        strict=True,
    )
    bulk.insert(connection, table, list(compress(rows, wanted.tolist())))


def set_doubts(connection: Connection, doubts: Mapping[tuple[str, int], bool]) -> None:
    """By series and period: whether a figure that was judged earlier is still a possible data error."""
    others = table.c.note - table.c.note.bitwise_and(int(Note.SUSPECT))
    for (series_id, period), doubted in doubts.items():
        chosen = update(table).where(table.c.series_id == series_id, table.c.period == period)
        connection.execute(chosen.values(note=others + int(Note.SUSPECT) * doubted))
