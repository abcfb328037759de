"""The views that Grafana and other reporting tools read, on PostgreSQL. docs/grafana.md describes them.

They are installed after every upgrade, so a change here, or to a rule that they take from `current`, needs a revision,
if only an empty one. They are replaced and never dropped, so that users' grants and own views stay. PostgreSQL then
takes a new column only as the last one.
"""

from collections.abc import Callable

from babel import Locale
from sqlalchemy import ClauseElement, Connection, case, func, literal_column, select
from sqlalchemy.dialects import postgresql

from forenote.core.calendar import Calendar, Frequency
from forenote.core.records import Measure, Status
from forenote.core.verdicts import Note
from forenote.store import actions, current, freshness
from forenote.store.tables import monitor
from forenote.store.tables.decisions import episodes, events
from forenote.store.tables.monitor import series

READER = "forenote_reader"
"""deploy/grafana/reader.sql makes this role. It needs a password and rights that Forenote's own login may lack."""


def install(connection: Connection) -> None:
    with_sums = {
        "series": _series(),
        "figures": _figures(),
        "statistics": _statistics(),
        "episodes": _episodes(),
        "forecasts": _forecasts(),
        "forecast_record": _FORECAST_RECORD,
    }
    published = "NOT EXISTS (SELECT FROM series WHERE id = series_id AND derived)"
    views = {
        "countries": _countries(),
        **{f"all_{name}": query for name, query in with_sums.items()},
        **{name: f"SELECT * FROM report_all_{name} WHERE {published}" for name in with_sums},
        "parts": "SELECT total_id AS sum_id, part_id FROM rollup_parts WHERE is_part",
        "totals": _totals(),
        "watchlist": _watchlist(),
        "service": _service(),
        "sources": _sources(),
    }
    for name, query in views.items():
        connection.exec_driver_sql(f"CREATE OR REPLACE VIEW report_{name} AS {query}")
    if connection.exec_driver_sql(f"SELECT to_regrole('{READER}')").scalar():
        connection.exec_driver_sql(f"GRANT SELECT ON {', '.join(f'report_{name}' for name in views)} TO {READER}")


def _sql(query: ClauseElement) -> str:
    """One of the store's own queries or rules as text, so that a view cannot disagree with the page."""
    return str(query.compile(dialect=postgresql.dialect(), compile_kwargs={"literal_binds": True}))  # type: ignore[no-untyped-call]


def _day(column: str) -> str:
    return f"to_timestamp({column} * 86400.0)"


def _instant(column: str) -> str:
    return f"to_timestamp({column} / 1e6)"


def _calendar(field: Callable[[Calendar], int]) -> str:
    """A field of the calendar, beside a column `frequency`."""
    cases = " ".join(f"WHEN '{frequency}' THEN {field(frequency.calendar)}" for frequency in Frequency)
    return f"(CASE frequency {cases} END)"


def _after(period: str, steps: Callable[[Calendar], int]) -> str:
    """`periods.after`, beside a column `frequency`."""
    months = _calendar(lambda calendar: steps(calendar) * calendar.months)
    days = _calendar(lambda calendar: 0 if calendar.months else steps(calendar) * calendar.days)
    moved = f"date '1970-01-01' + {period} + make_interval(months => {months}, days => {days})"
    return f"(({moved})::date - date '1970-01-01')"


def _countries() -> str:
    names = sorted((code, name.replace("'", "''")) for code, name in Locale("en").territories.items() if code.isalpha())
    rows = ", ".join(f"('{code}', '{name}')" for code, name in names)
    return f"SELECT * FROM (VALUES {rows}) AS countries (code, name)"


def _series() -> str:
    def label(*columns: str) -> str:
        """The value of a label that is no country, such as a route."""
        named = f"lower(pair ->> 0) IN {columns}"
        return f"(SELECT min(pair ->> 1) FROM json_array_elements(s.labels) pair WHERE {named})"

    new_level = select(events.c.direction).where(events.c.series_id == series.c.id, current.IS_NEW_LEVEL)
    own = select(series, current.IS_WATCHED.label("is_watched"), new_level.scalar_subquery().label("new_level"))
    return f"""
        SELECT s.id AS series_id, s.dataset AS source, s.indicator, s.frequency, s.title, s.role,
               s.total AS is_total, s.origin AS origin_code, s.place AS place_code,
               coalesce(o.name, {label("origin", "nationality", "citizenship", "citizen")}, '(none)') AS origin,
               coalesce(c.name, {label("place", "route", "office", "geo")}, '(none)') AS place,
               (SELECT jsonb_object_agg(pair ->> 0, pair ->> 1) FROM json_array_elements(s.labels) pair) AS labels,
               {_day("p.period")} AS latest_period, {_instant("p.changed_at")} AS changed_at,
               s.derived AS is_derived, s.is_watched, s.new_level, s.measure
        FROM ({_sql(own)}) s
        JOIN progress p ON p.series_id = s.id
        LEFT JOIN report_countries o ON o.code = s.origin
        LEFT JOIN report_countries c ON c.code = s.place"""


