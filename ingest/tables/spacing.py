"""Whether dates are those of days, weeks or months."""

import numpy as np

from forenote.core import periods
from forenote.core.periods import Days, Frequency

_USUAL = 0.8
"""The share of dates that must keep to a weekday, or a day of the month, for the others to count as slips."""


def _day_of_month(days: Days) -> Days:
    """With all last days as one, since a month's figure may be dated on its last day."""
    day: Days = days - periods.shift(Frequency.MONTH, days, 0)
    return np.where(periods.shift(Frequency.MONTH, days, 1) == days + 1, 31, day)


def spacing(distinct: Days) -> Frequency | None:
    """What sorted dates show by themselves."""
    if len(distinct) < 2:
        return None
    steps = np.diff(distinct)
    if np.median(steps) >= 28 and (steps >= 26).mean() >= _USUAL:
        same_day = np.bincount(_day_of_month(distinct)).max() >= _USUAL * len(distinct)
        if same_day or (len(steps) > 2 and np.isin(steps, range(26, 35)).all() and steps.max() > 28):
            return Frequency.MONTH
    if np.bincount(distinct % 7).max() >= _USUAL * len(distinct) and (steps == 7).any():
        return Frequency.WEEK
    return Frequency.DAY if (steps == 1).mean() >= 0.1 else None
