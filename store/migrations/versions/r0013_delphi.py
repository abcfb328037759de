"""Delphi rounds and their answers."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "delphis",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("content", sa.Text(), nullable=False),
    )
    op.create_table(
        "delphi_answers",
        sa.Column("delphi_id", sa.Text(), primary_key=True),
        sa.Column("expert", sa.Text(), primary_key=True),
        sa.Column("content", sa.Text(), nullable=False),
    )