def _has(note: Note) -> str:
    return f"note & {note.value} > 0"


def _verdicts() -> str:
    rows = monitor.verdicts
    return f"({_sql(select(series.c.id.label('series_id'), rows).where(rows.c.series_number == series.c.number))}) v"


def _figures() -> str:
    kept_doubt = "(series_id, period) IN (SELECT series_id, period FROM kept_doubts)"
    return f"""
        SELECT series_id, {_day("period")} AS period, value,
               (ARRAY{[status.text for status in Status]})[status + 1] AS status, expected, low, high,
               {_has(Note.SUSPECT)} OR {kept_doubt} AS is_suspect, {_has(Note.EXCLUDED)} AS is_left_out
        FROM {_verdicts()}"""


def _statistics() -> str:
    usual = ", ".join(f"('{name}', {name})" for name in monitor.USUAL_DETECTORS)
    others = "SELECT key, value::double precision FROM json_each_text(other_statistics::json)"
    return f"""
        SELECT series_id, {_day("period")} AS period, pair.detector, pair.statistic
        FROM {_verdicts()}, LATERAL (VALUES {usual} UNION ALL {others}) pair (detector, statistic)"""


def _episodes() -> str:
    standing = select(
        episodes,
        *(events.c[name] for name in ("period", "window", "observed", "expected", "low", "high", "reason")),
        current.STATE.label("state_now"),
        actions.IS_HANDLED.label("is_acknowledged"),
        case((current.IS_OPEN, current.EXCESS_NOW)).label("excess_now"),
        current.IS_EASING.label("is_easing"),
    )
    return f"""
        SELECT id AS episode_id, series_id, state_now AS state, rule, direction, level, {_day("since")} AS since,
               {_day("until")} AS until, {_day("period")} AS alert_period, "window" AS periods_summed,
               observed, expected, low, high, excess,
               coalesce((SELECT max(reason) FROM kept_doubts WHERE event_id = e.alert_id), reason) AS reason,
               {_instant("opened_at")} AS opened_at, is_acknowledged, excess_now, is_easing
        FROM ({_sql(standing.select_from(current.EPISODES))}) e"""


def _forecasts() -> str:
    return f"""
        SELECT f.series_id, {_instant("f.issued_at")} AS issued_at,
               coalesce(o.serial = p.serial, false) AS is_current, f.frequency, {_day("f.made_at")} AS made_at,
               f.horizon, {_day("f.period")} AS period, f.q10, f.q50, f.q90, f.chance, f.outcome, f.model
        FROM forecasts f LEFT JOIN outlooks o USING (series_id, issued_at) LEFT JOIN progress p USING (series_id)"""


_FORECAST_RECORD = """
    SELECT series_id, 'backtest' AS basis, (track ->> 0)::integer AS horizon, (track ->> 1)::bigint AS cases,
           (track ->> 2)::bigint AS held
    FROM outlooks, json_array_elements(backtest) track
    UNION ALL
    SELECT series_id, 'as issued', horizon, count(*), count(*) FILTER (WHERE outcome BETWEEN q10 AND q90)
    FROM (SELECT DISTINCT ON (series_id, horizon, made_at) series_id, horizon, q10, q90, outcome
          FROM forecasts WHERE outcome IS NOT NULL
          ORDER BY series_id, horizon, made_at, issued_at DESC) scored
    GROUP BY series_id, horizon"""


