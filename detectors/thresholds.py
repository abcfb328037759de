"""Every threshold of the decision. They are the same for days, weeks and months: people are counted per 30 days."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    # When a period triggers.
    large_times: float = 2
    large_people: float = 1000
    """Twice the usual level and this many more people strain any reception system, however noisy the series is."""
    step_times: float = 1.75
    """For a month. At 1.5, a noisy series with no trend raises a false alarm every other year."""
    short_times: float = 4
    """For a week or a fortnight, in which the weather alone can triple sea arrivals."""
    root_gap: float = 4.5
    """Between the square roots of the figure and the usual level. A small series must multiply further than a
    large one: from 10 a month it takes 59, and from 100 it takes 210."""
    clear_score: float = 3.3
    """The standard score of a jump. Chance gives about one in a thousand windows."""
    lump_share: float = 0.25
    """A small rise must reach this much of the past year's high months, or a lumpy series alerts on every lump."""
    agreeing: int = 3
    """Detectors, of the five. Two agree by chance too often in a noisy series."""
    near: float = 1.25
    """Figures within this factor of a level are near it. No smaller change is worth a message."""
    learning_times: float = 2
    """In a series' first year, a smaller change may be a season that has not been seen yet."""

    # When an open episode alerts again.
    multiplied: float = 5
    """Times its last alert, for a rise that is not large. Less would send a message for every week of one climb."""
    further: float = 1.5
    further_people: float = 10_000
    """Half as much again is news if it is this many people, or once the last alert is stale."""
    stale_days: int = 120
    """A plan made on the last alert covers about four months."""

    # When it is a new level.
    lasted_days: int = 364
    """By then the usual level holds only figures of the episode, and a season is ruled out."""
    settled_days: int = 182
    """Since its last alert, so that a rise that is still climbing is not called a level."""

    # How grave it is.
    severe_times: float = 3
    severe_people: float = 300
    """Three times the usual level is beyond any reserve, and this many people fill a reception centre."""

    # What is a suspected outlier.
    outlier_times: float = 10
    """Times the past year's record: one digit too many."""
    made_up_share: float = 0.95
    """A short fall is over once the days since it began add up to this share of the earlier level."""
    confirming_share: float = 0.25
    """What the next month or week must reach of a suspected outlier. After a slip of a digit it is a tenth."""

    # What a past surge may do to the baseline.
    passed_times: float = 3
    """The usual level over the last half year's mean. A surge that has passed must not stay usual for a year."""
    season_ceiling: float = 1.6
    """The expected figure over the surge base. It keeps every large rise a quarter above the expected figure."""
    scatter_ceiling: float = 0.5
    """For a month. It keeps the top of the range under twice the likeliest figure."""

    per_sensitivity: float = 0.85
    """Each step of sensitivity leaves this much of the way from "as usual" to a trigger's bars."""


THRESHOLDS = Thresholds()
