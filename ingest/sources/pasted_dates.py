"""The dates of a pasted sheet, as periods of its entry source."""

from collections.abc import Iterable, Mapping

from forenote.core import periods, phrases
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.ingest.sources.entry import EntrySource
from forenote.ingest.tables import dates
from forenote.ingest.tables.table import Column
from forenote.ingest.tables.timeline import read_days

_ONE = {
    Frequency.DAY: phrases.gettext("a day"),
    Frequency.WEEK: phrases.gettext("a week"),
    Frequency.MONTH: phrases.gettext("a month"),
    Frequency.QUARTER: phrases.gettext("a quarter"),
    Frequency.YEAR: phrases.gettext("a year"),
}
_BY = {
    Frequency.DAY: phrases.gettext("by day"),
    Frequency.WEEK: phrases.gettext("by week"),
    Frequency.MONTH: phrases.gettext("by month"),
    Frequency.QUARTER: phrases.gettext("by quarter"),
    Frequency.YEAR: phrases.gettext("by year"),
}
_NOT_BEGUN = {
    Frequency.DAY: phrases.gettext("that day has not begun"),
    Frequency.WEEK: phrases.gettext("that week has not begun"),
    Frequency.MONTH: phrases.gettext("that month has not begun"),
    Frequency.QUARTER: phrases.gettext("that quarter has not begun"),
    Frequency.YEAR: phrases.gettext("that year has not begun"),
}


def readings_of(
    when: Column, used: Mapping[int, str], source: EntrySource, today: int, name: str
) -> dict[str, dict[int, int]]:
    """By each order of day and month that makes every date the start of a period that has begun: their periods.

    `used` has the position of each date that counts, with where it stands. Several readings leave the order in doubt.
    """
    readings: dict[str, dict[int, int]] = {}
    faults = []
    for order in ("dmy", "mdy", "ymd"):
        days, written, _ = read_days(when, order, name, source.frequency is Frequency.WEEK, "monday")
        own = {at: int(days[at]) for at in sorted(used)}
        if wrong := [(at, why) for at in own if (why := _fault(when.texts[at], written[at], own[at], source, today))]:
            faults.append(wrong)
        elif own not in readings.values():
            readings[order] = own
    if not readings:
        at, why = min(faults, key=len)[0]
        raise refusal(used[at], why)
    unbroken = {order: own for order, own in readings.items() if _is_unbroken(source.frequency, own.values())}
    return unbroken if len(unbroken) == 1 else readings


def _is_unbroken(frequency: Frequency, days: Iterable[int]) -> bool:
    numbers = {periods.number(frequency, day) for day in days}
    return len(numbers) > 1 and max(numbers) - min(numbers) == len(numbers) - 1


def _fault(text: str, written: dates.Written | None, day: int, source: EntrySource, today: int) -> str | None:
    frequency = source.frequency
    if written is None or day == dates.NO_DAY:
        return phrases.gettext("there is no such date") if text else phrases.gettext("it has no date, as the others do")
    if written.span not in (Frequency.DAY, frequency):
        return phrases.gettext(
            "it is for %(period)s, and these counts are %(frequency)s",
            period=_ONE[written.span],
            frequency=_BY[frequency],
        )
    if day != source.period_of(day):
        return (
            phrases.gettext("give a week by its Monday")
            if frequency is Frequency.WEEK
            else phrases.gettext("give %(period)s by its first day", period=_ONE[frequency])
        )
    return _NOT_BEGUN[frequency] if day > today else None


def refusal(where: str, why: str) -> InputError:
    return InputError(phrases.gettext("%(where)s: %(why)s.", where=where, why=why))
