"""Derived sums and their parts, and which series are new flows."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("derived", "new_flow"):
        op.add_column("series", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "spans",
        sa.Column("dataset", sa.Text(), primary_key=True),
        sa.Column("frequency", sa.Text(), primary_key=True),
        sa.Column("release_id", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("known_at", sa.BigInteger(), nullable=False),
        sa.Column("first_period", sa.Integer(), nullable=False),
        sa.Column("last_period", sa.Integer(), nullable=False),
    )
    op.execute(
        """INSERT INTO spans
           SELECT dataset, frequency, '', 0, 0, min(period), max(period)
           FROM series JOIN observations ON series_id = id
           WHERE status <> 1 AND period <= known_at / 86400000000 + 1
           GROUP BY dataset, frequency"""
    )
    op.create_table(
        "rollups",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("dataset", sa.Text(), nullable=False, index=True),
        sa.Column("is_grand", sa.Boolean(), nullable=False),
        sa.Column("label_column", sa.Text()),
        sa.Column("label", sa.Text()),
    )
    op.create_table(
        "rollup_parts",
        sa.Column("total_id", sa.Text(), primary_key=True),
        sa.Column("part_id", sa.Text(), primary_key=True, index=True),
        sa.Column("is_part", sa.Boolean(), nullable=False),
        sa.Column("is_addend", sa.Boolean(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "rollup_plans",
        sa.Column("dataset", sa.Text(), primary_key=True),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("known_at", sa.BigInteger()),
    )
    op.create_table(
        "unsummed",
        sa.Column("release_id", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("dataset", sa.Text(), primary_key=True),
        sa.Column("periods", sa.JSON(), nullable=False),
        sa.Column("new_series", sa.JSON(), nullable=False),
        sa.Column("redescribed", sa.Boolean(), nullable=False),
    )
