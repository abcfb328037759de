"""Doubt and records as fields of an event, and the figures that an analyst confirmed."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("events", sa.Column("doubted", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("events", sa.Column("unmatched", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("events", sa.Column("record", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute("""UPDATE events SET doubted = TRUE WHERE CAST(flags AS TEXT) LIKE '%"possible data error"%'""")
    op.create_table(
        "confirmations",
        sa.Column("series_id", sa.Text(), primary_key=True),
        sa.Column("period", sa.Integer(), primary_key=True),
        sa.Column("value", sa.Double(), primary_key=True),
        sa.Column("known_at", sa.BigInteger(), nullable=False),
    )
