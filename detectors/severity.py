"""The level of an alert. Severe is kept for the few rises that need action now."""

from forenote.core.records import Measure
from forenote.core.sizes import SourceSizes
from forenote.core.verdicts import Direction, Event, Level
from forenote.detectors.baseline import RECORD_YEARS
from forenote.detectors.thresholds import THRESHOLDS as T


def is_severe(alert: Event, before: Event | None, sizes: SourceSizes) -> bool:
    """`before` is the last alert of its episode. A severe rise stays so for as long as it climbs or sets records."""
    series = alert.series
    if alert.direction is Direction.DOWN or series.measure is Measure.RATE:
        return False
    years = alert.unmatched / series.frequency.per_year
    unheard_of = years >= 1 and (alert.record or years > RECORD_YEARS)
    if before and before.level is Level.SEVERE and (unheard_of or alert.rate >= before.rate):
        return True
    # A young flow can alert on a single day, which counts here as a week's excess and not as a month of such days.
    unit = series.frequency.calendar.unit if series.measure is Measure.FLOW else 1
    people = alert.excess * min(1, alert.window / unit)
    tripled = alert.observed >= T.severe_times * alert.expected and people >= T.severe_people
    is_stock = series.measure is Measure.STOCK
    times, many = (T.stock_step**2, T.large_people) if is_stock else (T.large_times, T.further_people)
    if not (tripled or (unheard_of and alert.observed >= times * alert.expected and people >= many)):
        return False
    share = T.severe_share * alert.window * sizes.usual(series, alert.period)
    return alert.observed - alert.expected >= share or (tripled and people >= T.further_people)
