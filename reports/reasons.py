"""The reason for an event, for a director: how many, against what, whether it is a record, and since when."""

import math
from collections.abc import Callable

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Role
from forenote.core.verdicts import NEW_FLOW, NOTE_TEXT, PARTIAL_TEXT, Cause, Direction, Event, Kind, Note, Rule
from forenote.detectors.baseline import RECORD_YEARS
from forenote.reports import words
from forenote.reports.language import N_, _, is_english, ngettext, remembered
from forenote.reports.words import CountRange, number, percent

Figure = Callable[[float], str]

_FEW = 5
"""A usual level under this is given neither as a number nor as the base of a multiple."""

_AGAINST_USUAL = {
    # Translators: "seen" is a figure with its period, such as "310 in March 2024".
    "few": N_("%(seen)s, where there are usually few or none."),
    "against": N_("%(seen)s, against the usual level of about %(level)s."),
    "times": N_("%(seen)s, %(amount)s times the usual level of about %(level)s."),
    "above": N_("%(seen)s, %(amount)s above the usual level of about %(level)s."),
    "below": N_("%(seen)s, %(amount)s below the usual level of about %(level)s."),
}
_AGAINST_EARLIER = {
    "few": N_("%(seen)s, where there used to be few or none."),
    "against": N_("%(seen)s, against the earlier level of about %(level)s."),
    "times": N_("%(seen)s, %(amount)s times the earlier level of about %(level)s."),
    "above": N_("%(seen)s, %(amount)s above the earlier level of about %(level)s."),
    "below": N_("%(seen)s, %(amount)s below the earlier level of about %(level)s."),
}
_BACK_AT_LEVEL = {
    "near": N_("%(seen)s, back near the earlier level of about %(level)s."),
    "below": N_("%(seen)s, back below the earlier level of about %(level)s."),
    "above": N_("%(seen)s, back above the earlier level of about %(level)s."),
}
_BACK_AT_FEW = {
    "near": N_("%(seen)s, back near the earlier level of few or none."),
    "below": N_("%(seen)s, back below the earlier level of few or none."),
    "above": N_("%(seen)s, back above the earlier level of few or none."),
}

# Each pair is for a rise, and for a fall.
_BEGAN = N_("The rise began %(when)s."), N_("The fall began %(when)s.")
_RESUMED = (
    N_("The rise that began %(when)s is back after a lull."),
    N_("The fall that began %(when)s is back after a pause."),
)
_ENDED = (
    N_("That closes the alert on the rise that began %(when)s. The figures can rise again."),
    N_("That closes the alert on the fall that began %(when)s. The figures can fall again."),
)
_REVERSED = (
    N_("The rise that began %(when)s has given way to a fall."),
    N_("The fall that began %(when)s has given way to a rise."),
)
_SETTLED = (
    N_("The rise that began %(when)s has lasted, and this is a new level."),
    N_("The fall that began %(when)s has lasted, and this is a new level."),
)
_UNWATCHED = (
    N_("The rise that began %(when)s is no longer followed, because the settings changed."),
    N_("The fall that began %(when)s is no longer followed, because the settings changed."),
)

# Python 3.11 is slow to look a member up, and a replay words every event.
_UP, _DAY, _MONTH = Direction.UP, Frequency.DAY, Frequency.MONTH
_STOCK, _RATE = Measure.STOCK, Measure.RATE
_LEFT_OUT_TEXT, _LEARNING_TEXT = NOTE_TEXT[Note.EXCLUDED], NOTE_TEXT[Note.LEARNING]


def reason(event: Event, show: Figure = number) -> str:
    """`show` writes each count, so a message can mask small ones."""
    show = words.rate if event.series.measure is _RATE else show
    if event.kind is Kind.RETRACTED:
        return _retracted(event, show)
    if event.kind is Kind.CLOSED:
        return _closed(event, show)
    if event.rule is Rule.CAPACITY:
        places = {"seen": _seen(event, show), "limit": words.amount(event.series, event.high)}
        sentences = [_("%(seen)s, above the limit of %(limit)s.") % places, _over_since(event)]
    elif NEW_FLOW in event.detectors:
        text = _("%(seen)s. This is a new flow: the series has only just begun, and has no usual level yet.")
        sentences = [text % {"seen": _seen(event, show)}]
    else:
        story = _RESUMED if event.cause is Cause.RESUMED else _BEGAN if event.kind is Kind.ESCALATED else None
        began = _episode(story, event) if story else ""
        sentences = [_against(_AGAINST_USUAL, event, show), _rank(event), began]
    return " ".join(filter(None, [*sentences, _caveat(event)]))


