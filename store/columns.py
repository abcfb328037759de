"""Writing arrays of figures to a table, with as little work in Python for each cell as the drivers allow."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Column, Connection, Double, Integer, SmallInteger, Table

Columns = Mapping[str, NDArray[Any]]
"""Arrays of one length, by the name of their column. NULL is NaN among numbers, and None among texts."""

_ROWS_A_STATEMENT = 50
"""SQLite takes them so in half the time that it needs for one at a time."""
_ROWS_AT_ONCE = 10_000
_WIRE_TYPES = {SmallInteger: ">i2", Integer: ">i4", BigInteger: ">i8", Double: ">f8"}
_COPY_HEADER, _COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def insert(connection: Connection, table: Table, columns: Columns) -> None:
    """A column that is not given gets its default."""
    size, target = len(next(iter(columns.values()))), f"{table.name} ({', '.join(columns)})"
    blocks = (
        {name: cells[start : start + _ROWS_AT_ONCE] for name, cells in columns.items()}
        for start in range(0, size, _ROWS_AT_ONCE)
    )
    if connection.dialect.name == "sqlite":
        for block in blocks:
            _insert_values(connection, target, block)
    elif size:
        driver: Any = connection.connection.driver_connection
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.write(_COPY_HEADER)
            for block in blocks:
                copy.write(_copy_rows([_on_the_wire(table.c[name], cells) for name, cells in block.items()]))
            copy.write(_COPY_TRAILER)


def _insert_values(connection: Connection, target: str, columns: Columns) -> None:
    """SQLite itself stores NaN as NULL."""
    cells = np.stack(list(columns.values()), axis=1, dtype=object)
    whole, marks = len(cells) - len(cells) % _ROWS_A_STATEMENT, f"({', '.join('?' * len(columns))})"
    for rows, count in ((cells[:whole], _ROWS_A_STATEMENT), (cells[whole:], 1)):
        if len(rows):
            values = list(map(tuple, rows.reshape(-1, count * len(columns)).tolist()))
            connection.exec_driver_sql(f"INSERT INTO {target} VALUES {', '.join([marks] * count)}", values)


def _on_the_wire(column: Column[Any], cells: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The cells as PostgreSQL's binary format has them, padded to one width, and the length of each. NULL's is -1."""
    if cells.dtype == object:
        texts = [None if text is None else text.encode() for text in cells.tolist()]
        lengths = [-1 if text is None else len(text) for text in texts]
        return np.array([text or b"" for text in texts], "S"), np.array(lengths)
    kind, unknown = np.dtype(_WIRE_TYPES[type(getattr(column.type, "impl", column.type))]), np.isnan(cells)
    return np.where(unknown, 0, cells).astype(kind), np.where(unknown, -1, kind.itemsize)


def _copy_rows(fields: list[tuple[NDArray[Any], NDArray[Any]]]) -> memoryview:
    """A row is the number of its fields, and then each one's length and bytes. Writing them row by row is slow."""
    size = len(fields[0][0])
    parts = [np.full(size, len(fields), ">i2")]
    for cells, lengths in fields:
        parts += [lengths.astype(">i4"), cells]
    rows = np.rec.fromarrays(parts).view(np.uint8, np.ndarray).reshape(size, -1)
    used, ends = np.ones(rows.shape, bool), np.cumsum([part.itemsize for part in parts])[2::2]
    for (cells, lengths), end in zip(fields, ends, strict=True):
        short = np.flatnonzero(lengths < cells.itemsize)
        used[short, end - cells.itemsize : end] = np.arange(cells.itemsize) < lengths[short, None]
    return rows[used].data
