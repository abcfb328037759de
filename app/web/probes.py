"""/metrics, with what is read from the store at each scrape, and /health."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product

from flask import Blueprint, Response
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from forenote.core import metrics, periods
from forenote.core.records import Status
from forenote.core.verdicts import Direction, Level
from forenote.store import Connection, DBAPIError, dead_letters, freshness, marks, outbox, plans, sources
from forenote.store.listings import activity, episodes, hotspots, series
from forenote.web import countries
from forenote.web.site import Site, site, snapshot

blueprint = Blueprint("probes", __name__)

Samples = Iterable[tuple[Sequence[str], float | datetime | None]]

_KINDS: dict[str, series.Sums] = {"series": "without", "sum": "only"}
_SOURCE_GAUGES = {
    "last_success_timestamp_seconds": ("succeeded_at", "When a poll of the source last succeeded."),
    "last_change_timestamp_seconds": ("changed_at", "When a figure of the source was last added or revised."),
    "period_end_timestamp_seconds": ("period_ends", "When the source's latest period ends."),
    "consecutive_failures": ("failures", "Polls of the source that failed in a row."),
    "rejected_cells": ("rejected", "Cells that the source's latest reading rejected."),
    "series": ("series", "Series that the source has."),
    "silent_series": ("silent_series", "Series that have stopped while the rest of the source goes on."),
}
_SERIES_GAUGES = {
    "year_before": "The series' figure a year before its latest period.",
    "value": "The series' latest figure. A rate is in percent.",
    "expected": "What was expected for the series' latest period.",
    "low": "The bottom of the expected range for the series' latest period.",
    "high": "The top of the expected range for the series' latest period.",
}
_WATCH_GAUGES = {
    "rank": "The country's place among those on watch.",
    "people": "People a month from the country in the unit's own counts, lately.",
    "usual_people": "The same, in the year before.",
    "push_index": "Attention to the country in news and searches, where 100 is usual.",
}


@blueprint.get("/metrics")
def scrape() -> Response:
    return Response(site().metrics.text() + generate_latest(StoreCollector(site())), content_type=metrics.CONTENT_TYPE)


@blueprint.get("/health")
def health() -> Response:
    stalled = site().metrics.watchdog.stalled()
    try:
        marks.get(snapshot(), marks.RAN)
    except DBAPIError:
        stalled.append("store")
    status, body = metrics.health(stalled)
    return Response(body, status, mimetype="application/json")


@dataclass(frozen=True)
class StoreCollector:
    site: Site

    def collect(self) -> Iterator[Metric]:
        """A store that is away must not take the process's own metrics with it."""
        try:
            with self.site.store.read() as connection:
                found = [
                    *self._sources(connection),
                    *self._episodes(connection),
                    *self._outbox(connection),
                    *self._series(connection),
                    *_watchlist(connection),
                ]
        except DBAPIError:
            found = []
        yield _gauge("store_up", "1 if the store could be read for this scrape.", [], [([], bool(found))])
        yield from found

    def _sources(self, connection: Connection) -> Iterator[Metric]:
        fresh = freshness.summary(connection, self.site.clock())
        watched = [source for source in fresh.sources if source.condition != "retired"]
        yield _gauge("last_run_timestamp_seconds", "When the service last did its round.", [], [([], fresh.ran_at)])
        for name, (field, text) in _SOURCE_GAUGES.items():
            yield _gauge(
                f"source_{name}", text, ["source"], (([source.name], getattr(source, field)) for source in watched)
            )
        conditions = product(watched, (condition for condition in freshness.CONDITIONS if condition != "retired"))
        samples = (([source.name, condition], source.condition == condition) for source, condition in conditions)
        yield _gauge("source_condition", "1 for the condition that the source is in.", ["source", "condition"], samples)
        unjudged = series.unjudged(connection)
        counts = (([source.name], unjudged.get(source.name, 0)) for source in watched)
        yield _gauge("source_unjudged_series", "Series with too few figures to be judged yet.", ["source"], counts)
        stored = sources.stored_figures(connection).items()
        yield _counter("observations", "Figures that were added, revised or refused.", ["source", "result"], stored)
        unusable = sum(dead_letters.tally(connection).values())
        yield _counter("set_aside_messages", "Kafka messages that could not be used.", [], [([], unusable)])

    def _episodes(self, connection: Connection) -> Iterator[Metric]:
        # Zeros too, or a dashboard could not tell calm from broken.
        zeros: dict[tuple[str, ...], int] = dict.fromkeys(product(series.source_names(connection), Level, Direction), 0)
        labels = ["source", "level", "direction"]
        own, sums = (zeros | episodes.open_by_source(connection, which) for which in _KINDS.values())
        yield _gauge("open_episodes", "Episodes that are open, without those of derived sums.", labels, own.items())
        yield _gauge("open_sum_episodes", "Episodes that are open in derived sums.", labels, sums.items())
        chances = (
            ([planned.name], planned.plan.occupancy.chance) for planned in plans.latest(connection) if planned.plan
        )
        yield _gauge("plan_shortage_chance", "The chance that a plan's beds run out.", ["plan"], chances)
        waiting = activity.unnotified_count(connection)
        yield _gauge("unnotified_events", "Episode events that the notifier has yet to deal with.", [], [([], waiting)])

    def _outbox(self, connection: Connection) -> Iterator[Metric]:
        idle = {channel.name: outbox.Tally(0, 0, 0, 0, 0) for channel in self.site.config.channels}
        tallies = (idle | outbox.tallies(connection)).items()
        depth = (([name, state], getattr(tally, state)) for name, tally in tallies for state in ("held", "pending"))
        yield _gauge("outbox_deliveries", "Deliveries that wait, or await approval.", ["channel", "state"], depth)
        fields = {"sent": "sent", "failed": "failed_attempts", "dropped": "dropped"}
        results = (([name, result], getattr(tally, fields[result])) for name, tally in tallies for result in fields)
        yield _counter(
            "deliveries", "Attempts that succeeded or failed, and those dropped.", ["channel", "result"], results
        )
        now, oldest = self.site.clock(), activity.waiting_since(connection)
        ages = dict.fromkeys(idle, 0.0) | {channel: (now - at).total_seconds() for channel, at in oldest.items()}
        samples = (([channel], age) for channel, age in ages.items())
        yield _gauge("outbox_wait_seconds", "How long the oldest pending delivery has waited.", ["channel"], samples)

    def _series(self, connection: Connection) -> Iterator[Metric]:
        """Sums have names of their own, so that adding up `series_value` counts nobody twice."""
        most = self.site.settings.metrics_series
        chosen = {
            name: series.search(connection, series.SeriesFilter(sums=sums), most) for name, sums in _KINDS.items()
        }
        chosen["total"] = [total.id for total in hotspots.totals(connection)][:most]
        names = ["source", "series", "title", "measure"]
        for kind, ids in chosen.items():
            keyed = [([row.source, row.id, row.title, row.measure], row) for row in series.in_order(connection, ids)]
            for field, text in _SERIES_GAUGES.items():
                yield _gauge(f"{kind}_{field}", text, names, ((key, getattr(row, field)) for key, row in keyed))
            starts = ((key, periods.parse(row.period) * 86_400) for key, row in keyed)
            yield _gauge(f"{kind}_period_timestamp_seconds", "When the series' latest period starts.", names, starts)
            partial = ((key, row.status == Status.PARTIAL.text) for key, row in keyed)
            yield _gauge(f"{kind}_partial", "1 if the series' latest figure can still grow.", names, partial)
            levels = ((key, _signed_level(row)) for key, row in keyed)
            yield _gauge(f"{kind}_level", "0 quiet, 1 watch, 2 warning, 3 severe; negative for a fall.", names, levels)


def _watchlist(connection: Connection) -> Iterator[Metric]:
    names = ["country", "name", "since", "signals", "matters"]
    keyed = [
        ([row.country, row.name, row.since, row.signals, "yes" if row.matters else "no"], row)
        for row in countries.watch_rows(connection)
    ]
    for field, text in _WATCH_GAUGES.items():
        yield _gauge(f"watchlist_{field}", text, names, ((key, getattr(row, field)) for key, row in keyed))


def _signed_level(row: series.SeriesRow) -> int:
    return (Level(row.level).rank + 1) * Direction(row.direction).sign if row.level and row.direction else 0


def _gauge(name: str, text: str, labels: list[str], samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"forenote_{name}", text, labels=labels), samples)


def _counter(name: str, text: str, labels: list[str], samples: Samples) -> Metric:
    return _filled(CounterMetricFamily(f"forenote_{name}", text, labels=labels), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: Samples) -> Metric:
    """What is unknown gets no sample, so that it never reads as zero."""
    for labels, value in samples:
        if value is not None:
            family.add_metric(labels, value.timestamp() if isinstance(value, datetime) else value)
    return family
