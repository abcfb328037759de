"""Episodes and their events, and the figures that an analyst confirmed."""

from sqlalchemy import JSON, Boolean, Column, Double, Integer, Table, Text, false

from forenote.store.tables import Instant, metadata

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
    Column("doubted", Boolean, nullable=False, server_default=false()),
    Column("unmatched", Integer, nullable=False, server_default="0"),
    Column("record", Boolean, nullable=False, server_default=false()),
    Column("base", Double),
    Column("history", Integer, nullable=False, server_default="0"),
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

kept_doubts = Table(
    "kept_doubts",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("period", Integer, primary_key=True),  # of the doubted figure
    Column("event_id", Text, primary_key=True),  # an alert that rests on it
    Column("reason", Text, nullable=False),  # what that alert says meanwhile
)

confirmations = Table(
    "confirmations",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("value", Double, primary_key=True),
    Column("known_at", Instant, nullable=False),
)
