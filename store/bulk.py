"""Many rows at once, at the driver's speed. Values are given as the database holds them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table

from forenote.core.records import Floats

_CHUNK = 900


def chunks(ids: Iterable[str]) -> Iterator[list[str]]:
    """Sorted, so that transactions lock rows in one order, and few enough for an IN list."""
    ordered = sorted(set(ids))
    return (ordered[start : start + _CHUNK] for start in range(0, len(ordered), _CHUNK))


def nullable(values: Floats) -> list[float | None]:
    """NaN as NULL."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return list(cells.tolist())


def insert(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row holds every column, in the table's order."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {_columns(table)} VALUES ({_marks(connection, table)})", list(rows))
        return
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f"COPY {_columns(table)} FROM STDIN (FORMAT BINARY)") as copy:
        types = (column.type.compile(connection.dialect).lower() for column in table.columns)
        copy.set_types(["text" if name == "json" else name for name in types])  # JSON comes already written.
        for row in rows:
            copy.write_row(row)


def upsert(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Like `insert`, but a row replaces the one with the same primary key."""
    if not rows:
        return
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    rest = ", ".join(f'"{one.name}" = excluded."{one.name}"' for one in table.columns if not one.primary_key)
    statement = f"INSERT INTO {_columns(table)} VALUES ({_marks(connection, table)})"
    connection.exec_driver_sql(f"{statement} ON CONFLICT ({key}) DO UPDATE SET {rest}", list(rows))


def _columns(table: Table) -> str:
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    return f'"{table.name}" ({names})'


def _marks(connection: Connection, table: Table) -> str:
    return ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(table.columns))
