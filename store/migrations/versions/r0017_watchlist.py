"""The countries on watch."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "watchlist",
        sa.Column("fingerprint", sa.Text(), primary_key=True),
        sa.Column("made", sa.BigInteger(), nullable=False),
        sa.Column("month", sa.Integer()),
        sa.Column("content", sa.Text(), nullable=False),
    )
    op.create_table(
        "country_watches",
        sa.Column("month", sa.Integer(), primary_key=True),
        sa.Column("country", sa.Text(), primary_key=True),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("since", sa.Integer(), nullable=False),
        sa.Column("matters", sa.Boolean(), nullable=False),
        sa.Column("signals", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
    )
    op.create_table(
        "country_profiles",
        sa.Column("country", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("people", sa.Double()),
        sa.Column("usual_people", sa.Double()),
        sa.Column("push_index", sa.Integer()),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("lines", sa.Text(), nullable=False),
    )
