"""The reporting views give the same answers as the page, and keep derived sums apart. docs/grafana.md describes them.

Views are replaced and never dropped, so that users' own views on top of them, and their grants, stay.
"""

from alembic import op

from forenote.store.migrations.versions.r0005_report_views import READER, _day, _instant, _views

revision = "0011"
down_revision = "0010"

_BY_SERIES = ("series", "figures", "statistics", "episodes", "forecasts", "forecast_record")
_DAYS = "CASE s.frequency WHEN 'day' THEN 1 WHEN 'week' THEN 7 ELSE 30 END"
_WATCHED = """s.dataset NOT IN (SELECT name FROM sources WHERE retired)
              AND (NOT s.derived OR s.id IN (SELECT series_id FROM rollups))"""
# A partial figure counts only once it is too high already.
_USABLE = "v.series_id = s.id AND v.value IS NOT NULL AND (v.status <> 3 OR v.value > v.high)"


def _shifted(period: str, months: int, days: int) -> str:
    """The period so many months later in a monthly series, or else so many days later."""
    month = f"(date '1970-01-01' + {period} + interval '{months} months')::date - date '1970-01-01'"
    return f"CASE s.frequency WHEN 'month' THEN {month} ELSE {period} + {days} END"


def _with_sums() -> dict[str, str]:
    """New columns come last, as replacing a view requires."""
    before = _views()
    return {name: before[f"report_{name}"] for name in _BY_SERIES} | {
        "series": f"""
            SELECT named.*, s.derived AS is_derived, {_WATCHED} AS is_watched,
                   (SELECT CASE cause WHEN 'settled' THEN direction END FROM events
                    WHERE series_id = s.id AND rule = 'trend' ORDER BY number DESC LIMIT 1) AS new_level
            FROM ({before["report_series"]}) named JOIN series s ON s.id = named.series_id""",
        "episodes": f"""
            SELECT e.id AS episode_id, e.series_id,
                   CASE WHEN e.state = 'open' AND NOT ({_WATCHED}) THEN 'unwatched' ELSE e.state END AS state,
                   e.rule, e.direction, e.level, {_day("e.since")} AS since, {_day("e.until")} AS until,
                   {_day("a.period")} AS alert_period, a."window" AS periods_summed, a.observed, a.expected, a.low,
                   a.high, e.excess, a.reason, {_instant("e.opened_at")} AS opened_at,
                   coalesce((SELECT verb <> 'took back a false-alarm mark'
                             FROM actions JOIN events marked ON marked.id = detail
                             WHERE subject = e.id
                               AND (e.state = 'retracted' OR (marked.period, marked.level) = (a.period, a.level))
                             ORDER BY at DESC LIMIT 1), false) AS is_acknowledged,
                   CASE WHEN e.state = 'open' AND {_WATCHED} THEN coalesce((
                       SELECT avg(v.value - coalesce(CASE WHEN a.expected <> 0 AND a.rule = 'trend' THEN v.expected END,
                                                     a.expected / a."window")) * 30 / {_DAYS}
                       FROM verdicts v
                       WHERE {_USABLE} AND v.period >= e.since
                         AND v.period > (SELECT max(period) - 7 FROM verdicts v WHERE {_USABLE} AND period >= a.period)
                   ), e.excess) END AS excess_now
            FROM episodes e JOIN events a ON a.id = e.alert_id JOIN series s ON s.id = e.series_id""",
        "forecasts": f"""
            SELECT f.series_id, {_instant("f.issued_at")} AS issued_at,
                   coalesce(o.serial = p.serial, false) AS is_current, f.frequency, {_day("f.made_at")} AS made_at,
                   f.horizon, {_day("f.period")} AS period, f.q10, f.q50, f.q90, f.chance, f.outcome, f.model
            FROM forecasts f LEFT JOIN outlooks o USING (series_id, issued_at)
            LEFT JOIN progress p USING (series_id)""",
    }


