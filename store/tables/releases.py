"""The log of releases, what each decision on one published, and what became of series."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table, Text

from forenote.store.tables import Instant, metadata

# What each source said. The current figures are a fold of the accepted rows: see streams/folding.py.
releases = Table(
    "releases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("source", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),  # a file's or an entry's, or empty for a source that has one table
    Column("extent", Text, nullable=False),  # a value of scopes.Extent
    Column("rank", Integer, nullable=False),  # of a file in its folder, by when it appeared
    Column("place", BigInteger, nullable=False),  # in the order of publication: microseconds that only ever rise
    Column("state", Text, nullable=False, index=True),  # a value of release_log.ReleaseState
    Column("received_at", Instant, nullable=False),
    Column("first_period", Integer, nullable=False),
    Column("last_period", Integer, nullable=False),
    Column("scope", JSON, nullable=False),
    Column("findings", JSON, nullable=False),  # [[kind, sentence, its facts], ...] of one that was held
    Column("renames", JSON, nullable=False),  # [[column, old, new], ...] that the figures suggest
    Column("rises", JSON, nullable=False),  # that it shows while it is held
    Column("adjustments", JSON(none_as_null=True)),  # the names and weekday that a decision on it changed
    Column("decided_at", Instant),
    Column("decided_by", Text),
    Column("publication", Text),  # the one that first stored it
    Column("is_delta", Boolean, nullable=False),  # `figures` has only what differs from the table's next version
    Column("figures", LargeBinary),  # none for a release that came as frames, which the observations hold
)

# What each submission changed. Its id is that of its frames.
publications = Table(
    "publications",
    metadata,
    Column("id", Text, primary_key=True),
    Column("source", Text, nullable=False, index=True),
    Column("known_at", Instant, nullable=False),
    Column("place", BigInteger, nullable=False),
    Column("release_id", Text),  # the release that was decided on, if it was a decision
    Column("outcome", Text),  # of that decision: a value of publications.Outcome
    Column("author", Text),
    Column("untold", Boolean, nullable=False, index=True),  # a notice of it is due
    Column("is_waiting", Boolean, nullable=False, index=True),  # some of its frames are not stored yet
    Column("figures", LargeBinary),  # while it waits
)

# A renamed series keeps its id. `key` is the id that its new names would give.
renames = Table(
    "renames",
    metadata,
    Column("key", Text, primary_key=True),
    Column("series_id", Text, nullable=False),
)

# What the accepted releases' scopes say of series. Most series have no row.
lives = Table(
    "lives",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("source", Text, nullable=False, index=True),
    Column("retired_from", Integer),  # it is retired while it has no figure for this period or a later one
    Column("begins", Integer),  # the first period of its records, where its people came before that
    Column("lacking", Double),  # what its sums lack in each period before `begins`
)

# Written when a release is submitted, so that it is there before any of the release's frames is judged.
source_totals = Table(
    "source_totals",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("indicator", Text, primary_key=True),
    Column("frequency", Text, primary_key=True),
    Column("measure", Text, primary_key=True),
    Column("totals", JSON, nullable=False),  # [[period, total], ...]
)
