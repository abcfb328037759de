"""The views that Grafana and other reporting tools read, on PostgreSQL. docs/grafana.md describes them."""

from alembic import op
from babel import Locale

revision = "0005"
down_revision = "0004"

READER = "forenote_reader"
"""deploy/grafana/reader.sql makes this role. It needs a password and rights that Forenote's own login may lack."""


def _day(column: str) -> str:
    return f"to_timestamp({column} * 86400.0)"


def _instant(column: str) -> str:
    return f"to_timestamp({column} / 1e6)"


def _label(*columns: str) -> str:
    """The value of a label that is no country, such as a route."""
    names = ", ".join(f"'{column}'" for column in columns)
    return f"(SELECT min(pair ->> 1) FROM json_array_elements(s.labels) pair WHERE lower(pair ->> 0) IN ({names}))"


def _countries() -> str:
    names = sorted((code, name.replace("'", "''")) for code, name in Locale("en").territories.items() if code.isalpha())
    return ", ".join(f"('{code}', '{name}')" for code, name in names)


def _views() -> dict[str, str]:
    return {
        "report_countries": f"SELECT * FROM (VALUES {_countries()}) AS countries (code, name)",
        "report_series": f"""
            SELECT s.id AS series_id, s.dataset AS source, s.indicator, s.frequency, s.title, s.role,
                   s.total AS is_total, s.origin AS origin_code, s.place AS place_code,
                   coalesce(o.name, {_label("origin", "nationality", "citizenship", "citizen")}, '(none)') AS origin,
                   coalesce(c.name, {_label("place", "route", "office", "geo")}, '(none)') AS place,
                   (SELECT jsonb_object_agg(pair ->> 0, pair ->> 1) FROM json_array_elements(s.labels) pair) AS labels,
                   {_day("p.period")} AS latest_period, {_instant("p.changed_at")} AS changed_at
            FROM series s
            JOIN progress p ON p.series_id = s.id
            LEFT JOIN report_countries o ON o.code = s.origin
            LEFT JOIN report_countries c ON c.code = s.place""",
        "report_figures": f"""
            SELECT series_id, {_day("period")} AS period, value,
                   (ARRAY['ok', 'missing', 'withheld', 'partial', 'implied'])[status + 1] AS status,
                   expected, low, high, note & 2 > 0 AS is_suspect, note & 4 > 0 AS is_left_out
            FROM verdicts""",
        "report_statistics": f"""
            SELECT series_id, {_day("period")} AS period, one.key AS detector, one.value::double precision AS statistic
            FROM verdicts, json_each_text(statistics::json) one""",
        "report_episodes": f"""
            SELECT e.id AS episode_id, e.series_id, e.state, e.rule, e.direction, e.level, {_day("e.since")} AS since,
                   {_day("e.until")} AS until, {_day("a.period")} AS alert_period, a."window" AS periods_summed,
                   a.observed, a.expected, a.low, a.high, e.excess, a.reason, {_instant("e.opened_at")} AS opened_at,
                   EXISTS (SELECT FROM actions WHERE subject = e.id AND detail = e.alert_id) AS is_acknowledged
            FROM episodes e JOIN events a ON a.id = e.alert_id""",
        "report_forecasts": f"""
            SELECT f.series_id, {_instant("f.issued_at")} AS issued_at, o.series_id IS NOT NULL AS is_current,
                   f.frequency, {_day("f.made_at")} AS made_at, f.horizon, {_day("f.period")} AS period,
                   f.q10, f.q50, f.q90, f.chance, f.outcome, f.model
            FROM forecasts f LEFT JOIN outlooks o USING (series_id, issued_at)""",
        "report_forecast_record": """
            SELECT series_id, 'backtest' AS basis, (track ->> 0)::integer AS horizon, (track ->> 1)::bigint AS cases,
                   (track ->> 2)::bigint AS held
            FROM outlooks, json_array_elements(backtest) track
            UNION ALL
            SELECT series_id, 'as issued', horizon, count(*), count(*) FILTER (WHERE outcome BETWEEN q10 AND q90)
            FROM (SELECT DISTINCT ON (series_id, horizon, made_at) series_id, horizon, q10, q90, outcome
                  FROM forecasts WHERE outcome IS NOT NULL
                  ORDER BY series_id, horizon, made_at, issued_at DESC) scored
            GROUP BY series_id, horizon""",
        "report_sources": f"""
            SELECT source, credit, coalesce(held.series, 0) AS series, {_day("held.period")} AS latest_period,
                   CASE WHEN failure IS NOT NULL THEN 'failing' WHEN overdue_since IS NOT NULL THEN 'overdue'
                        WHEN held.series IS NULL THEN 'waiting' ELSE 'ok' END AS condition,
                   {_instant("held.changed")} AS changed_at, {_instant("succeeded_at")} AS succeeded_at, rejected
            FROM (SELECT name AS source, credit, failure, overdue_since, succeeded_at, rejected FROM sources) polled
            FULL JOIN (SELECT dataset AS source, count(*) AS series, max(period) AS period, max(changed_at) AS changed
                       FROM series JOIN progress ON series_id = id GROUP BY dataset) held USING (source)""",
    }


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    views = _views()
    for name, query in views.items():
        connection.exec_driver_sql(f"CREATE VIEW {name} AS {query}")
    if connection.exec_driver_sql(f"SELECT to_regrole('{READER}')").scalar():
        connection.exec_driver_sql(f"GRANT SELECT ON {', '.join(views)} TO {READER}")