def _others() -> dict[str, str]:
    def summed(column: str, last: str) -> str:
        own = f"v.series_id = s.id AND v.value IS NOT NULL AND v.period BETWEEN {last} - 6 AND {last}"
        return f"(SELECT sum({column}) FROM verdicts v WHERE {own})"

    ends = _shifted("max(p.period)", 1, 0) + f" + CASE s.frequency WHEN 'month' THEN 0 ELSE {_DAYS} END"
    return {
        "parts": "SELECT total_id AS sum_id, part_id FROM rollup_parts WHERE is_part",
        "totals": f"""
            SELECT s.id AS series_id, s.dataset AS source, s.indicator, s.frequency, s.title, s.derived AS is_derived,
                   {_day("latest.period")} AS period, span AS periods_summed, figure.value, latest.is_partial,
                   {summed("expected", "latest.period")} AS usual,
                   {summed("value", "year_ago")} AS year_before,
                   (SELECT min(period) <= year_ago AND max(total) < figure.value FROM (
                        SELECT period, sum(value) OVER (ORDER BY period RANGE 6 PRECEDING) AS total
                        FROM verdicts WHERE series_id = s.id AND period <= latest.period - span) earlier
                   ) IS TRUE AS is_record
            FROM series s
            JOIN LATERAL (SELECT period, status = 3 AS is_partial, {_shifted("period", -12, -364)} AS year_ago,
                                 CASE s.frequency WHEN 'day' THEN 7 ELSE 1 END AS span
                          FROM verdicts v WHERE {_USABLE} ORDER BY period DESC LIMIT 1) latest ON true
            JOIN LATERAL (SELECT {summed("value", "latest.period")} AS value) figure ON true
            WHERE {_WATCHED} AND s.id IN (
                SELECT series_id FROM rollups WHERE is_grand
                UNION SELECT min(id) FROM series WHERE role = 'count' GROUP BY dataset HAVING count(*) = 1)""",
        "service": f"""
            SELECT {_instant("at")} AS ran_at, abs(extract(epoch FROM now()) - at / 1e6) > 26 * 3600 AS is_stopped
            FROM marks WHERE name = 'ran'""",
        "sources": f"""
            WITH reach AS (
                SELECT dataset AS source, count(*) AS series, max(p.period) AS period, max(p.changed_at) AS changed,
                       {ends} AS ends, {_DAYS} AS days
                FROM series s JOIN progress p ON p.series_id = s.id WHERE NOT s.derived AND p.period <> 0
                GROUP BY dataset, s.frequency),
            front AS (
                SELECT DISTINCT ON (source) source, period, ends, days, max(changed) OVER own AS changed,
                       (sum(series) OVER own)::bigint AS series
                FROM reach WINDOW own AS (PARTITION BY source) ORDER BY source, ends DESC, days)
            SELECT source, credit, coalesce(series, 0) AS series, {_day("period")} AS latest_period,
                   CASE WHEN retired THEN 'retired'
                        WHEN failure IS NOT NULL THEN 'failing'
                        WHEN source IN (SELECT source FROM holds WHERE state = 'held') THEN 'held'
                        WHEN overdue_since IS NOT NULL THEN 'overdue'
                        WHEN newest_rejected IS NOT NULL THEN 'rejected'
                        WHEN series IS NULL THEN 'waiting'
                        WHEN extract(epoch FROM now()) > (ends + 2 * days) * 86400::bigint
                             + coalesce(delay_seconds, CASE days WHEN 30 THEN 90 ELSE 14 END * 86400) THEN 'old'
                        ELSE 'ok' END AS condition,
                   {_instant("changed")} AS changed_at, {_instant("succeeded_at")} AS succeeded_at, rejected
            FROM (SELECT name AS source, credit, retired, failure, overdue_since, newest_rejected, delay_seconds,
                         succeeded_at, rejected FROM sources) polled
            FULL JOIN front USING (source)""",
    }


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    views = {f"report_all_{name}": query for name, query in _with_sums().items()}
    published = "NOT EXISTS (SELECT FROM series WHERE id = series_id AND derived)"
    views |= {f"report_{name}": f"SELECT * FROM report_all_{name} WHERE {published}" for name in _BY_SERIES}
    views |= {f"report_{name}": query for name, query in _others().items()}
    for name, query in views.items():
        connection.exec_driver_sql(f"CREATE OR REPLACE VIEW {name} AS {query}")
    if connection.exec_driver_sql(f"SELECT to_regrole('{READER}')").scalar():
        connection.exec_driver_sql(f"GRANT SELECT ON {', '.join(views)} TO {READER}")
