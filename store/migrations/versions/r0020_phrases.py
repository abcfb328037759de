"""The facts behind the texts of faults, so that each reader has them in their language. Older rows keep their text."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("faults", sa.Column("facts", sa.JSON()))
    op.add_column("sources", sa.Column("facts", sa.JSON()))
