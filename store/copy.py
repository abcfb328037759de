"""Carrying a SQLite store over to PostgreSQL, whole."""

import psycopg
from sqlalchemy import Connection, Table, exc, func, select, text

from forenote.core.errors import StoreError
from forenote.store import bulk
from forenote.store.database import Store
from forenote.store.tables import schema

_ROWS_AT_ONCE = 20_000


def copy(source: Store, target: Store) -> dict[str, int]:
    """Copy every table in one transaction, so the target ends up complete or as it was. Gives each table's rows."""
    tables = schema().sorted_tables
    # The write lock keeps the source still, though nothing is written to it.
    with source.write() as old, target.write() as new:
        for table in tables:
            new.execute(text(f'LOCK TABLE "{table.name}" IN EXCLUSIVE MODE'))
        if used := [table.name for table in tables if _count(new, table)]:
            raise StoreError(
                f"{target.name} is in use already (it has rows in {', '.join(used)}), and nothing was copied. "
                "Migrate into an empty database, before any service or worker starts on it."
            )
        return {table.name: _copy_table(old, new, table) for table in tables}


def _copy_table(old: Connection, new: Connection, table: Table) -> int:
    # Plain SQL gives values as SQLite holds them, which is also how COPY reads them.
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    try:
        for rows in old.exec_driver_sql(f'SELECT {names} FROM "{table.name}"').partitions(_ROWS_AT_ONCE):
            bulk.insert(new, table, [tuple(row) for row in rows])
    except (psycopg.Error, exc.DBAPIError) as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(f"The table {table.name} cannot be copied, so nothing was: {cause}") from None
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        new.execute(select(func.setval(sequence, func.coalesce(func.max(column), 0) + 1, False)))
    new.execute(text(f'ANALYZE "{table.name}"'))
    if (copied := _count(new, table)) != _count(old, table):
        raise StoreError(f"The table {table.name} did not arrive whole, so nothing was copied.")
    return copied


def _count(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0
