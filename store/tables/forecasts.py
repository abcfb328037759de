"""Forecasts as issued, plans, and what was found about drivers and upstream sources."""

from sqlalchemy import JSON, Boolean, Column, Double, Integer, LargeBinary, Table, Text

from forenote.store.tables import Instant, metadata

# Rows are only ever added, and only `outcome` ever changes.
forecasts = Table(
    "forecasts",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("issued_at", Instant, primary_key=True),
    Column("horizon", Integer, primary_key=True),
    Column("period", Integer, nullable=False),
    Column("q10", Double, nullable=False),
    Column("q50", Double, nullable=False),
    Column("q90", Double, nullable=False),
    Column("total_q10", Double, nullable=False),
    Column("total_q50", Double, nullable=False),
    Column("total_q90", Double, nullable=False),
    Column("chance", Double),
    Column("total_chance", Double),
    Column("frequency", Text, nullable=False),  # week for a daily series
    Column("made_at", Integer, nullable=False),  # the last period seen
    Column("last", Double, nullable=False),  # its figure
    Column("model", Text, nullable=False),
    Column("capacity", Double),
    Column("total_capacity", Double),
    Column("surge_risk", Double),
    Column("outcome", Double),
    sqlite_with_rowid=False,
)

# Each series' latest forecast: join to `forecasts` on series_id and issued_at.
latest_forecasts = Table(
    "outlooks",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("issued_at", Instant, nullable=False),
    Column("inputs", Text, nullable=False),  # a digest of the figures and settings it was made from
    Column("backtest", JSON, nullable=False),
    Column("serial", Integer),  # the series' `progress.serial` when last refreshed; with another, it is out of date
    Column("doubted", Double),  # a possible data error in the last period seen
    sqlite_with_rowid=False,
)

# Replaced at each refresh.
nowcasts = Table(
    "nowcasts",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("frequency", Text, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("reported", Double, nullable=False),
    Column("q10", Double, nullable=False),
    Column("q50", Double, nullable=False),
    Column("q90", Double, nullable=False),
    Column("basis", Text, nullable=False),
    Column("dataset", Text, nullable=False),
    Column("title", Text, nullable=False),
)

# The latest test of each driver against each series.
leads = Table(
    "leads",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("driver_id", Text, primary_key=True),
    Column("is_leading", Boolean, nullable=False),
    Column("finding", Text, nullable=False),
    Column("lag", Integer, nullable=False),
    Column("correlation", Double),
    Column("error_ratio", Double),
)

# What each dataset's forecasts were last refreshed from.
forecast_runs = Table(
    "forecast_runs",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("refreshed_at", Instant, nullable=False),
)

# What one refresh leaves for the next: the figures that it read, and what its backtests worked out for each period.
forecast_cache = Table(
    "forecast_cache",
    metadata,
    Column("dataset", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("weekday", Integer, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),  # a NumPy array, compressed
)

# The latest result of each `[[plan]]`.
plans = Table(
    "plans",
    metadata,
    Column("name", Text, primary_key=True),
    Column("dataset", Text, nullable=False),
    Column("made", Instant, nullable=False),
    Column("content", Text, nullable=False),  # a Plan as JSON
    Column("at_risk", Boolean, nullable=False),  # the chance of running out of beds has passed the plan's level
)

# What was found about each `[[forecast.link]]`, for each nationality. The origin "" has what holds for all.
upstream_links = Table(
    "upstream_links",
    metadata,
    Column("upstream", Text, primary_key=True),
    Column("downstream", Text, primary_key=True),
    Column("origin", Text, primary_key=True),
    Column("content", Text, nullable=False),  # a Passage as JSON
)