def reworded(event: Event) -> Event:
    """A stored reason is English. For another language it is worded anew from the event's facts."""
    return event if is_english() else event.replace(reason=reason(event))


def span(event: Event) -> str:
    """`in March 2024`, `on 4 March 2024` or `in the 7 days to 4 March 2024`."""
    return window_in_words(event.series.frequency, event.period, event.window)


@remembered
def window_in_words(frequency: Frequency, period: int, width: int) -> str:
    if width == 1:
        if frequency.months:
            # Translators: The period is a month, a quarter or a year.
            return _("in %(period)s") % {"period": words.period(frequency, period)}
        text = _("on %(day)s") if frequency is _DAY else _("in the week of %(day)s")
        return text % {"day": words.period(_DAY, period)}
    places = {"length": words.length(frequency, width), "last": words.period(*words.window_end(frequency, period))}
    # Translators: "length" is such as "7 days" or "2 months".
    return _("in the %(length)s to %(last)s") % places


def _comparison(observed: float, level: float) -> tuple[str, str]:
    """Which wording fits, and its multiple or percentage."""
    times = observed / level
    if times >= 1.95:
        return "times", number(times, 1 if times < 9.95 else 0)
    return "above" if times >= 1 else "below", percent(min(abs(times - 1), 0.99 if observed else 1))


def _seen(event: Event, show: Figure) -> str:
    partial = PARTIAL_TEXT in event.flags
    if _LEFT_OUT_TEXT not in event.flags:
        # Translators: "when" has its preposition, as in "in March 2024" or "on 4 March 2024".
        text = _("%(figure)s %(when)s so far (partial period)") if partial else _("%(figure)s %(when)s")
    elif partial:
        text = _("%(figure)s %(when)s so far (partial period) (without the periods that an analyst left out)")
    else:
        text = _("%(figure)s %(when)s (without the periods that an analyst left out)")
    seen = text % {"figure": with_base(show(event.observed), event.observed, event.base), "when": span(event)}
    # Translators: This is about people at a date, such as pending cases: "A level of 3,100 on 4 March 2024".
    return _("A level of %(seen)s") % {"seen": seen} if event.series.measure is _STOCK else seen


def with_base(figure: str, rate: float, base: float | None) -> str:
    """`95% (190 of 200)`, or the figure alone where it has no denominator."""
    if not base:
        return figure
    places = {"rate": figure, "count": number(base * rate / 100), "total": number(base)}
    return _("%(rate)s (%(count)s of %(total)s)") % places


def _against(sentences: dict[str, str], event: Event, show: Figure) -> str:
    observed, level, measure = event.observed, event.expected, event.series.measure
    if measure is _RATE:
        form, amount = "above" if observed >= level else "below", words.points(observed - level)
    elif level < (_FEW if event.series.role is Role.COUNT else 1):
        return _(sentences["few"]) % {"seen": _seen(event, show)}
    elif not observed or _is_masked(observed, show):
        form, amount = "against", ""
    else:
        form, amount = _comparison(observed, level)
        if measure is _STOCK and form != "times" and not isinstance(observed, CountRange):
            gap = show(abs(observed - level))
            amount = _("%(people)s (%(share)s)") % {"people": gap, "share": amount}
    return _(sentences[form]) % {"seen": _seen(event, show), "amount": amount, "level": show(level)}


def _is_masked(figure: float, show: Figure) -> bool:
    """With a multiple of it, a reader could work out a masked count. That of a range is of its middle."""
    return figure.is_vague if isinstance(figure, CountRange) else show is not number and show(figure) != number(figure)


