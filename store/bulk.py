"""Many rows at once, at the driver's speed. Values are given as the database holds them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Executable,
    Table,
    TableValuedAlias,
    Text,
    TextClause,
    bindparam,
    cast,
    func,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite

from forenote.core.records import Floats

_Key = TypeVar("_Key", str, int)
_Periods = TypeVar("_Periods")
_TEXT = Text()


def listed(ids: Iterable[str | int]) -> TableValuedAlias:
    """For PostgreSQL: the ids as a table to join, whose one column `value` is text."""
    return func.json_array_elements_text(cast(_as_json(ids), postgresql.JSON)).table_valued("value").render_derived()


def among(connection: Connection, column: ColumnElement[_Key], ids: Iterable[_Key]) -> ColumnElement[bool]:
    """`column IN ids`. For `= ANY(array)`, PostgreSQL may read the whole table and parse the array for each row."""
    values = _values_of_ids(connection.dialect.name, column.type.compile(connection.dialect))
    return column.bool_op("IN")(values.bindparams(_as_json(ids)))


def _as_json(ids: Iterable[str | int]) -> BindParameter[str]:
    return bindparam("ids", orjson.dumps(list(ids)).decode(), _TEXT, unique=True)


@cache
def _values_of_ids(dialect: str, sql_type: str) -> TextClause:
    """As text, because building this subquery takes longer than running most of the statements that hold it."""
    items = "json_each(:ids)" if dialect == "sqlite" else "json_array_elements_text(CAST(:ids AS JSON))"
    return text(f"(SELECT CAST(value AS {sql_type}) FROM {items})")


def by_value(periods: Mapping[str, _Periods]) -> dict[_Periods, list[str]]:
    """Series mostly share their periods, so a statement for each distinct one is few statements."""
    groups = defaultdict(list)
    for key, period in periods.items():
        groups[period].append(key)
    return groups


def rows(connection: Connection, query: Executable, size: int = 100_000) -> Iterator[list[tuple[Any, ...]]]:
    """The result in lists of plain tuples, which takes half the time of SQLAlchemy's rows."""
    with connection.execute(query) as result:
        while found := result.cursor.fetchmany(size):
            yield list(found)


def array(connection: Connection, query: Executable, fields: list[tuple[str, str]]) -> NDArray[np.void]:
    """The result as records of these names and NumPy types. NULL is NaN in a field of floats."""
    return np.fromiter(chain.from_iterable(rows(connection, query, 1000)), np.dtype(fields))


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


def upsert(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], distinct: bool = False) -> None:
    """Like `insert`, but a row replaces the one with the same primary key.

    `distinct` promises that no two of the rows share a key, and that they hold only text, finite numbers and booleans.
    """
    if not rows:
        return
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    rest = ", ".join(
        f'"{column.name}" = excluded."{column.name}"' for column in table.columns if not column.primary_key
    )
    statement, conflict = f"INSERT INTO {_columns(table)}", f"ON CONFLICT ({key}) DO UPDATE SET {rest}"
    if distinct and connection.dialect.name == "postgresql":
        # One statement for all the rows is five times quicker there than one for each.
        kinds = (column.type.compile(connection.dialect) for column in table.columns)
        cells = ", ".join(f"(cells ->> {at})::{kind}" for at, kind in enumerate(kinds))
        source = f"SELECT {cells} FROM jsonb_array_elements(%s::jsonb) AS cells"
        connection.exec_driver_sql(f"{statement} {source} {conflict}", (orjson.dumps(list(map(tuple, rows))).decode(),))
    else:
        connection.exec_driver_sql(f"{statement} VALUES ({_marks(connection, table)}) {conflict}", list(rows))


def insert_absent(connection: Connection, table: Table, row: Mapping[str, Any]) -> None:
    """Add one row, unless its key is there or another transaction is adding it."""
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    connection.execute(dialect.insert(table).values(row).on_conflict_do_nothing())


def _columns(table: Table) -> str:
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    return f'"{table.name}" ({names})'


def _marks(connection: Connection, table: Table) -> str:
    return ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(table.columns))
