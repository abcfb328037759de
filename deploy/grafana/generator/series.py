"""Series: one series by its own dates, with its range, episodes, forecast, evidence and context."""

from grafana_foundation_sdk.builders import dashboard, table

from deploy.grafana.generator.parts import (
    POSTGRES,
    AnyPanel,
    Sql,
    board,
    lines,
    placed,
    properties,
    variable,
    when_empty,
    with_measure,
)
from deploy.grafana.generator.situation import SOURCES

THIS = "series_id = ${series:sqlstring}"


def build() -> dashboard.Dashboard:
    made = board("series", "series", "One series in depth.", "now-2y", "now+4M").timezone("utc")
    of_source = "FROM report_all_series WHERE source = ${source:sqlstring}"
    of_origin = of_source + " AND origin = ${origin:sqlstring}"
    described = with_measure("title || ' (' || indicator || ', by ' || frequency || ')'")
    named = f"series_id AS __value, {described} AS __text"
    for name, query in {
        "source": SOURCES,
        "origin": f"SELECT DISTINCT origin {of_source} ORDER BY origin",
        "place": f"SELECT DISTINCT place {of_origin} ORDER BY place",
        "series": f"SELECT {named} {of_origin} AND place = ${{place:sqlstring}} ORDER BY 2",
    }.items():
        made.with_variable(variable(name, query))
    made.annotation(_episodes("Rises", "up", "orange")).annotation(_episodes("Falls", "down", "blue"))
    context = (_context("News events about the origin", "event"), _context("Searches about the origin", "search"))
    for panel in (_history(), _statistics(), _record(), *context):
        made.with_panel(panel)
    return made


def _episodes(name: str, direction: str, colour: str) -> dashboard.AnnotationQuery:
    query = Sql(
        f"""
        SELECT since AS time, coalesce(until, latest_period) AS timeend, reason AS text, level || ',' || state AS tags
        FROM report_all_episodes JOIN report_all_series USING (series_id)
        WHERE {THIS} AND direction = '{direction}' AND state <> 'retracted'
          AND since <= $__timeTo() AND coalesce(until, latest_period) >= $__timeFrom()""",
        name="Anno",
    )
    return dashboard.AnnotationQuery().name(name).datasource(POSTGRES).enable(True).icon_color(colour).target(query)


def _history() -> AnyPanel:
    figures = Sql(
        f"""
        SELECT period AS time, value AS "Reported", expected AS "Expected", high AS "Range high", low AS "Range low"
        FROM report_all_figures WHERE {THIS} AND $__timeFilter(period) ORDER BY period""",
        "time_series",
    )
    fan = Sql(
        f"""
        SELECT period + shown_after * interval '24 hours' AS time, q50 / days AS "Forecast",
               q90 / days AS "Forecast high", q10 / days AS "Forecast low"
        FROM report_all_forecasts JOIN (
            SELECT series_id, CASE WHEN frequency = 'day' AND measure = 'flow' THEN 7 ELSE 1 END AS days,
                   CASE WHEN frequency <> 'day' THEN 0 WHEN measure = 'stock' THEN 6 ELSE 3 END AS shown_after
            FROM report_all_series) scale USING (series_id)
        WHERE {THIS} AND is_current ORDER BY period""",
        "time_series",
        "B",
    )
    about = "Both ranges are meant to hold 8 figures in 10. A daily flow's forecast is for the mean day of each week."
    panel = lines("Figures, expected range and forecast", about, (24, 12), figures, fan).min(0)
    panel.override_by_name("Reported", properties({"color": _fixed("text"), "custom.lineWidth": 2}))
    for centre, band, colour in (("Expected", "Range", "blue"), ("Forecast", "Forecast", "purple")):
        dashed = {"custom.lineStyle": {"fill": "dash", "dash": [6, 6]}, "custom.showPoints": "never"}
        edge = {"color": _fixed(colour), "custom.lineWidth": 0, "custom.showPoints": "never"}
        filled = {"custom.fillBelowTo": f"{band} low", "custom.fillOpacity": 20}
        panel.override_by_name(centre, properties({"color": _fixed(colour), **dashed}))
        panel.override_by_name(f"{band} high", properties(edge | filled))
        panel.override_by_name(f"{band} low", properties(edge))
    return panel


def _statistics() -> AnyPanel:
    query = Sql(
        f"""
        SELECT period AS time, detector AS metric, statistic AS value FROM report_all_statistics
        WHERE {THIS} AND $__timeFilter(period) ORDER BY period""",
        "time_series",
    )
    about = "Positive speaks for a rise and negative for a fall. Each detector has its own scale and threshold."
    return lines("Each detector's statistic", about, (16, 9), query).axis_centered_zero(True)


def _record() -> AnyPanel:
    query = Sql(f"""
        SELECT basis AS "Record", horizon AS "Periods ahead", held || ' of ' || cases AS "Range held"
        FROM report_all_forecast_record WHERE {THIS} ORDER BY basis, horizon""")
    about = "How often this series' 80% range held, in a backtest and in the forecasts really issued."
    return when_empty(placed(table.Panel(), "The forecast's track record", about, (8, 9), query), "No record yet.")


def _context(title: str, role: str) -> AnyPanel:
    query = Sql(
        f"""
        SELECT period AS time, concat_ws(' · ', source, indicator, title) AS metric, value
        FROM report_all_figures JOIN (
            SELECT series_id, source, indicator, title FROM report_all_series
            WHERE role = '{role}' AND origin_code = (SELECT origin_code FROM report_all_series WHERE {THIS})
            ORDER BY source, indicator, title LIMIT 12) related USING (series_id)
        WHERE $__timeFilter(period) ORDER BY period""",
        "time_series",
    )
    about = "Up to 12 series. They are context, and show no cause."
    return when_empty(lines(title, about, (12, 9), query).span_nulls(True), "No source has any.")


def _fixed(colour: str) -> dict[str, str]:
    return {"mode": "fixed", "fixedColor": colour}
