"""What the gate between the sources and the store keeps: each table as it last passed, holds and renames."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, LargeBinary, Table, Text, false

from forenote.store.tables import Instant, metadata
from forenote.store.tables.service import sources as sources

for column in (
    Column("retired", Boolean, nullable=False, server_default=false()),  # it was taken out of the settings
    Column("delay_seconds", BigInteger),  # the setting `delay`
    Column("newest_rejected", Text),  # says which of its newest cells were rejected
    Column("week_shift", Integer),  # days by which weeks that start on another weekday are moved
):
    sources.append_column(column, replace_existing=True)

# What each of a source's tables said when it last passed. Without its row, a table is compared with the store.
passed_tables = Table(
    "passed_tables",
    metadata,
    Column("source", Text, primary_key=True),
    Column("name", Text, primary_key=True),  # a file's, or empty for a source that has one table
    Column("figures", LargeBinary, nullable=False),
)

holds = Table(
    "holds",
    metadata,
    Column("id", Text, primary_key=True),
    Column("source", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),  # held, accepted, discarded, mended or replaced
    Column("held_at", Instant, nullable=False),
    Column("findings", JSON, nullable=False),  # [[kind, sentence], ...]
    Column("renames", JSON, nullable=False),  # [[column, old, new], ...] that the figures suggest
    Column("figures", LargeBinary),  # while it is held
    Column("decided_at", Instant),
    Column("decided_by", Text),
)

# A renamed series keeps its id. `key` is the id that its new names would give.
renames = Table(
    "renames",
    metadata,
    Column("key", Text, primary_key=True),
    Column("series_id", Text, nullable=False),
)
