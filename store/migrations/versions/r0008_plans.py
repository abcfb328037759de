"""Plans, links between sources, and whether a forecast has been overtaken by new figures."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("outlooks", sa.Column("serial", sa.Integer()))
    op.add_column("outlooks", sa.Column("doubted", sa.Double()))
    op.execute(
        """UPDATE outlooks SET serial = (
               SELECT serial FROM progress
               WHERE progress.series_id = outlooks.series_id AND progress.changed_at <= outlooks.issued_at)"""
    )
    op.create_table(
        "plans",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("made", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("at_risk", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "upstream_links",
        sa.Column("upstream", sa.Text(), primary_key=True),
        sa.Column("downstream", sa.Text(), primary_key=True),
        sa.Column("origin", sa.Text(), primary_key=True),
        sa.Column("content", sa.Text(), nullable=False),
    )
