"""The facts behind rejected cells, channels' errors and analysts' actions. Older rows keep their text."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    for table in ("rejected_cells", "outbox", "actions"):
        op.add_column(table, sa.Column("facts", sa.JSON()))
