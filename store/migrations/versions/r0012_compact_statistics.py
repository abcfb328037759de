"""A verdict's statistics may be an array, without the detectors' names. Rows that hold an object stay as they are."""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(
            """CREATE OR REPLACE VIEW report_all_statistics AS
               SELECT series_id, to_timestamp(period * 86400.0) AS period, one.key AS detector,
                      one.value::double precision AS statistic
               FROM verdicts, json_each_text(
                   CASE WHEN left(statistics, 1) = '['
                        THEN json_object('{cusum,ewma,momentum,percentile,regression}',
                                         translate(statistics, '[]', '{}')::text[])
                        ELSE statistics::json END) one"""
        )
