"""Sums and their parts."""

from sqlalchemy import JSON, Boolean, Column, Integer, Table, Text

from forenote.store.tables import Instant, metadata

# Each derived sum, and each publisher's total whose parts are known.
rollups = Table(
    "rollups",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("dataset", Text, nullable=False, index=True),
    Column("is_grand", Boolean, nullable=False),  # the sum of all
    Column("label_column", Text),  # with `label`, what it is the sum for
    Column("label", Text),
)

rollup_parts = Table(
    "rollup_parts",
    metadata,
    Column("total_id", Text, primary_key=True),
    Column("part_id", Text, primary_key=True, index=True),
    Column("is_part", Boolean, nullable=False),  # one of the finest series under the total
    Column("is_addend", Boolean, nullable=False),  # it is added up to derive the total
    sqlite_with_rowid=False,
)

# One row: the [rollups] table as JSON, so that every process that writes figures derives the same sums.
rollup_settings = Table(
    "rollup_settings", metadata, Column("name", Text, primary_key=True), Column("settings", Text, nullable=False)
)

# A row for each dataset whose sums have been planned. It is locked while they are brought up to date.
rollup_plans = Table(
    "rollup_plans",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("settings", Text, nullable=False),  # those that it was planned under
    Column("version", Text, nullable=False),  # another whenever it is planned anew
)

# What frames have changed that their sums do not hold yet.
unsummed = Table(
    "unsummed",
    metadata,
    Column("release_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("dataset", Text, primary_key=True),
    Column("known_at", Instant, nullable=False),
    Column("periods", JSON, nullable=False),
    Column("new_series", JSON, nullable=False),  # their ids
    Column(
        "redescribed", Boolean, nullable=False
    ),  # a stored series is described differently, lost all figures or regained one
)
