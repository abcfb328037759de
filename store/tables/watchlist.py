"""The watchlist. It is a cache of the stored figures, and each refresh replaces it."""

from sqlalchemy import Boolean, Column, Double, Integer, Table, Text

from forenote.store.tables import Instant, metadata

# One row, once a watchlist has been made.
watchlist = Table(
    "watchlist",
    metadata,
    Column("fingerprint", Text, primary_key=True),  # of the figures and settings that it was made from
    Column("made", Instant, nullable=False),
    Column("month", Integer),  # the latest that was judged
    Column("content", Text, nullable=False),  # a WatchlistBasis as JSON
)

country_watches = Table(
    "country_watches",
    metadata,
    Column("month", Integer, primary_key=True),
    Column("country", Text, primary_key=True),
    Column("rank", Integer, nullable=False),
    Column("since", Integer, nullable=False),
    Column("matters", Boolean, nullable=False),
    Column("signals", Text, nullable=False),  # the sources that start it, with commas between them
    Column("content", Text, nullable=False),  # a CountryWatch as JSON
)

country_profiles = Table(
    "country_profiles",
    metadata,
    Column("country", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("people", Double),  # a month, lately, in the unit's own counts
    Column("usual_people", Double),
    Column("push_index", Integer),
    Column("content", Text, nullable=False),  # a CountryProfile as JSON, without its lines
    Column("lines", Text, nullable=False),
)
