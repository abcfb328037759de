"""What the dashboards share: data sources, queries, variables and the kinds of panel."""

import re
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any, TypeVar

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    geomap,
    prometheus,
    stat,
    statushistory,
    table,
    timeseries,
)
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

POSTGRES = options.DataSourceRef("grafana-postgresql-datasource", "forenote-postgres")
PROMETHEUS = options.DataSourceRef("prometheus", "forenote-prometheus")

AnyPanel = Builder[model.Panel]
Panel = TypeVar("Panel", bargauge.Panel, geomap.Panel, stat.Panel, statushistory.Panel, table.Panel, timeseries.Panel)


class Sql(Builder[Dataquery]):
    """The SDK has no builder for PostgreSQL. Write a variable as ${name:sqlstring}, so that it is quoted as text.

    That format also puts a backslash before each double quote, which PostgreSQL keeps, so it is taken out again here.
    """

    def __init__(self, text: str, shape: str = "table", name: str = "A") -> None:
        self.text = re.sub(
            r"\$\{\w+:sqlstring\}", r"replace(\g<0>, chr(92) || chr(34), chr(34))", " ".join(text.split())
        )
        self.shape, self.name = shape, name

    def build(self) -> Dataquery:
        raw = {"rawSql": self.text, "rawQuery": True, "editorMode": "code"}
        return UnknownDataquery(raw | {"refId": self.name, "format": self.shape, "datasource": POSTGRES})


def written(period: str) -> str:
    """A period as Forenote writes it, beside a column `frequency`."""
    formats = {"year": "YYYY", "quarter": 'YYYY-"Q"Q', "month": "YYYY-MM"}
    cases = " ".join(f"WHEN '{frequency}' THEN '{text}'" for frequency, text in formats.items())
    return f"to_char({period} AT TIME ZONE 'UTC', CASE frequency {cases} ELSE 'YYYY-MM-DD' END)"


def with_measure(title: str) -> str:
    """Beside a column `measure`. A flow needs no remark."""
    return f"{title} || CASE measure WHEN 'stock' THEN ' (a stock)' WHEN 'rate' THEN ' (a rate, in %)' ELSE '' END"


def over_time(expression: str, legend: str, name: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(PROMETHEUS).ref_id(name).expr(expression).legend_format(legend).range()


def now(expression: str, legend: str = "", name: str = "A") -> prometheus.Dataquery:
    return over_time(expression, legend, name).instant()


def board(uid: str, title: str, description: str, start: str, end: str = "now") -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Forenote").type(model.DashboardLinkType.DASHBOARDS).tags(["forenote"])
    made = dashboard.Dashboard(f"Forenote: {title}").uid(f"forenote-{uid}").description(description)
    return made.tags(["forenote"]).time(start, end).link(others).tooltip(model.DashboardCursorSync.CROSSHAIR)


def variable(name: str, query: str) -> dashboard.QueryVariable:
    made = dashboard.QueryVariable(name).label(name.capitalize()).datasource(POSTGRES).query(Sql(query).text)
    return made.refresh(model.VariableRefresh.ON_DASHBOARD_LOAD).allow_custom_value(False)


def placed(
    panel: Panel, title: str, description: str, size: tuple[int, int], *queries: Sql | prometheus.Dataquery
) -> Panel:
    """`size` is the width, of 24, and the height."""
    source = POSTGRES if isinstance(queries[0], Sql) else PROMETHEUS
    return (
        panel.title(title).description(description).span(size[0]).height(size[1]).datasource(source).targets([*queries])
    )


def steps(base: str, above: Mapping[float, str] | None = None) -> dashboard.ThresholdsConfig:
    levels = [model.Threshold(None, base), *(model.Threshold(*step) for step in (above or {}).items())]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)


def properties(values: Mapping[str, Any]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(*pair) for pair in values.items()]


def when_empty(panel: Panel, text: str) -> Panel:
    """Grafana has one setting for a panel without rows and for an empty cell, so the cells get theirs back."""
    return panel.no_value(text).override_by_regexp(".*", properties({"noValue": "–"}))


def words(texts: Mapping[int, str]) -> model.ValueMap:
    """Shows words in place of numbers, so that no state is told by colour alone."""
    return model.ValueMap({str(value): model.ValueMappingResult(text) for value, text in texts.items()})


def number(
    title: str, description: str, query: Sql | prometheus.Dataquery, colours: dashboard.ThresholdsConfig, width: int = 4
) -> stat.Panel:
    panel = placed(stat.Panel(), title, description, (width, 4), query).thresholds(colours).decimals(0)
    panel = panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"])).no_value("no data")
    return panel.graph_mode(options.BigValueGraphMode.NONE)


def lines(
    title: str, description: str, size: tuple[int, int], *queries: Sql | prometheus.Dataquery
) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    panel = placed(timeseries.Panel(), title, description, size, *queries)
    panel = panel.legend(legend.placement(options.LegendPlacement.BOTTOM))
    return panel.tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))


def bars(title: str, description: str, size: tuple[int, int], query: Sql | prometheus.Dataquery) -> bargauge.Panel:
    each_row = common.ReduceDataOptions().values(isinstance(query, Sql)).calcs(["lastNotNull"])
    panel = placed(bargauge.Panel(), title, description, size, query).reduce_options(each_row).min(0).decimals(0)
    panel = panel.orientation(options.VizOrientation.HORIZONTAL).display_mode(options.BarGaugeDisplayMode.BASIC)
    return panel.thresholds(steps("orange"))


def metrics_table(
    title: str, description: str, size: tuple[int, int], labels: list[str], columns: Mapping[str, str]
) -> table.Panel:
    """One row for each set of `labels`, and one column for each expression."""
    names = dict(zip(ascii_uppercase, columns, strict=False))
    queries = [
        now(f"max by ({', '.join(labels)}) ({columns[column]})", name=name).format(PromQueryFormat.TABLE)
        for name, column in names.items()
    ]
    renamed = {label: label.capitalize() for label in labels} | {f"Value #{name}": names[name] for name in names}
    layout = {
        "excludeByName": {"Time": True, "series": True},
        "renameByName": renamed,
        "indexByName": {name: at for at, name in enumerate(renamed)},
    }
    changes = [
        model.DataTransformerConfig("merge", options={}),
        model.DataTransformerConfig("organize", options=layout),
    ]
    return placed(table.Panel(), title, description, size, *queries).transformations(changes).decimals(0)
