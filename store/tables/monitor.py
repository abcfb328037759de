"""The tables that a frame's transaction writes."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    false,
    select,
)

from forenote.store.tables import Instant, metadata

series = Table(
    "series",
    metadata,
    Column("id", Text, primary_key=True),
    Column("dataset", Text, nullable=False, index=True),
    Column("indicator", Text, nullable=False),
    Column("frequency", Text, nullable=False),
    Column("labels", JSON, nullable=False),  # [[column, value], ...]
    Column("title", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("origin", Text),
    Column("place", Text),
    Column("total", Boolean, nullable=False),
    Column("derived", Boolean, nullable=False, server_default=false()),
    Column("new_flow", Boolean, nullable=False, server_default=false()),
    Column("measure", Text, nullable=False, server_default="flow"),
    Column("number", BigInteger, nullable=False, index=True, unique=True),  # its id in 8 bytes: see `series.numbers`
)

# The first and last period for which a frame brought figures, unless an earlier frame had the same.
spans = Table(
    "spans",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("frequency", Text, primary_key=True),
    Column("last_period", Integer, primary_key=True),
    Column("release_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("known_at", Instant, nullable=False),
    Column("first_period", Integer, nullable=False),
)

USUAL_DETECTORS = ("cusum", "ewma", "momentum", "percentile", "regression")

# Every version of every figure. For a period, the one with the highest serial is the current one. What a version says
# never changes, and no row is removed. One row of a period at most carries the verdict on its current figure.
# This is nearly all of a store, so fractions are kept as whole hundredths or thousandths: SQLite then needs two bytes
# for them, and not eight.
observations = Table(
    "observations",
    metadata,
    Column("series_number", BigInteger, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("serial", Integer, primary_key=True),
    Column("known_at", Instant, nullable=False),
    Column("value", Double),
    Column("base", Double),  # a rate's denominator
    Column("expected_hundredths", Double),
    Column("low", Double),
    Column("high", Double),
    *(Column(f"{name}_thousandths", Double) for name in USUAL_DETECTORS),
    Column("status", SmallInteger, nullable=False),
    Column("note", SmallInteger),  # NULL in a row that has no verdict
    Column("flag", Text, nullable=False, server_default=""),
    Column("other_statistics", Text),  # of other packages' detectors, as a JSON object
    sqlite_with_rowid=False,
)

# Each period's current figure, with today's verdict on it. Withdrawn figures at the end of a series are not among them.
verdicts = (
    select(
        *observations.c["series_number", "period", "value", "status"],
        (observations.c.expected_hundredths / 100).label("expected"),
        *observations.c["low", "high", "note", "base"],
        *((observations.c[f"{name}_thousandths"] / 1000).label(name) for name in USUAL_DETECTORS),
        observations.c.other_statistics,
    )
    .where(observations.c.note.is_not(None))
    .subquery("verdicts")
)

# How far each series has been reported.
progress = Table(
    "progress",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("serial", Integer, nullable=False),  # how many frames changed it
    Column("period", Integer, nullable=False),  # the last one that has a figure, or 0 if all were withdrawn
    Column("known_at", Instant, nullable=False),  # of the latest release that held it
    Column("changed_at", Instant, nullable=False),  # of the latest release that changed it
    # What that latest release said, so that a file sent again with a few new rows is not compared row by row.
    Column("given_from", Integer, nullable=False),
    Column("given_to", Integer, nullable=False),
    Column("given_digest", Text, nullable=False),
    Column("version", BigInteger, nullable=False, server_default="0"),  # random, and another each time it is judged
    Column("fingerprint", Text, nullable=False, server_default=""),  # of the engine and rules that judged it
    sqlite_with_rowid=False,
)

# The engine's memory of each series as it was after a few of its latest periods, compressed.
checkpoints = Table(
    "checkpoints",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("memory", LargeBinary, nullable=False),
)

# For each series that has had events: how many, and the last standing one of each rule as JSON.
ledgers = Table(
    "ledgers",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("events", Integer, nullable=False),
    Column("latest", Text, nullable=False),
)

# A release is complete when it has `frames` rows here.
frames = Table(
    "frames",
    metadata,
    Column("release_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("frames", Integer, nullable=False),
    Column("source", Text, nullable=False, index=True),
    Column("known_at", Instant, nullable=False),
    Column("stored_at", Instant, nullable=False),
    Column("new_series", Integer, nullable=False),
    Column("added", Integer, nullable=False),
    Column("revised", Integer, nullable=False),
    Column("refused", Integer, nullable=False),
)

# Periods that an analyst left out of the baseline.
exclusions = Table(
    "exclusions",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("known_at", Instant, primary_key=True),
    Column("lifted_at", Instant),
    Column("author", Text, nullable=False),
    Column("reason", Text, nullable=False),
)
