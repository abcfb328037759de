"""Situation: what is open in one source, where, and how fresh the data is."""

from grafana_foundation_sdk.builders import common, dashboard, geomap, statushistory, table
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import FieldColorModeId
from grafana_foundation_sdk.models.geomap import TooltipMode

from deploy.grafana.generator.parts import (
    AnyPanel,
    Sql,
    bars,
    board,
    number,
    placed,
    properties,
    steps,
    variable,
    when_empty,
    with_measure,
    written,
)
from forenote.reports.sentences import NOT_PEOPLE
from forenote.reports.watchlist_words import MEANING

_EPISODES = "report_all_episodes JOIN report_all_series USING (series_id)"
_CHOSEN = "source = ${source:sqlstring}"
OPEN = f"{_EPISODES} WHERE {_CHOSEN} AND state = 'open'"
RISES = f"{OPEN} AND direction = 'up'"
_OF_PEOPLE = f"{RISES} AND NOT is_total AND measure <> 'rate'"
_EXCESS = "A flow counts them per 30 days."
SOURCES = """SELECT source FROM report_series WHERE role = 'count' AND is_watched
             GROUP BY source ORDER BY count(*) DESC, source"""

_TO_SERIES = "/d/forenote-series?${source:queryparam}&" + "&".join(
    f"var-{name}=${{__data.fields.{column}:percentencode}}"
    for name, column in (("origin", "origin"), ("place", "place"), ("series", "series_id"))
)


def build() -> dashboard.Dashboard:
    made = board(
        "situation", "situation", "The latest total, open episodes and hotspots, one source at a time.", "now-2y"
    )
    made.timezone("utc").refresh("5m").with_variable(variable("source", SOURCES))
    made.with_panel(_totals()).with_panel(_troubles())
    for title, description, rows, colour in (
        ("Open rises", "Series and sums that rose above their usual level and have not come back.", RISES, "orange"),
        ("Severe", "Severe rises that are not easing.", f"{RISES} AND level = 'severe' AND NOT is_easing", "red"),
        ("Not acknowledged", "Open rises that nobody has dealt with.", f"{RISES} AND NOT is_acknowledged", "orange"),
        (
            "Open falls",
            "Series and sums that fell below their usual level.",
            f"{OPEN} AND direction = 'down'",
            "blue",
        ),
    ):
        query = Sql(f"SELECT count(*) AS episodes FROM {rows}")
        made.with_panel(number(title, description, query, steps("text", {1: colour}), width=6))
    for panel in (_largest(), _map(), _open_episodes(), _watchlist(), _new_levels(), _heat_map(), _freshness()):
        made.with_panel(panel)
    return made


def _totals() -> AnyPanel:
    query = Sql(f"""
        SELECT {with_measure("indicator || ': ' || title")} AS "Total",
               CASE WHEN is_partial THEN 'so far, ' ELSE '' END
               || CASE WHEN periods_summed = 7 THEN '7 days to ' WHEN frequency = 'week' THEN 'week of ' ELSE '' END
               || {written("period")}
               AS "Period", value AS "Latest", round(usual) AS "Usual", year_before AS "A year before",
               CASE WHEN is_record THEN 'yes' ELSE 'no' END AS "Record"
        FROM report_totals WHERE {_CHOSEN} ORDER BY value DESC""")
    panel = placed(table.Panel(), "The latest total", NOT_PEOPLE, (16, 5), query)
    return when_empty(panel.unit("locale"), "This source has no total.")


def _troubles() -> AnyPanel:
    query = Sql("""
        SELECT 'The monitor' AS "Source", 'stopped' AS "State" FROM report_service WHERE is_stopped
        UNION ALL SELECT source, condition FROM report_sources WHERE condition NOT IN ('ok', 'retired')
        UNION ALL SELECT 'Every source', 'fresh' FROM report_service
        WHERE NOT is_stopped AND NOT EXISTS (SELECT FROM report_sources WHERE condition NOT IN ('ok', 'retired'))""")
    about = (
        "Every source that is failing, held, overdue, incomplete or otherwise not fresh. Any of them can hide a rise."
    )
    return when_empty(placed(table.Panel(), "Is the data fresh?", about, (8, 5), query), "The monitor has not run.")


