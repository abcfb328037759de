"""What a series measures, a rate's denominator, the history behind an alert on a young series, and sources' totals."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("series", sa.Column("measure", sa.Text(), nullable=False, server_default="flow"))
    op.add_column("observations", sa.Column("base", sa.Double()))
    op.add_column("events", sa.Column("base", sa.Double()))
    op.add_column("events", sa.Column("history", sa.Integer(), nullable=False, server_default="0"))
    keys = (sa.Column(name, sa.Text(), primary_key=True) for name in ("dataset", "indicator", "frequency", "measure"))
    op.create_table("source_totals", *keys, sa.Column("totals", sa.JSON(), nullable=False))
