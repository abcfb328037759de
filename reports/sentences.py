"""The situation in plain, neutral English. Give a mask for whatever leaves the monitor."""

import math
from collections.abc import Iterable, Sequence

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.verdicts import Direction
from forenote.reports import words
from forenote.reports.masking import CountRange, Mask
from forenote.reports.reasons import window_in_words as span
from forenote.reports.titles import name_of, name_within, what_of
from forenote.situation import Latest, Movement, Part, Shift, Situation, SourceTrouble, Story

NOT_PEOPLE = "A sum of detections or applications is not a count of people: one person may be counted more than once."
EXACT = Mask(0)
BARE = {
    "held": "A release looks broken and is held.",
    "rejected": "Some of its newest cells were rejected.",
    "incomplete": "Some of its newest figures are missing.",
}
"""In place of details that name series and figures, for those who may hear of only a part of the source."""
QUOTING = ("held", "rejected")
"""The troubles whose details quote figures."""
_NAMED = 3
_VAGUE = 1.1
"""A range whose top is this many times its bottom is no base for a ratio."""
_STATES = {
    "failing": "is failing",
    "held": "has a release held back",
    "overdue": "is late",
    "rejected": "has its newest figures rejected",
    "waiting": "has no figures yet",
    "old": "has only old figures",
}


def opening(situation: Situation, mask: Mask = EXACT) -> list[str]:
    """All of it in a few sentences: the totals, the largest open rises, records, shifts and troubles."""
    lines = [total(one, mask) for one in situation.totals[:_NAMED]]
    lines += [largest(situation.rises, mask), records(situation.records, mask)]
    lines += [shift(one, mask) for one in situation.shifts[:_NAMED] if one.is_latest]
    return [line for line in (*lines, *map(trouble, situation.troubles)) if line]


def when(latest: Latest) -> str:
    gaps = f" ({latest.window - latest.lacking} of them reported)" if latest.lacking else ""
    return f"{'so far ' if latest.partial else ''}{span(latest.series.frequency, latest.period, latest.window)}{gaps}"


def short_when(series: Series, period: int, window: int) -> str:
    """For a table: `Mar 2024` or `7 days to 4 Mar 2024`."""
    frequency = series.frequency
    if window == 1:
        return words.short_period(frequency, period)
    if frequency is Frequency.WEEK:
        return f"{window} weeks to {words.short_period(Frequency.DAY, periods.after(frequency, period) - 1)}"
    return f"{window} {frequency}s to {words.short_period(frequency, period)}"


def counted(series: Series) -> str:
    """What a total counts, and in which source."""
    what = what_of(series)
    named = what[0].upper() + what[1:] + ("" if what == series.dataset else f" ({series.dataset})")
    own = name_of(series)
    return named if own.casefold() in ("total", series.dataset.casefold()) else f"{named}, {own}"


def count(latest: Latest, mask: Mask = EXACT) -> float:
    """What may be shown of its figure."""
    return mask.count(latest.series, latest.period, latest.window, latest.value)


def total(latest: Latest, mask: Mask = EXACT) -> str:
    """`Detections: 308,405 in all in September 2015, against a usual level of 50,795, and 43,000 a year before.`"""
    series = latest.series
    figure = f"{mask.show(count(latest, mask))}{' in all' if latest.series.total else ''} {when(latest)}"
    compared = [usual(latest.usual, mask, "a usual level of")] if not math.isnan(latest.usual) else []
    if not math.isnan(latest.year_before):
        year_ago = periods.after(series.frequency, latest.period, -series.frequency.per_year)
        compared.append(f"{mask.show(mask.count(series, year_ago, latest.window, latest.year_before))} a year before")
    against = f", against {', and '.join(compared)}" if compared else ""
    remark = f" That is {record(latest)}." if latest.record and not mask.hides(latest.value) else ""
    doubt = " It includes a figure that may be a data error." if latest.doubted else ""
    return f"{counted(latest.series)}: {figure}{against}.{remark}{doubt}"


def usual(value: float, mask: Mask = EXACT, called: str = "a usual") -> str:
    if value < 0.5 or mask.hides(value):
        return f"{called.removesuffix(' level of')} level of {'none' if value < 0.5 else f'fewer than {mask.below}'}"
    return f"{called} {mask.show(value)}"


def times(value: float, usual: float, mask: Mask = EXACT) -> str:
    """`4.2 times`, or `−60%` for less. Empty where it would give away a masked figure, or mean nothing."""
    if not usual >= 1 or math.isnan(value) or mask.hides(value) or mask.hides(usual):
        return ""
    if isinstance(value, CountRange) and value.high > _VAGUE * value.low:
        return ""
    if (ratio := value / usual) < 2:
        return f"{words.signed(100 * (ratio - 1))}%"
    return f"{words.number(ratio, 1 if ratio < 9.95 else 0)} times" if ratio < 100 else "over 100 times"


def record(latest: Latest) -> str:
    if not latest.record:
        return ""
    since = words.period(latest.series.frequency, latest.record.since)
    return f"a record, in figures that go back to {since}" if latest.record.is_highest else f"the most since {since}"


