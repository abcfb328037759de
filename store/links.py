"""What was found about the links from one source to another."""

from collections.abc import Collection, Sequence

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select, tuple_

from forenote.core.forecasts import Passage
from forenote.core.records import Series
from forenote.store import bulk
from forenote.store.tables.forecasts import upstream_links as table

_CONTENT = TypeAdapter(Passage)


def onward(connection: Connection, series: Series) -> list[Passage]:
    """For each source downstream of this series: what holds for its nationality, or else for the link as a whole."""
    query = select(table).where(table.c.upstream == series.dataset, table.c.origin.in_(["", series.origin or ""]))
    rows = {row.downstream: row for row in connection.execute(query.order_by(table.c.downstream, table.c.origin))}
    return [_CONTENT.validate_json(row.content) for row in rows.values()]


def replace(connection: Connection, downstream: str, found: Sequence[Passage]) -> None:
    connection.execute(delete(table).where(table.c.downstream == downstream))
    rows = {
        (passage.upstream, downstream, passage.origin): _CONTENT.dump_json(passage).decode()
        for passage in reversed(found)
    }
    bulk.insert(connection, table, [(*key, content) for key, content in rows.items()])


def keep_only(connection: Connection, links: Collection[tuple[str, str]]) -> None:
    connection.execute(delete(table).where(tuple_(table.c.upstream, table.c.downstream).not_in(links)))
