"""Forecasts, nowcasts and drivers' leads."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "forecasts",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("issued_at", sa.BigInteger(), primary_key=True),
        sa.Column("horizon", sa.Integer(), primary_key=True),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("q10", sa.Double(), nullable=False),
        sa.Column("q50", sa.Double(), nullable=False),
        sa.Column("q90", sa.Double(), nullable=False),
        sa.Column("total_q10", sa.Double(), nullable=False),
        sa.Column("total_q50", sa.Double(), nullable=False),
        sa.Column("total_q90", sa.Double(), nullable=False),
        sa.Column("chance", sa.Double()),
        sa.Column("total_chance", sa.Double()),
        sa.Column("frequency", sa.Text(), nullable=False),
        sa.Column("made_at", sa.Integer(), nullable=False),
        sa.Column("last", sa.Double(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("capacity", sa.Double()),
        sa.Column("total_capacity", sa.Double()),
        sa.Column("surge_risk", sa.Double()),
        sa.Column("outcome", sa.Double()),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "outlooks",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("issued_at", sa.BigInteger(), nullable=False),
        sa.Column("inputs", sa.Text(), nullable=False),
        sa.Column("backtest", sa.JSON(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "nowcasts",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("frequency", sa.Text(), primary_key=True),
        sa.Column("period", sa.Integer(), primary_key=True),
        sa.Column("reported", sa.Double(), nullable=False),
        sa.Column("q10", sa.Double(), nullable=False),
        sa.Column("q50", sa.Double(), nullable=False),
        sa.Column("q90", sa.Double(), nullable=False),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
    )
    op.create_table(
        "leads",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("driver_id", sa.Text(), primary_key=True),
        sa.Column("is_leading", sa.Boolean(), nullable=False),
        sa.Column("finding", sa.Text(), nullable=False),
        sa.Column("lag", sa.Integer(), nullable=False),
        sa.Column("correlation", sa.Double()),
        sa.Column("error_ratio", sa.Double()),
    )
    op.create_table(
        "forecast_runs",
        sa.Column("dataset", sa.Text(), primary_key=True),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("refreshed_at", sa.BigInteger(), nullable=False),
    )
