"""Pipeline health, from Prometheus alone."""

from grafana_foundation_sdk.builders import dashboard

from deploy.grafana.generator.parts import (
    AnyPanel,
    board,
    lines,
    metrics_table,
    now,
    number,
    over_time,
    properties,
    steps,
    words,
)

_HALF = (12, 8)


def build() -> dashboard.Dashboard:
    made = board("pipeline", "pipeline health", "Is the monitor itself working?", "now-24h").refresh("1m")
    calm, needed = steps("green", {1: "red"}), steps("red", {1: "green"})
    store = number("Database", "Whether the last scrape could read it.", now("min(forenote_store_up)"), needed)
    waiting = 'sum(max by (channel) (forenote_outbox_deliveries{{state="{}"}}))'.format
    for panel in (
        number("Processes up", "The service and its workers.", now('sum(up{job=~"forenote.*"})'), needed),
        store.mappings([words({0: "down", 1: "up"})]),
        number("Stalled tasks", "They missed their own deadline.", now("sum(forenote_task_stalled)"), calm),
        number("Events to tell", "Not yet made into messages.", now("max(forenote_unnotified_events)"), steps("text")),
        number("In the outbox", "Deliveries still to be made.", now(waiting("pending")), steps("text", {1: "orange"})),
        number(
            "Awaiting approval", "Deliveries that a route holds.", now(waiting("held")), steps("text", {1: "orange"})
        ),
        _sources(),
        *_flows(),
    ):
        made.with_panel(panel)
    return made


def _sources() -> AnyPanel:
    columns = {
        "Since the last good poll": "time() - forenote_source_last_success_timestamp_seconds",
        "Since the last change": "time() - forenote_source_last_change_timestamp_seconds",
        "Failures in a row": "forenote_source_consecutive_failures",
        "Rejected cells": "forenote_source_rejected_cells",
        "Series watched": "forenote_source_series",
        "Series stopped": "forenote_source_silent_series",
    }
    panel = metrics_table("Sources", "Polls, failures and rejects.", (24, 7), ["source"], columns)
    return panel.override_by_regexp("Since .*", properties({"unit": "s"}))


def _flows() -> list[AnyPanel]:
    stored = "max by (source, result) (increase(forenote_observations_total[1h]))"
    handled = "sum by (instance) (rate(forenote_processed_observations_total[$__rate_interval]))"
    slowest = "histogram_quantile(0.95, sum by (le) (rate(forenote_frame_duration_seconds_bucket[1h])))"
    delivered = "max by (channel, result) (increase(forenote_deliveries_total[1h]))"
    return [
        _flow("Figures stored in the past hour", "By source.", stored, "{{source}}, {{result}}"),
        _flow("Figures handled a second", "By process, repeats included.", handled, "{{instance}}"),
        _flow("Time for a frame", "Empty while no figures come.", slowest, "95th percentile over an hour", "s"),
        _flow(
            "Kafka lag",
            "Messages waiting. Empty without Kafka.",
            "sum by (topic) (forenote_consumer_lag_messages)",
            "{{topic}}",
        ),
        _flow("Deliveries in the past hour", "By channel.", delivered, "{{channel}}, {{result}}"),
        _flow(
            "Longest wait in the outbox",
            "By channel.",
            "max by (channel) (forenote_outbox_wait_seconds)",
            "{{channel}}",
            "s",
        ),
        _flow(
            "Dead letters",
            "In the past hour.",
            "max(increase(forenote_set_aside_messages_total[1h]))",
            "dead letters",
        ),
        _flow("Memory", "By process, on Linux.", "forenote_process_resident_memory_bytes", "{{instance}}", "bytes"),
    ]


def _flow(title: str, description: str, expression: str, legend: str, unit: str = "short") -> AnyPanel:
    return lines(title, description, _HALF, over_time(expression, legend)).unit(unit).min(0)
