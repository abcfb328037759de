"""Every threshold of the decision. They are the same at every frequency: a flow is counted in people a month."""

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
    climb_root_gap: float = 6
    """The same for a climb, which is measured from one quarter and so has more chance in it."""
    climb_moves: float = 2.25
    """Times its typical move from month to month, or a noisy series with no trend would climb every other year."""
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

    # When a young flow triggers.
    young_times: float = 2
    young_people: float = 1000
    """A young flow has to double by this many people a month. On one earlier week or month, it has to triple."""
    young_small_times: float = 5
    """For fewer people. Small series multiply by chance, and a young one has not yet shown how far."""
    day_root_gap: float = 3
    """For a single day, which holds few people."""
    early_months: int = 5
    """With no more history than this, a series has shown too little of its scatter and its level."""
    grown_people: float = 750
    """What a series must have added since its start, in its first months. Its mean has followed part of the way."""
    vast_people: float = 500_000
    """A month. No asylum or border flow is this large in calm times, so it is told without any history."""

    # When a stock or a rate triggers.
    stock_step: float = 1.25
    """A quarter more people in care takes up the reserve of a reception system."""
    stock_change: float = 1.1
    change_score: float = 6
    """A sudden change is this much within a week or one period, and this many times the mean size of such changes."""
    rate_step: float = 10
    least_rate_step: float = 3
    """In points. A rate under 10% or over 90% needs only to double its distance from the end, by this much at least."""
    least_base: float = 20
    """A rate on fewer cases is not judged."""
    near_steps: float = 0.35
    """A stock or rate within this much of a step is near a level: 8% of a stock, or 3.5 points."""

    # When an open episode alerts again.
    multiplied: float = 5
    """Times its last alert, within one window. Less would send a message for every week of one climb."""
    small_multiplied: float = 10
    """The same for a rise that is not large."""
    lumpy_move: float = 0.3
    """A series is lumpy if it commonly moves this far from month to month, in logarithms: by a third."""
    further: float = 1.5
    further_people: float = 10_000
    """Half as much again is news if it is this many people, or once the last alert is stale."""
    renewed_root_gap: float = 3
    """A small series is half as high again by chance, so a stale alert is renewed only across this gap."""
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
    severe_share: float = 0.2
    """Of the whole source's usual level. A smaller excess is absorbed by what the unit runs already."""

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
    stock_ceiling: float = 1.05
    """A stock's usual level over its likeliest figure. One that has come down is measured from where it now is."""
    scatter_ceiling: float = 0.5
    """For a month. It keeps the top of the range under twice the likeliest figure."""

    per_sensitivity: float = 0.85
    """Each step of sensitivity leaves this much of the way from "as usual" to a trigger's bars."""


THRESHOLDS = Thresholds()
