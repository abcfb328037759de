"""The push-factor index: each country's latest news and searches against its own usual level."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from forenote.core import periods
from forenote.core.watchlist import Attention, Topic
from forenote.forecasting.watchlist.months import MONTH, MonthlyTable
from forenote.forecasting.watchlist.signals import ATTENTION, LATE_MONTHS, Grid, topic_multiples


def latest_attention(tables: Sequence[MonthlyTable], grid: Grid) -> dict[str, Attention]:
    """By country. Each table weighs the same, and within it each topic. A table that has stopped is left out."""
    topics: dict[str, list[Topic]] = defaultdict(list)
    months: dict[str, int] = {}
    for table in tables:
        kind, last = table.selection.kind, min(table.last, grid.last)
        if kind is None or not kind.is_attention or last < grid.last - LATE_MONTHS:
            continue
        values = table.between(last - ATTENTION.usual_months - table.span, last)
        # A weekly source may be in a new month while a monthly export of the same source is not.
        multiples = topic_multiples(table, values, grid)[:, -1]
        month = np.full(len(multiples), last)
        if table.running is not None and last == table.last:
            running = topic_multiples(table, np.column_stack([values, table.running]), grid)[:, -1]
            multiples, month = np.where(np.isnan(running), multiples, running), month + np.isfinite(running)
        for at in np.flatnonzero(np.isfinite(multiples)).tolist():
            row = table.selection.rows[at]
            topics[row.country].append(Topic(kind, table.selection.source, row.topic, round(float(multiples[at]), 3)))
            months[row.country] = max(months.get(row.country, 0), int(month[at]))
    return {country: _attention(own, months[country]) for country, own in topics.items()}


def _attention(topics: Sequence[Topic], month: int) -> Attention:
    sources = sorted({topic.source for topic in topics})
    means = (geometric_mean(topic.times for topic in topics if topic.source == source) for source in sources)
    highest_first = tuple(sorted(topics, key=lambda topic: -topic.times))
    return Attention(periods.after(MONTH, 0, month), round(100 * geometric_mean(means)), highest_first)
