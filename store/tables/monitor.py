"""The tables that a frame's transaction writes."""

from sqlalchemy import JSON, Boolean, Column, Double, Integer, LargeBinary, SmallInteger, Table, Text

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
)

# Rows are only ever added. For a period, the last by known_at and then serial is the current one.
observations = Table(
    "observations",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("serial", Integer, primary_key=True),
    Column("known_at", Instant, nullable=False),
    Column("value", Double),
    Column("status", SmallInteger, nullable=False),
    Column("flag", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Each period's current figure, and today's verdict on it. A rebuild replaces these rows.
verdicts = Table(
    "verdicts",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("value", Double),
    Column("status", SmallInteger, nullable=False),
    Column("expected", Double),
    Column("low", Double),
    Column("high", Double),
    Column("note", SmallInteger, nullable=False),
    Column("statistics", Text, nullable=False),  # a JSON object, by detector
    sqlite_with_rowid=False,
)

# How far each series has been reported.
progress = Table(
    "progress",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("serial", Integer, nullable=False),  # how many frames changed it
    Column("period", Integer, nullable=False),  # the last one stored
    Column("known_at", Instant, nullable=False),  # of the latest release that held it
    Column("changed_at", Instant, nullable=False),  # of the latest release that changed it
    # What that latest release said, so that a file sent again with a few new rows is not compared row by row.
    Column("given_from", Integer, nullable=False),
    Column("given_to", Integer, nullable=False),
    Column("given_digest", Text, nullable=False),
    sqlite_with_rowid=False,
)

# The engine's cache.
states = Table(
    "states",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("period", Integer, nullable=False),
    Column("events", Integer, nullable=False),
    Column("latest", Text, nullable=False),
    Column("memory", LargeBinary, nullable=False),
)

# As decided. Only `notified` and `published` ever change.
events = Table(
    "events",
    metadata,
    Column("id", Text, primary_key=True),
    Column("series_id", Text, nullable=False, index=True),
    Column("number", Integer, nullable=False),
    Column("episode", Text, nullable=False, index=True),
    Column("rule", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("direction", Text, nullable=False),
    Column("level", Text, nullable=False),
    Column("period", Integer, nullable=False),
    Column("since", Integer, nullable=False),
    Column("window", Integer, nullable=False),
    Column("observed", Double),
    Column("expected", Double),
    Column("low", Double),
    Column("high", Double),
    Column("rate", Double),
    Column("usual", JSON, nullable=False),
    Column("detectors", JSON, nullable=False),
    Column("flags", JSON, nullable=False),
    Column("cause", Text),
    Column("reported", Double),
    Column("withdraws", Integer),
    Column("ends", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
    Column("rules", Text, nullable=False),  # the settings it was decided under, as JSON
    Column("release_id", Text, index=True),  # none where an exclusion or new settings caused it
    Column("known_at", Instant, nullable=False, index=True),
    Column("notified", Boolean, nullable=False, index=True),  # the notifier has dealt with it
    Column("published", Boolean, nullable=False, index=True),  # it went out on the episodes topic
)

# Where each episode stands, following from its events.
episodes = Table(
    "episodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("series_id", Text, nullable=False, index=True),
    Column("state", Text, nullable=False, index=True),  # open, closed or retracted
    Column("rule", Text, nullable=False),
    Column("direction", Text, nullable=False),
    Column("level", Text, nullable=False),
    Column("since", Integer, nullable=False),
    Column("until", Integer),  # the period that closed it
    Column("alert_id", Text, nullable=False),  # its latest standing alert; once retracted, its first
    Column("excess", Double, nullable=False),  # of that alert, per 30 days; negative for a fall
    Column("opened_at", Instant, nullable=False),
    Column("changed_at", Instant, nullable=False),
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