def _totals() -> str:
    """A flow is summed over its window, a rate is pooled, and a stock's window is a single figure."""
    rows = monitor.verdicts.element.subquery("v")
    own = f"({_sql(rows.element)}) v WHERE series_number = series.number"

    def over(column: str, last: str) -> str:
        is_flow = literal_column("series.measure") == Measure.FLOW.value
        figure = case((is_flow, func.sum(rows.c[column])), else_=current.pooled(rows.c[column], rows))
        within = (
            f"v.series_number = series.number AND v.value IS NOT NULL AND v.period BETWEEN {last} - span + 1 AND {last}"
        )
        return f"({_sql(select(figure))} WHERE {within})"

    span = f"CASE frequency WHEN 'day' THEN {_sql(current.LATEST_DAYS)} ELSE 1 END"
    is_partial = f"status = {Status.PARTIAL.value}"
    earlier_windows = f"""
        SELECT period, CASE measure WHEN 'rate' THEN avg(value) OVER recent ELSE sum(value) OVER recent END AS figure
        FROM {own} AND period <= latest.period - span
        WINDOW recent AS (ORDER BY period RANGE span - 1 PRECEDING)"""
    return f"""
        SELECT id AS series_id, dataset AS source, indicator, frequency, title, derived AS is_derived,
               {_day("latest.period")} AS period, span AS periods_summed, shown.value, latest.is_partial,
               {over("expected", "latest.period")} AS usual, {over("value", "year_ago")} AS year_before,
               NOT latest.is_left_out AND (
                   SELECT min(period) <= year_ago AND max(figure) < shown.value FROM ({earlier_windows}) earlier
               ) IS TRUE AS is_record, measure
        FROM ({_sql(select(series).where(current.IS_WATCHED))}) series
        JOIN LATERAL (SELECT period, {is_partial} AS is_partial, {_has(Note.EXCLUDED)} AS is_left_out,
                             {_after("period", lambda calendar: -calendar.year)} AS year_ago, {span} AS span
                      FROM {own} AND value IS NOT NULL AND (NOT {is_partial} OR value > high)
                      ORDER BY period DESC LIMIT 1) latest ON true
        JOIN LATERAL (SELECT {over("value", "latest.period")} AS value) shown ON true
        WHERE id IN (SELECT series_id FROM rollups WHERE is_grand
                     UNION SELECT min(id) FROM series WHERE role = 'count' GROUP BY dataset HAVING count(*) = 1)"""


def _watchlist() -> str:
    return f"""
        SELECT w.rank, w.country AS country_code, p.name AS country, {_day("w.month")} AS period,
               {_day("w.since")} AS since, w.matters, w.signals, p.people, p.usual_people, p.push_index
        FROM country_watches w JOIN watchlist USING (month) JOIN country_profiles p USING (country)"""


def _service() -> str:
    silence = "abs(extract(epoch FROM now()) - at / 1e6)"
    return f"""
        SELECT {_instant("at")} AS ran_at, {silence} > {freshness.STOPPED_AFTER.total_seconds()} AS is_stopped
        FROM marks WHERE name = 'ran'"""


def _sources() -> str:
    """The rule of `freshness`, by the server's clock."""
    return f"""
        WITH reach AS (
            SELECT dataset AS source, count(*) AS series, max(p.period) AS period, max(p.changed_at) AS changed,
                   {_after("max(p.period)", lambda _: 1)} AS ends, {_calendar(lambda calendar: calendar.days)} AS days,
                   {_calendar(lambda calendar: calendar.delay_days)} AS delay_days
            FROM series s JOIN progress p ON p.series_id = s.id WHERE NOT s.derived AND p.period <> 0
            GROUP BY dataset, s.frequency),
        front AS (
            SELECT DISTINCT ON (source) source, period, ends, days, delay_days, max(changed) OVER own AS changed,
                   (sum(series) OVER own)::bigint AS series
            FROM reach WINDOW own AS (PARTITION BY source) ORDER BY source, ends DESC, days)
        SELECT source, credit, coalesce(series, 0) AS series, {_day("period")} AS latest_period,
               CASE WHEN retired THEN 'retired'
                    WHEN failure IS NOT NULL THEN 'failing'
                    WHEN source IN (SELECT source FROM releases WHERE state = 'held') THEN 'held'
                    WHEN overdue_since IS NOT NULL THEN 'overdue'
                    WHEN newest_rejected IS NOT NULL THEN 'rejected'
                    WHEN series IS NULL THEN 'waiting'
                    WHEN extract(epoch FROM now())
                         > (ends + 2 * days) * 86400::bigint + coalesce(delay_seconds, delay_days * 86400) THEN 'old'
                    WHEN coalesce(left_out, lacking) IS NOT NULL THEN 'incomplete'
                    WHEN source IN (SELECT p.source FROM publications p JOIN frames f ON f.release_id = p.id
                                    WHERE p.is_waiting GROUP BY p.id HAVING count(*) < max(f.frames)) THEN 'incomplete'
                    ELSE 'ok' END AS condition,
               {_instant("changed")} AS changed_at, {_instant("succeeded_at")} AS succeeded_at, rejected
        FROM (SELECT name AS source, credit, retired, failure, overdue_since, newest_rejected, delay_seconds,
                     succeeded_at, rejected, left_out, lacking FROM sources) polled
        FULL JOIN front USING (source)"""
