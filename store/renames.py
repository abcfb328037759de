"""A renamed series keeps its id, and with it its figures, episodes, messages and links."""

from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy import Connection, bindparam, select, update

from forenote.core.records import Observations, Series
from forenote.store import bulk, series
from forenote.store.tables import monitor
from forenote.store.tables.gate import renames
from forenote.store.tables.rollups import rollup_plans


def resolve(connection: Connection, given: Observations) -> Observations:
    """File figures that come under any name of a renamed series under its id and its present name."""
    if not connection.scalar(select(renames.c.key).limit(1)):
        return given
    query = select(renames).where(bulk.among(connection, renames.c.key, (one.key for one in given.series)))
    ids = {row.key: row.series_id for row in connection.execute(query)}
    stored = series.by_id(connection, ids.values())

    def resolved(one: Series) -> Series:
        now = stored.get(ids.get(one.key, ""))
        return replace(one, indicator=now.indicator, labels=now.labels, renamed=now.renamed) if now else one

    return given.renamed(list(map(resolved, given.series))) if ids else given


def save(connection: Connection, new_names: Mapping[str, Series]) -> None:
    """Give each stored series, by its id, the names of another. Their sums are planned anew."""
    rows = [
        {"this": key, "indicator": one.indicator, "labels": one.labels, "title": one.title}
        | {"origin": one.origin, "place": one.place}
        for key, one in new_names.items()
    ]
    connection.execute(update(monitor.series).where(monitor.series.c.id == bindparam("this")), rows)
    bulk.upsert(
        connection, renames, list({name: key for key, one in new_names.items() for name in (key, one.key)}.items())
    )
    datasets = {one.dataset for one in new_names.values()}
    connection.execute(update(rollup_plans).where(rollup_plans.c.dataset.in_(datasets)).values(settings="", version=""))
