"""A figure and its verdict share one row, under a number for its series. That halves the store.

Checkpoints are packed in a new way. They are only a cache, and each series makes new ones at its next figure.
On PostgreSQL, Forenote's views on the old tables are left empty here, and `views.install` then fills them again.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

_DETECTORS = ("cusum", "ewma", "momentum", "percentile", "regression")


def upgrade() -> None:
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    if is_sqlite:
        driver: Any = connection.connection.driver_connection
        driver.create_function("number_of", 1, lambda key: int(key, 16) - (1 << 63))
    else:
        _empty_views(connection)
        op.execute("ALTER INDEX observations_pkey RENAME TO old_observations_pkey")
        op.execute("ALTER TABLE progress SET (fillfactor = 45)")  # Room for each row's next version on its own page.
        op.execute("ALTER TABLE checkpoints ALTER memory SET STORAGE EXTERNAL")  # It comes compressed.

    def number(key: str) -> str:
        return f"number_of({key})" if is_sqlite else f"(('x' || {key})::bit(64)::bigint # (1::bigint << 63))"

    op.add_column("series", sa.Column("number", sa.BigInteger(), nullable=False, server_default="0"))
    op.execute(f"UPDATE series SET number = {number('id')}")
    op.create_index("ix_series_number", "series", ["number"], unique=True)
    op.rename_table("observations", "old_observations")
    scaled = ["expected_hundredths", "low", "high", *(f"{name}_thousandths" for name in _DETECTORS)]
    op.create_table(
        "observations",
        sa.Column("series_number", sa.BigInteger(), primary_key=True),
        sa.Column("period", sa.Integer(), primary_key=True),
        sa.Column("serial", sa.Integer(), primary_key=True),
        sa.Column("known_at", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("value", "base", *scaled)),
        sa.Column("status", sa.SmallInteger(), nullable=False),
        sa.Column("note", sa.SmallInteger()),
        sa.Column("flag", sa.Text(), nullable=False, server_default=""),
        sa.Column("other_statistics", sa.Text()),
        sqlite_with_rowid=False,
    )
    usual, others = _statistics(is_sqlite)
    thousandths = ", ".join(f"round({statistic} * 1000)" for statistic in usual)
    connection.exec_driver_sql(
        f"""INSERT INTO observations
            SELECT {number("o.series_id")}, o.period, o.serial, o.known_at, o.value, o.base, round(v.expected * 100),
                   v.low, v.high, {thousandths}, o.status, v.note, o.flag, {others}
            FROM old_observations o LEFT JOIN verdicts v ON v.series_id = o.series_id AND v.period = o.period
                AND NOT EXISTS (SELECT 1 FROM old_observations
                                WHERE series_id = o.series_id AND period = o.period AND serial > o.serial)
            ORDER BY o.series_id, o.period, o.serial"""
    )
    op.drop_table("verdicts")
    op.drop_table("old_observations")
    op.execute("DELETE FROM checkpoints")


def _statistics(is_sqlite: bool) -> tuple[list[str], str]:
    """The usual detectors' statistics, which were a JSON array or object, and any others as an object."""
    if is_sqlite:
        paths = [(f"'$[{at}]'", f"'$.{name}'") for at, name in enumerate(_DETECTORS)]
        usual = [f"coalesce(json_extract(statistics, {at}), json_extract(statistics, {key}))" for at, key in paths]
        rest = f"json_remove(statistics, {', '.join(key for _, key in paths)})"
    else:
        pairs = enumerate(_DETECTORS)
        usual = [f"coalesce(statistics::json ->> {at}, statistics::json ->> '{name}')::float8" for at, name in pairs]
        rest = f"(statistics::jsonb - ARRAY{list(_DETECTORS)})::text"
    return usual, f"CASE WHEN substr(statistics, 1, 1) = '{{' THEN nullif({rest}, '{{}}') END"


def _empty_views(connection: sa.Connection) -> None:
    """They are not dropped, so that users' grants and own views on top of them stay."""
    found = connection.exec_driver_sql(
        """SELECT view.relname,
                  string_agg('NULL::' || format_type(atttypid, atttypmod) || ' ' || quote_ident(attname), ', '
                             ORDER BY attnum)
           FROM pg_class view JOIN pg_attribute ON attrelid = view.oid AND attnum > 0
           WHERE view.oid IN (SELECT to_regclass('report_' || name)
                              FROM unnest(ARRAY['all_figures', 'all_statistics', 'all_episodes', 'totals']) name)
           GROUP BY view.relname"""
    )
    for name, columns in found.all():
        connection.exec_driver_sql(f"CREATE OR REPLACE VIEW {name} AS SELECT {columns} WHERE false")
