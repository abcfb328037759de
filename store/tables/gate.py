"""What the gate between the sources and the store keeps: each table as it last passed, holds and renames."""

from sqlalchemy import JSON, Column, LargeBinary, Table, Text

from forenote.store.tables import Instant, metadata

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
