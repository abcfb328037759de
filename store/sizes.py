"""Each source's totals by period, from which the engine takes its usual size."""

from functools import partial

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from forenote.core import sizes
from forenote.core.records import Observations
from forenote.core.sizes import SourceSizes, Table
from forenote.store.tables.releases import source_totals


def save(connection: Connection, figures: Observations) -> None:
    """`figures` are all that their source holds for their periods."""
    for table, totals in sizes.totals(figures):
        merged = list((_totals(connection, table) | totals).items())
        connection.execute(delete(source_totals).where(*_key(table)))
        connection.execute(insert(source_totals).values(**table._asdict(), totals=merged))


def are_kept(connection: Connection, source: str) -> bool:
    """A store from before there were totals has none until its source's next release."""
    return connection.scalar(select(source_totals.c.dataset).where(source_totals.c.dataset == source)) is not None


def load(connection: Connection) -> SourceSizes:
    return SourceSizes(partial(_totals, connection))


def _totals(connection: Connection, table: Table) -> dict[int, float]:
    return dict(connection.scalar(select(source_totals.c.totals).where(*_key(table))) or ())


def _key(table: Table) -> list[ColumnElement[bool]]:
    return [source_totals.c[name] == str(value) for name, value in table._asdict().items()]
