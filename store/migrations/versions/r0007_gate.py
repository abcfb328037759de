"""The gate's tables, and what the answer on a source's freshness needs."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("sources", sa.Column("retired", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("sources", sa.Column("delay_seconds", sa.BigInteger()))
    op.add_column("sources", sa.Column("newest_rejected", sa.Text()))
    op.add_column("sources", sa.Column("week_shift", sa.Integer()))
    op.create_table(
        "passed_tables",
        sa.Column("source", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("figures", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "holds",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), nullable=False, index=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("held_at", sa.BigInteger(), nullable=False),
        sa.Column("findings", sa.JSON(), nullable=False),
        sa.Column("renames", sa.JSON(), nullable=False),
        sa.Column("figures", sa.LargeBinary()),
        sa.Column("decided_at", sa.BigInteger()),
        sa.Column("decided_by", sa.Text()),
    )
    op.create_table(
        "renames",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("series_id", sa.Text(), nullable=False),
    )