def _watchlist() -> AnyPanel:
    query = Sql("""
        SELECT rank AS "Rank", country AS "Country", to_char(period AT TIME ZONE 'UTC', 'YYYY-MM') AS "Month",
               to_char(since AT TIME ZONE 'UTC', 'YYYY-MM') AS "Since", signals AS "Signals",
               CASE WHEN matters THEN 'yes' ELSE 'no' END AS "Large in your counts",
               round(people) AS "Your counts, a month", round(usual_people) AS "Usually",
               push_index AS "Push-factor index"
        FROM report_watchlist ORDER BY rank""")
    panel = placed(table.Panel(), "Countries on watch", f"For the whole monitor. {MEANING}", (24, 8), query)
    return when_empty(panel, "No country is on watch, or the monitor has no watchlist.")


def _new_levels() -> AnyPanel:
    query = Sql(f"""
        SELECT {with_measure("title")} AS "Series",
               CASE new_level WHEN 'up' THEN '▲ higher' ELSE '▼ lower' END AS "New level",
               (SELECT value FROM report_all_figures WHERE series_id = s.series_id AND period = latest_period)
               AS "Latest"
        FROM report_all_series s WHERE {_CHOSEN} AND new_level IS NOT NULL AND is_watched
        ORDER BY 3 DESC NULLS LAST LIMIT 100""")
    about = "Rises and falls that have lasted. Their episodes are closed, but their figures have not come back."
    return when_empty(placed(table.Panel(), "At a new level", about, (24, 6), query), "No series is at a new level.")


def _open_episodes() -> AnyPanel:
    query = Sql(f"""
        SELECT {with_measure("title")} AS "Series",
               CASE direction WHEN 'up' THEN '▲ ' ELSE '▼ ' END
               || CASE WHEN is_easing THEN 'easing' ELSE level END AS "Level",
               {written("since")} AS "Since", CASE WHEN measure <> 'rate' THEN round(excess_now) END AS "Excess now",
               reason AS "Last alert",
               CASE WHEN is_acknowledged THEN 'yes' ELSE 'no' END AS "Acknowledged", origin, place, series_id
        FROM {OPEN} ORDER BY direction = 'up' DESC, excess_now * CASE direction WHEN 'up' THEN -1 ELSE 1 END
        LIMIT 500""")
    about = f"The 500 with the most people in excess now. {_EXCESS} A sum holds its parts, so do not add the rows."
    panel = placed(table.Panel(), "Open episodes", about, (24, 10), query)
    link = [{"title": "Open the series", "url": _TO_SERIES}]
    panel.override_by_name("Series", properties({"links": link, "custom.width": 300}))
    panel.override_by_regexp("Level|Since|Excess now|Acknowledged", properties({"custom.width": 130}))
    panel.override_by_regexp("origin|place|series_id", properties({"custom.hidden": True}))
    return when_empty(panel, "No episode is open.")


def _largest() -> AnyPanel:
    query = Sql(
        f"SELECT {with_measure('title')} AS title, excess_now FROM {_OF_PEOPLE} ORDER BY excess_now DESC LIMIT 12"
    )
    about = f"People above the usual level, by each open rise's latest figure. {_EXCESS} Sums and rates are left out."
    return when_empty(bars("Largest excesses", about, (10, 12), query), "No rise is open.")


