"""Situation: what is open in one source, where, and how fresh the data is."""

from grafana_foundation_sdk.builders import common, dashboard, geomap, statushistory, table
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import FieldColorModeId
from grafana_foundation_sdk.models.geomap import TooltipMode

from deploy.grafana.generator.parts import AnyPanel, Sql, bars, board, number, placed, properties, steps, variable

OPEN = "report_episodes JOIN report_series USING (series_id) WHERE source = ${source:sqlstring} AND state = 'open'"
RISES = f"{OPEN} AND direction = 'up'"
SOURCES = "SELECT source FROM report_series WHERE role = 'count' GROUP BY source ORDER BY count(*) DESC, source"

_TO_SERIES = "/d/forenote-series?${source:queryparam}&" + "&".join(
    f"var-{name}=${{__data.fields.{column}:percentencode}}"
    for name, column in (("origin", "origin"), ("place", "place"), ("series", "series_id"))
)


def build() -> dashboard.Dashboard:
    made = board("situation", "situation", "Open episodes and hotspots, one source at a time.", "now-2y")
    made.timezone("utc").refresh("5m").with_variable(variable("source", SOURCES))
    for title, description, rows, colour in (
        ("Open rises", "Series that rose above their expected range and have not come back.", RISES, "orange"),
        ("Severe", "Open rises to at least three times the usual level.", f"{RISES} AND level = 'severe'", "red"),
        ("Not acknowledged", "Open rises that nobody has dealt with.", f"{RISES} AND NOT is_acknowledged", "orange"),
        ("Open falls", "Series that fell below their expected range.", f"{OPEN} AND direction = 'down'", "blue"),
    ):
        query = Sql(f"SELECT count(*) AS episodes FROM {rows}")
        made.with_panel(number(title, description, query, steps("text", {1: colour}), width=6))
    for panel in (_open_episodes(), _largest(), _map(), _heat_map(), _freshness()):
        made.with_panel(panel)
    return made


def _open_episodes() -> AnyPanel:
    query = Sql(f"""
        SELECT title AS "Series", CASE direction WHEN 'up' THEN '▲ ' ELSE '▼ ' END || level AS "Level",
               to_char(since AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS "Since", reason AS "Reason",
               CASE WHEN is_acknowledged THEN 'yes' ELSE 'no' END AS "Acknowledged", origin, place, series_id
        FROM {OPEN} ORDER BY direction = 'up' DESC, level = 'severe' DESC, abs(excess) DESC LIMIT 500""")
    panel = placed(table.Panel(), "Open episodes", "The gravest 500. A series' name opens it.", (24, 10), query)
    link = [{"title": "Open the series", "url": _TO_SERIES}]
    panel.override_by_name("Series", properties({"links": link, "custom.width": 300}))
    panel.override_by_regexp("Level|Since|Acknowledged", properties({"custom.width": 130}))
    panel.override_by_regexp("origin|place|series_id", properties({"custom.hidden": True}))
    return panel.no_value("No episode is open.")


def _largest() -> AnyPanel:
    query = Sql(f"SELECT title, excess FROM {RISES} AND NOT is_total ORDER BY excess DESC LIMIT 12")
    about = "People per 30 days above the expected figure, at each open rise's last alert."
    return bars("Largest excesses", about, (10, 12), query).no_value("No rise is open.")


def _map() -> AnyPanel:
    query = Sql(f"""
        SELECT origin_code, origin, count(*) AS "Open rises", round(max(excess)) AS "Largest excess"
        FROM {RISES} AND origin_code IS NOT NULL GROUP BY origin_code, origin""")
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
        WITH cells AS (
            SELECT date_trunc('month', period, 'UTC') AS time, origin, sum(value) AS value, sum(expected) AS expected
            FROM report_figures JOIN report_series USING (series_id)
            WHERE source = ${source:sqlstring} AND NOT is_total AND $__timeFilter(period)
              AND status IN ('ok', 'implied') AND NOT is_suspect AND expected IS NOT NULL
            GROUP BY 1, 2)
        SELECT time, origin AS metric, (value + 10) / (expected + 10) AS value FROM cells
        WHERE origin IN (SELECT origin FROM cells GROUP BY origin ORDER BY sum(value) DESC LIMIT 20)
        ORDER BY time""",
        "time_series",
    )
    about = "For the 20 largest origins, by month. Ten people are added to both sides, so that small counts stay pale."
    panel = placed(statushistory.Panel(), "Reported over expected, by origin", about, (24, 14), query)
    shades = steps("#2f74a6", {0.5: "#a9cbe4", 0.67: "#edf0f3", 1.5: "#fad7a8", 2: "#e98a3c", 4: "#9c3209"})
    panel.thresholds(shades).color_scheme(dashboard.FieldColor().mode(FieldColorModeId.THRESHOLDS)).decimals(1)
    return panel.show_value(options.VisibilityMode.AUTO).fill_opacity(100).line_width(0).col_width(0.97)


def _freshness() -> AnyPanel:
    query = Sql("""
        SELECT source AS "Source", condition AS "State",
               to_char(latest_period AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS "Latest period starts",
               changed_at AS "Last changed", succeeded_at AS "Last good check", series AS "Series",
               rejected AS "Cells set aside"
        FROM report_sources ORDER BY condition = 'ok', source""")
    panel = placed(table.Panel(), "Freshness", "Every source, the troubled ones first.", (24, 7), query)
    return panel.override_by_regexp("Last .*", properties({"unit": "dateTimeFromNow"}))
