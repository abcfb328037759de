"""Two sources that count the same thing need not agree, but their ratio should hold. A fault when it does not."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from forenote.core import periods, phrases
from forenote.core.libraries import pd
from forenote.core.periods import Frequency
from forenote.core.records import Status
from forenote.reports import phrases as worded
from forenote.situation import total_series
from forenote.store import Connection, rollups, series, verdicts
from forenote.store.faults import Fault, Trouble

RECENT_MONTHS, EARLIER_MONTHS, FEWEST_EARLIER = 2, 12, 6
LEAST_DRIFT = 1.25
SCATTERS = 4
_MAD_TO_DEVIATION = 1.4826


def drifts(connection: Connection, pairs: Sequence[tuple[str, str]], now: datetime) -> Iterator[Fault]:
    for first, second in pairs:
        both = pd.concat([_monthly_total(connection, name) for name in (first, second)], axis=1).dropna().sort_index()
        if text := drift(both.tail(RECENT_MONTHS + EARLIER_MONTHS), first, second):
            yield Fault(Trouble.DRIFT, f"{first} and {second}", first, text, now)


def drift(months: "pd.DataFrame", first: str, second: str) -> str:
    """In words, how the last months of two columns left the ratio of the months before. Empty if they did not."""
    ratios = np.diff(np.log1p(months.to_numpy(float)), axis=1)[:, 0]
    earlier, recent = ratios[:-RECENT_MONTHS], ratios[-RECENT_MONTHS:]
    if len(earlier) < FEWEST_EARLIER:
        return ""
    usual = np.median(earlier)
    scatter = max(_MAD_TO_DEVIATION * np.median(np.abs(earlier - usual)), (months.to_numpy().mean() + 1) ** -0.5)
    bar = max(np.log(LEAST_DRIFT), SCATTERS * scatter)
    if not ((recent - usual >= bar).all() or (usual - recent >= bar).all()):
        return ""
    return phrases.ngettext(
        "In the %(count)s month to %(month)s, %(second)s counted %(share)s of what %(first)s did, "
        "against %(usual)s before. One of them may have changed how it records.",
        "In the %(count)s months to %(month)s, %(second)s counted %(share)s of what %(first)s did, "
        "against %(usual)s before. One of them may have changed how it records.",
        RECENT_MONTHS,
        month=phrases.period(Frequency.MONTH, int(months.index[-1])),
        first=first,
        second=second,
        share=worded.percent(np.exp(recent.mean())),
        usual=worded.percent(np.exp(usual)),
    )


def _monthly_total(connection: Connection, source: str) -> "pd.Series[float]":
    """The source's total in its whole months. A week is spread evenly over its days."""
    totals = [total for total in rollups.grand_totals(connection) if total.dataset == source]
    totals = totals or total_series(series.of_dataset(connection, source), rollups.of_dataset(connection, source))
    if len(totals) != 1:
        return pd.Series(dtype=float)
    figures = verdicts.load(connection, totals).observations
    figures = figures.take(np.isfinite(figures.value) & (figures.status != Status.PARTIAL))
    lengths = periods.shift(totals[0].frequency, figures.period, 1) - figures.period
    days = np.repeat(figures.period - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    months = pd.Series(np.repeat(figures.value / lengths, lengths)).groupby(periods.shift(Frequency.MONTH, days, 0))
    starts = months.size().index.to_numpy(np.int64)
    return months.sum()[months.size() == periods.shift(Frequency.MONTH, starts, 1) - starts]