def _rank(event: Event) -> str:
    frequency, rose = event.series.frequency, event.direction is _UP
    if event.doubted or event.unmatched <= max(frequency.per_year // 2, 2):
        return ""
    if event.record and rose:
        text = _("It is the highest on record, in figures from %(period)s.")
    elif event.record:
        text = _("It is the lowest on record, in figures from %(period)s.")
    elif event.unmatched <= RECORD_YEARS * frequency.per_year:
        text = _("It is the highest since %(period)s.") if rose else _("It is the lowest since %(period)s.")
    else:
        return _rank_in_years(rose, RECORD_YEARS)
    then = periods.after(frequency, event.period, -event.unmatched)
    return text % {"period": words.period(frequency if frequency.months else _MONTH, then)}


def _rank_in_years(rose: bool, years: int) -> str:
    if rose:
        text = ngettext(
            "It is the highest in over %(count)s year.", "It is the highest in over %(count)s years.", years
        )
    else:
        text = ngettext("It is the lowest in over %(count)s year.", "It is the lowest in over %(count)s years.", years)
    return text % {"count": years}


def _episode(pair: tuple[str, str], event: Event) -> str:
    text = pair[0] if event.direction is _UP else pair[1]
    return _(text) % {"when": window_in_words(event.series.frequency, event.since, 1)}


def _caveat(event: Event) -> str:
    if event.same_release:
        return _("It came in one release with a possible data error: check it at the source.")
    if event.doubted:
        return _("A figure is ten times the past year's record or more, a possible data error: check it at the source.")
    if event.cause is Cause.CONFIRMED:
        return _("The figure that was doubted is confirmed.")
    if event.history:
        return ngettext(
            "The series is young: this comparison rests on only %(count)s earlier figure.",
            "The series is young: this comparison rests on only %(count)s earlier figures.",
            event.history,
        ) % {"count": event.history}
    if _LEARNING_TEXT in event.flags and NEW_FLOW not in event.detectors:
        return _("The usual level is still learning, with under a year of figures.")
    return ""


def _over_since(event: Event) -> str:
    places = {"period": words.period(event.series.frequency, event.since)}
    if event.window > 1:
        return _("First over the limit in the period ending with %(period)s.") % places
    return _("Over it since %(period)s.") % places


def _closed(event: Event, show: Figure) -> str:
    if event.cause is Cause.UNWATCHED:
        return _episode(_UNWATCHED, event)
    if event.rule is Rule.CAPACITY:
        places = {"seen": _seen(event, show), "limit": words.amount(event.series, event.high)}
        return _("%(seen)s, clearly under the limit of %(limit)s again.") % places
    if event.cause is Cause.REVERSED:
        return f"{_seen(event, show)}. {_episode(_REVERSED, event)}"
    if event.cause is Cause.SETTLED:
        return f"{_against(_AGAINST_EARLIER, event, show)} {_episode(_SETTLED, event)}"
    overshot = event.direction.sign * (event.expected - event.observed) > max(event.expected / 4, _FEW)
    side = ("below" if event.direction is _UP else "above") if overshot else "near"
    back = _((_BACK_AT_LEVEL if _has_level(event) else _BACK_AT_FEW)[side])
    places = {"seen": _seen(event, show), "level": show(event.expected)}
    return f"{back % places} {_episode(_ENDED, event)}"


def _has_level(event: Event) -> bool:
    return event.expected >= _FEW or event.series.measure is _RATE


def _retracted(event: Event, show: Figure) -> str:
    places = {"was": show(event.reported or 0), "when": span(event), "now": show(event.observed)}
    if event.cause is Cause.EXCLUDED:
        change = _("The figure of %(was)s %(when)s was left out by an analyst.")
    elif math.isnan(event.observed):
        change = _("The figure of %(was)s %(when)s was withdrawn.")
    elif event.rule is Rule.CAPACITY:
        change = _("The figure of %(was)s %(when)s now reads %(now)s, against the limit of %(limit)s.")
        places["limit"] = words.amount(event.series, event.high)
    elif _has_level(event):
        change = _("The figure of %(was)s %(when)s now reads %(now)s, against a usual level of about %(level)s.")
        places["level"] = show(event.expected)
    else:
        change = _("The figure of %(was)s %(when)s now reads %(now)s.")
    outcome = _("The alert is withdrawn.") if event.ends else _("That is withdrawn, and the earlier alert stands.")
    return f"{change % places} {outcome}"
