"""PostgreSQL no longer tries to compress checkpoints, which are compressed already. No row changes."""

from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(
            "ALTER TABLE checkpoints ALTER memory SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)"
        )