def _map() -> AnyPanel:
    query = Sql(f"""
        SELECT origin_code, origin, count(*) AS "Open rises", round(max(excess_now)) AS "Largest excess"
        FROM {_OF_PEOPLE} AND origin_code IS NOT NULL GROUP BY origin_code, origin""")
    where = common.FrameGeometrySource().mode(options.FrameGeometrySourceMode.LOOKUP).lookup("origin_code")
    style = {
        "size": {"field": "Largest excess", "min": 5, "max": 24, "fixed": 5},
        "color": {"fixed": "orange"},
        "opacity": 0.7,
        "symbol": {"mode": "fixed", "fixed": "img/icons/marker/circle.svg"},
        "text": {"mode": "field", "field": "origin_code", "fixed": ""},
    }
    markers = common.MapLayerOptions().type("markers").name("Open rises").tooltip(True)
    markers.location(where.gazetteer("public/gazetteer/countries.json")).config({"showLegend": False, "style": style})
    # Grafana's own outlines, since its usual base map would fetch tiles from another company.
    outlines = common.MapLayerOptions().type("geojson").name("Countries").tooltip(False)
    outlines.config({"src": "public/maps/countries.geojson", "style": {"color": {"fixed": "gray"}, "opacity": 0.3}})
    about = "Countries of origin with an open rise. A circle's size shows the largest excess."
    panel = placed(geomap.Panel(), "Origins with open rises", about, (14, 12), query)
    panel.tooltip(geomap.TooltipOptions().mode(TooltipMode.DETAILS)).controls(geomap.ControlsOptions().show_zoom(True))
    return panel.basemap(outlines).layers([markers]).view(geomap.MapViewConfig().id("coords").lat(20).lon(20).zoom(2))


def _heat_map() -> AnyPanel:
    query = Sql(
        """
        WITH own AS (SELECT * FROM report_series WHERE source = ${source:sqlstring} AND NOT is_total),
        months AS (
            SELECT date_trunc('month', period, 'UTC') AS time, origin, sum(value) AS value, sum(expected) AS expected,
                   CASE measure WHEN 'stock' THEN count(*) ELSE 1 END AS readings
            FROM report_figures JOIN own USING (series_id)
            WHERE measure = (SELECT min(measure) FROM own WHERE measure <> 'rate') AND $__timeFilter(period)
              AND status IN ('ok', 'implied') AND NOT is_suspect AND expected IS NOT NULL
            GROUP BY 1, 2, series_id, measure),
        cells AS (
            SELECT time, origin, sum(value / readings) AS value, sum(expected / readings) AS expected
            FROM months GROUP BY 1, 2)
        SELECT time, origin AS metric, (value + 10) / (expected + 10) AS value FROM cells
        WHERE origin IN (SELECT origin FROM cells GROUP BY origin ORDER BY sum(value) DESC LIMIT 20)
        ORDER BY time""",
        "time_series",
    )
    about = (
        "For the 20 largest origins, by month. Ten people are added to both sides, so that small counts stay pale. "
        "It shows the source's flows, or else the mean of its stocks, and never a rate."
    )
    panel = placed(statushistory.Panel(), "Reported over expected, by origin", about, (24, 14), query)
    shades = steps("#2f74a6", {0.5: "#a9cbe4", 0.67: "#edf0f3", 1.5: "#fad7a8", 2: "#e98a3c", 4: "#9c3209"})
    panel.thresholds(shades).color_scheme(dashboard.FieldColor().mode(FieldColorModeId.THRESHOLDS)).decimals(1)
    return panel.show_value(options.VisibilityMode.AUTO).fill_opacity(100).line_width(0).col_width(0.97)


def _freshness() -> AnyPanel:
    query = Sql("""
        SELECT source AS "Source", condition AS "State",
               to_char(latest_period AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS "Latest period starts",
               changed_at AS "Last changed", succeeded_at AS "Last good check", series AS "Series",
               (SELECT count(*) FROM report_series s JOIN report_figures f USING (series_id)
                WHERE s.source = report_sources.source AND role = 'count' AND is_watched
                  AND f.period = s.latest_period AND expected IS NULL) AS "Not judged yet",
               rejected AS "Rejected cells"
        FROM report_sources ORDER BY condition = 'ok', source""")
    panel = placed(table.Panel(), "Freshness", "Every source, the troubled ones first.", (24, 7), query)
    return panel.override_by_regexp("Last .*", properties({"unit": "dateTimeFromNow"}))
