"""Current status, from Prometheus alone, so that it also serves a monitor on SQLite."""

from grafana_foundation_sdk.builders import common, dashboard

from deploy.grafana.generator.parts import (
    AnyPanel,
    bars,
    board,
    lines,
    metrics_table,
    now,
    number,
    over_time,
    properties,
    steps,
    when_empty,
    words,
)
from forenote.reports.sentences import NOT_PEOPLE
from forenote.reports.watchlist_words import MEANING

_OPEN = ("open_episodes", "open_sum_episodes")
_LEVELS = {3: "▲ severe", 2: "▲ warning", 1: "▲ watch", 0: "quiet", -1: "▼ watch", -2: "▼ warning", -3: "▼ severe"}


def _open(selector: str, by: str = "") -> str:
    """A service on standby reports the same store, so each count is taken once."""
    own, sums = (f"max by (source, level, direction) (forenote_{name}{{{selector}}})" for name in _OPEN)
    return f"sum by ({by}) ({own} + {sums})"


def build() -> dashboard.Dashboard:
    made = board("status", "current status", "Is anything unusual, and is the data fresh?", "now-7d")
    made.timezone("utc").refresh("1m")
    about = f"Each source's sum of all. A partial one can still grow. {NOT_PEOPLE}"
    made.with_panel(_latest("total", "The latest totals", about, 5))
    troubled = 'sum(max by (source) (forenote_source_condition{condition!="fresh"}))'
    for title, description, query, colour in (
        (
            "Open rises",
            "In series and sums, at the level warning or severe.",
            _open('direction="up", level!="watch"'),
            "orange",
        ),
        ("Severe", "Severe rises that are not easing.", _open('direction="up", level="severe"'), "red"),
        ("Open falls", "At the level warning or severe.", _open('direction="down", level!="watch"'), "blue"),
        ("Watches", "Open episodes in news and searches.", _open('level="watch"'), "yellow"),
        (
            "Sources not fresh",
            "Failing, held, overdue, rejected, old, incomplete or without figures.",
            troubled,
            "orange",
        ),
        (
            "Not judged yet",
            "Series with too few figures for a usual level. They are listed as quiet, which is no all-clear.",
            "sum(max by (source) (forenote_source_unjudged_series))",
            "yellow",
        ),
    ):
        made.with_panel(number(title, description, now(query), steps("text", {1: colour}), width=3))
    since = now("time() - max(forenote_last_run_timestamp_seconds)")
    about = "A running service does one every minute."
    made.with_panel(number("Since the last round", about, since, steps("text", {900: "red"}), width=6).unit("s"))
    ages = now("clamp_min(time() - max by (source) (forenote_source_period_end_timestamp_seconds), 0)", "{{source}}")
    history = over_time(_open("", "direction, level"), "{{direction}}, {{level}}")
    about = "Those with open episodes and then the largest, up to metrics_series under [web]."
    return (
        made.with_panel(_watchlist())
        .with_panel(_latest("sum", "Latest sums", about, 8))
        .with_panel(_latest("series", "Latest figures", about, 13))
        .with_panel(lines("Open episodes", "As they stood at each scrape.", (14, 8), history).min(0).decimals(0))
        .with_panel(bars("Age of the figures", "Since each source's latest period ended.", (10, 8), ages).unit("s"))
    )


def _watchlist() -> AnyPanel:
    columns = {
        "Rank": "rank",
        "Your counts, a month": "people",
        "Usually": "usual_people",
        "Push-factor index": "push_index",
    }
    columns = {heading: f"forenote_watchlist_{metric}" for heading, metric in columns.items()}
    panel = metrics_table("Countries on watch", MEANING, (24, 7), ["name", "since", "signals", "matters"], columns)
    panel.sort_by([common.TableSortByFieldState().display_name("Rank").desc(False)])
    return when_empty(panel, "No country is on watch, or the monitor has no watchlist.")


def _latest(kind: str, title: str, about: str, height: int) -> AnyPanel:
    columns = {
        "State": "level",
        "Period starts": "period_timestamp_seconds * 1000",
        "Latest": "value",
        "Period is": "partial",
        "Expected": "expected",
        "Range low": "low",
        "Range high": "high",
        "A year before": "year_before",
    }
    columns = {heading: f"forenote_{kind}_{metric}" for heading, metric in columns.items()}
    panel = metrics_table(title, about, (24, height), ["title", "source", "measure", "series"], columns)
    panel.override_by_name("State", properties({"mappings": [words(_LEVELS)]}))
    panel.override_by_name("Period is", properties({"mappings": [words({0: "whole", 1: "partial"})]}))
    panel.override_by_name("Period starts", properties({"unit": "time:YYYY-MM-DD"}))
    return panel.sort_by([common.TableSortByFieldState().display_name("State").desc(True)])
