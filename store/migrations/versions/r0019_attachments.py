"""A file that goes with a message, such as the monthly report."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("messages", sa.Column("attachment", sa.LargeBinary()))
    op.add_column("messages", sa.Column("attachment_name", sa.Text()))
