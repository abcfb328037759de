"""A renamed series keeps its id, and with it its figures, episodes, messages and links."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.store import bulk, rollups, series
from forenote.store.tables import monitor
from forenote.store.tables.releases import renames

_ANY = select(renames.c.key).limit(1)


class Names(NamedTuple):
    """What a series of counts is called within its source."""

    indicator: str
    frequency: Frequency
    labels: tuple[tuple[str, str], ...]
    origin: str | None
    place: str | None
    total: bool
    derived: bool

    @classmethod
    def of(cls, named: Series) -> "Names":
        return cls(*(getattr(named, field) for field in cls._fields))

    def series(self, source: str) -> Series:
        return Series(source, **self._asdict())


def are_any(connection: Connection) -> bool:
    """Most stores have none, and a backlog need not ask for each of its frames."""
    return connection.scalar(_ANY) is not None


def resolve(connection: Connection, given: Observations) -> Observations:
    """File figures that come under any name of a renamed series under its id and its present name."""
    if not are_any(connection):
        return given
    query = select(renames).where(bulk.among(connection, renames.c.key, (named.key for named in given.series)))
    ids = {row.key: row.series_id for row in connection.execute(query)}
    stored = series.by_id(connection, ids.values())

    def resolved(named: Series) -> Series:
        now = stored.get(ids.get(named.key, ""))
        return replace(named, indicator=now.indicator, labels=now.labels, renamed=now.renamed) if now else named

    return given.renamed(list(map(resolved, given.series))) if ids else given


def save(connection: Connection, new_names: Mapping[str, Series]) -> None:
    """Give each stored series, by its id, the names of another. Their sums are planned anew."""
    rows = [
        {"this": key, "indicator": named.indicator, "labels": named.labels, "title": named.title}
        | {"origin": named.origin, "place": named.place}
        for key, named in new_names.items()
    ]
    connection.execute(update(monitor.series).where(monitor.series.c.id == bindparam("this")), rows)
    bulk.upsert(
        connection, renames, list({name: key for key, named in new_names.items() for name in (key, named.key)}.items())
    )
    for dataset in {named.dataset for named in new_names.values()}:
        rollups.plan_anew(connection, dataset, ())


def take_back(connection: Connection, source: str, renamed: Mapping[str, tuple[Names, Names]]) -> None:
    """From each series' names before and after, by its id. One that has been renamed again keeps its latest name."""
    present = {key: stored.key for key, stored in series.by_id(connection, renamed).items()}
    if due := {key: names[0] for key, names in renamed.items() if present.get(key) == names[1].series(source).key}:
        connection.execute(delete(renames).where(bulk.among(connection, renames.c.key, map(present.__getitem__, due))))
        save(connection, {key: names.series(source) for key, names in due.items()})