def furthest(rises: Sequence[Latest]) -> list[Latest]:
    return [one for one in rises if one.is_high and one.excess >= rises[0].excess / 20 > 0][:_NAMED]


def largest(rises: Sequence[Latest], mask: Mask = EXACT) -> str:
    """The open rises with the most people in excess now, whether or not they are new."""
    if not (shown := furthest(rises)):
        return ""
    names = distinct(one.series for one in shown)
    named = [
        f"{names[one.series]}, {mask.show(count(one, mask))}{'' if when(one) == when(shown[0]) else f' {when(one)}'} "
        f"against {usual(one.usual, mask)}{' (a possible data error)' if one.doubted else ''}"
        for one in shown
    ]
    return f"Furthest above the usual level {when(shown[0])}: {'; '.join(named)}."


def records(found: Sequence[Latest], mask: Mask = EXACT) -> str:
    names = [*distinct(one.series for one in found if not mask.hides(one.value)).values()]
    more = [f"and {len(names) - 3:,} more"] if len(names) > 4 else []
    return f"At a record: {'; '.join(names[: 3 if more else 4] + more)}." if names else ""


def distinct(series: Iterable[Series]) -> dict[Series, str]:
    """Their names, with what is counted and the source where these differ."""
    given = list(series)
    whats, sources = {what_of(one) for one in given}, {one.dataset for one in given}
    found = {}
    for one in given:
        marks = [*([what_of(one)] if len(whats) > 1 else []), *([one.dataset] if len(sources) > 1 else [])]
        marks = [mark for mark in dict.fromkeys(marks) if mark != name_of(one)]
        found[one] = f"{name_of(one)} ({', '.join(marks)})" if marks else name_of(one)
    return found


def share(part: Part, mask: Mask = EXACT) -> str:
    """With a masked figure, its share would give it away."""
    return words.UNKNOWN if mask.hides(part.value) else "under 1%" if part.share < 0.005 else words.percent(part.share)


def parts(story: Story, mask: Mask = EXACT) -> str:
    """`Shares of the excess: Syria 70%, Afghanistan 18%.`"""
    lists = [
        ", ".join(f"{name_within(one.series, story.alert.series)} {share(one, mask)}" for one in breakdown[:_NAMED])
        for breakdown in story.breakdowns
    ]
    side = "excess" if story.alert.direction is Direction.UP else "shortfall"
    spread = " It is spread over many series." if is_spread(story) else ""
    return f"Shares of the {side}: {'; seen another way, '.join(lists)}.{spread}" if lists else ""


def is_spread(story: Story) -> bool:
    return bool(story.parts) and all(sum(one.share for one in own) < 0.5 for own in story.breakdowns)


def shift(one: Shift, mask: Mask = EXACT) -> str:
    """What the figures show, and no cause."""
    whole, frequency = one.whole, one.whole.series.frequency

    def from_to(moved: Movement) -> str:
        before = mask.count(moved.series, one.before, one.window, moved.before)
        return f"from {mask.show(before)} to {mask.show(mask.count(moved.series, one.period, one.window, moved.after))}"

    def changes(moved: Sequence[Movement], verb: str) -> str:
        named = [
            f"{name_within(each.series, whole.series)} {verb * (at == 0)}{from_to(each)}"
            for at, each in enumerate(moved[:_NAMED])
        ]
        return words.joined(named + ([f"{len(moved) - _NAMED} more likewise"] if len(moved) > _NAMED else []))

    first, last = (span(frequency, day, one.window).partition(" ")[2] for day in (one.before, one.period))
    return (
        f"{_where(one)}, from {first} to {last}: {changes(one.fell, 'went ')}, while {changes(one.rose, 'went ')}. "
        f"The total went {from_to(whole)}."
    )


def earlier_shift(one: Shift, fell: Iterable[Series]) -> str:
    """For the falls and ends that it accounts for periods later."""
    whole = one.whole.series
    gainers, losers = ([name_within(each, whole) for each in own] for own in ([each.series for each in one.rose], fell))
    return (
        f"{_where(one)}: the shift to {words.joined(gainers)} {span(whole.frequency, one.period, one.window)} "
        f"also accounts for the lower figures of {words.joined(dict.fromkeys(losers))}."
    )


def _where(one: Shift) -> str:
    return counted(one.whole.series) if name_of(one.whole.series) == "Total" else name_within(one.whole.series, None)


def new_level(latest: Latest, mask: Mask = EXACT) -> str:
    since = f" since {words.period(latest.series.frequency, latest.event.since)}" if latest.event else ""
    earlier = usual(latest.usual, mask, "an earlier")
    return f"{mask.show(count(latest, mask))} {when(latest)}, against {earlier}: a new level{since}."


def trouble(one: SourceTrouble, mask: Mask = EXACT) -> str:
    detail = mask.remark(one.source, one.detail) if one.state in QUOTING else one.detail
    ends = f"Its figures end with {words.period(one.frequency, one.period)}." if one.frequency and one.period else ""
    return f"Source {state(one)}. {detail or BARE.get(one.state, ends)}".strip()


def state(one: SourceTrouble) -> str:
    """`frontex is late`."""
    return f"{one.source} {_STATES.get(one.state, f'is {one.state}')}"
