"""Derived sums and their parts, new flows, and checkpoints in place of each series' latest state."""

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
        sa.Column("last_period", sa.Integer(), primary_key=True),
        sa.Column("release_id", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("known_at", sa.BigInteger(), nullable=False),
        sa.Column("first_period", sa.Integer(), nullable=False),
    )
    op.execute(
        """INSERT INTO spans
           SELECT dataset, frequency, max(period), '', 0, 0, min(period)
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
        "rollup_settings",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("settings", sa.Text(), nullable=False),
    )
    op.create_table(
        "rollup_plans",
        sa.Column("dataset", sa.Text(), primary_key=True),
        sa.Column("settings", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
    )
    op.create_table(
        "unsummed",
        sa.Column("release_id", sa.Text(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("dataset", sa.Text(), primary_key=True),
        sa.Column("known_at", sa.BigInteger(), nullable=False),
        sa.Column("periods", sa.JSON(), nullable=False),
        sa.Column("new_series", sa.JSON(), nullable=False),
        sa.Column("redescribed", sa.Boolean(), nullable=False),
    )
    _order_versions_by_serial()
    _replace_states()


def _replace_states() -> None:
    """States are a cache. Without a fingerprint, each series is judged anew from its figures and events."""
    op.drop_table("states")
    op.add_column("progress", sa.Column("version", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("progress", sa.Column("fingerprint", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "checkpoints",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("period", sa.Integer(), primary_key=True),
        sa.Column("memory", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "ledgers",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("events", sa.Integer(), nullable=False),
        sa.Column("latest", sa.Text(), nullable=False),
    )


def _order_versions_by_serial() -> None:
    """A release that arrived late had a higher serial than those it preceded. Now the serial alone gives the order."""
    connection = op.get_bind()
    cell = "series_id = :series_id AND period = :period"
    disordered = """SELECT DISTINCT a.series_id, a.period FROM observations a JOIN observations b
                    ON a.series_id = b.series_id AND a.period = b.period AND a.serial < b.serial
                    WHERE a.known_at > b.known_at"""
    for key in [row._asdict() for row in connection.execute(sa.text(disordered))]:
        versions = sa.text(f"SELECT serial FROM observations WHERE {cell} ORDER BY known_at, serial")
        serials = connection.scalars(versions, key).all()
        connection.execute(sa.text(f"UPDATE observations SET serial = -serial WHERE {cell}"), key)
        moves = [{**key, "old": -old, "new": new} for old, new in zip(serials, sorted(serials), strict=True)]
        connection.execute(sa.text(f"UPDATE observations SET serial = :new WHERE {cell} AND serial = :old"), moves)
