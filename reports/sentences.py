"""The situation in plain, neutral words. Give a mask for whatever leaves the monitor."""

import math
from collections.abc import Iterable, Sequence

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Series
from forenote.core.verdicts import Direction, Event
from forenote.reports import words
from forenote.reports.language import N_, _, ngettext
from forenote.reports.masking import Mask
from forenote.reports.phrases import said
from forenote.reports.reasons import window_in_words, with_base
from forenote.reports.titles import is_called_total, name_of, name_within, what_of
from forenote.reports.words import CountRange
from forenote.situation import Latest, Movement, OpenEpisodes, Part, Shift, Situation, SourceTrouble, Story
from forenote.situation.figures import STALE_DAYS, window_of

NOT_PEOPLE = N_(
    "A sum of detections or applications is not a count of people: one person may be counted more than once."
)
EXACT = Mask(0)
BARE = {
    "held": N_("A release looks broken and is held."),
    "rejected": N_("Some of its newest cells were rejected."),
    "incomplete": N_("Some of its newest figures are missing."),
}
"""In place of details that name series and figures, for those who may hear of only a part of the source."""
QUOTING = ("held", "rejected")
"""The troubles whose details quote figures."""
_NAMED = 3
_TURNED = 0.9
"""A rise has turned once its figure is under this share of the one before."""
_STATES = {
    "failing": (N_("%(source)s is failing"), N_("Source %(source)s is failing.")),
    "held": (N_("%(source)s has a release held back"), N_("Source %(source)s has a release held back.")),
    "overdue": (N_("%(source)s is late"), N_("Source %(source)s is late.")),
    "rejected": (
        N_("%(source)s has its newest figures rejected"),
        N_("Source %(source)s has its newest figures rejected."),
    ),
    "incomplete": (N_("%(source)s is incomplete"), N_("Source %(source)s is incomplete.")),
    "waiting": (N_("%(source)s has no figures yet"), N_("Source %(source)s has no figures yet.")),
    "old": (N_("%(source)s has only old figures"), N_("Source %(source)s has only old figures.")),
}
"""Each for a subject, and as a sentence."""
_OTHER_STATE = N_("%(source)s is %(state)s"), N_("Source %(source)s is %(state)s.")
_USUAL_NONE, _USUAL_FEW = N_("a usual level of none"), N_("a usual level of fewer than %(limit)s")
_LEVELS = {
    # Translators: A level follows "against", as in "310 in March 2024, against a usual 120".
    "a usual": (N_("a usual %(level)s"), _USUAL_NONE, _USUAL_FEW),
    "a usual level of": (N_("a usual level of %(level)s"), _USUAL_NONE, _USUAL_FEW),
    "an earlier": (
        N_("an earlier %(level)s"),
        N_("an earlier level of none"),
        N_("an earlier level of fewer than %(limit)s"),
    ),
}
"""Each for a level that is shown, for none, and for a masked one."""


def opening(situation: Situation, mask: Mask = EXACT) -> list[str]:
    """All of it in a few sentences: the totals, the largest open rises, records, shifts and troubles."""
    lines = [total(latest, mask) for latest in situation.totals[:_NAMED]]
    lines += [largest(situation.rises, mask), records(situation.records, mask)]
    lines += [shift(found, mask) for found in situation.shifts[:_NAMED] if found.is_latest]
    return [line for line in (*lines, *map(trouble, situation.troubles)) if line]


def open_counts(opened: OpenEpisodes) -> str:
    """How many rises, falls and watches are open. Empty if none is."""

    def in_sums(alerts: Sequence[Event]) -> str:
        count = sum(alert.series.derived for alert in alerts)
        return _counting(ngettext("%(count)s of these is in a sum.", "%(count)s of these are in sums.", count), count)

    def easing(alerts: Sequence[Event]) -> str:
        count = sum(alert.episode in opened.easing for alert in alerts)
        return _counting(ngettext("%(count)s is easing.", "%(count)s are easing.", count), count)

    rises, falls, watches = len(opened.rises), len(opened.falls), len(opened.watches)
    lines = (
        _counting(ngettext("%(count)s rise is open.", "%(count)s rises are open.", rises), rises),
        in_sums(opened.rises),
        easing(opened.rises),
        _counting(ngettext("%(count)s fall is open.", "%(count)s falls are open.", falls), falls),
        in_sums(opened.falls),
        easing(opened.falls),
        _counting(
            ngettext("%(count)s news or search signal is open.", "%(count)s news or search signals are open.", watches),
            watches,
        ),
    )
    return " ".join(filter(None, lines))


def stopped(count: int) -> str:
    text = ngettext(
        "%(count)s open rise or fall is not ranked: its figures ended over %(days)s days before its source's.",
        "%(count)s open rises or falls are not ranked: their figures ended over %(days)s days before their source's.",
        count,
    )
    return _counting(text, count, days=STALE_DAYS)


def unjudged(count: int) -> str:
    text = ngettext(
        "%(count)s series could not be judged yet: it has too few earlier figures to compare with.",
        "%(count)s series could not be judged yet: they have too few earlier figures to compare with.",
        count,
    )
    return _counting(text, count)


def _counting(text: str, count: int, **places: object) -> str:
    return text % {"count": words.number(count), **places} if count else ""


def when(latest: Latest) -> str:
    window, reported = window_in_words(latest.series.frequency, latest.period, latest.window), latest.reported
    if latest.lacking:
        text = ngettext("%(when)s (%(count)s of them reported)", "%(when)s (%(count)s of them reported)", reported)
        window = text % {"when": window, "count": reported}
    return _("so far %(when)s") % {"when": window} if latest.partial else window


def short_when(series: Series, period: int, window: int) -> str:
    """For a table: `Mar 2024` or `7 days to 4 Mar 2024`."""
    if window == 1:
        return words.short_period(series.frequency, period)
    last = words.short_period(*words.window_end(series.frequency, period))
    return _("%(length)s to %(last)s") % {"length": words.length(series.frequency, window), "last": last}


def span(frequency: Frequency, period: int, window: int) -> str:
    """`March 2024` or `the 7 days to 4 March 2024`."""
    if window == 1:
        return words.period(frequency, period)
    last = words.period(*words.window_end(frequency, period))
    return _("the %(length)s to %(last)s") % {"length": words.length(frequency, window), "last": last}


def counted(series: Series) -> str:
    """What a total counts, and in which source."""
    what = what_of(series)
    named = what[0].upper() + what[1:] + ("" if what == series.dataset else f" ({series.dataset})")
    own = name_of(series)
    says_nothing = series.title.casefold() == "total" or own.casefold() == series.dataset.casefold()
    return named if says_nothing else f"{named}, {own}"


def count(latest: Latest, mask: Mask = EXACT) -> float:
    """What may be shown of its figure."""
    return mask.count(latest.series, latest.period, latest.window, latest.value)


def figure(latest: Latest, mask: Mask = EXACT) -> str:
    """`310`, `<5` or `95%`."""
    return mask.of(latest.series).show(count(latest, mask))


def total(latest: Latest, mask: Mask = EXACT) -> str:
    """`Detections: 308,405 in all in September 2015, against a usual level of 50,795, and 43,000 a year before.`"""
    series, mask = latest.series, mask.of(latest.series)
    seen = _("%(figure)s in all %(when)s") if series.total else _("%(figure)s %(when)s")
    shown = with_base(figure(latest, mask), latest.value, mask.base(latest.value, latest.base))
    seen %= {"figure": shown, "when": when(latest)}
    seen = _("a level of %(seen)s") % {"seen": seen} if series.measure is Measure.STOCK else seen
    places = {"what": counted(series), "seen": seen}
    if has_usual := not (math.isnan(latest.usual) or latest.usual_misleads):
        places["usual"] = usual(latest.usual, mask, "a usual level of")
    if math.isnan(latest.year_before):
        text = _("%(what)s: %(seen)s, against %(usual)s.") if has_usual else _("%(what)s: %(seen)s.")
    else:
        year_ago = periods.after(series.frequency, latest.period, -series.frequency.per_year)
        places["before"] = mask.show(mask.count(series, year_ago, latest.window, latest.year_before))
        if has_usual:
            text = _("%(what)s: %(seen)s, against %(usual)s, and %(before)s a year before.")
        else:
            text = _("%(what)s: %(seen)s, against %(before)s a year before.")
    return " ".join(filter(None, (text % places, remarks(latest, mask))))


def remarks(latest: Latest, mask: Mask = EXACT) -> str:
    """What there is to add to a total: its change, any record, and what it may wrongly hold."""
    texts = (
        "" if mask.hides(latest.value) else record_remark(latest),
        movement(latest, mask),
        _("It includes a figure that may be a data error.") if latest.doubted else "",
        _("It includes a figure that an analyst left out.") if latest.left_out else "",
    )
    return " ".join(filter(None, texts))


def movement(latest: Latest, mask: Mask = EXACT) -> str:
    """`It is up 310 from 3,100 on 4 March 2024.` For a stock, and for a rise that is past its height. Else empty."""
    series, mask = latest.series, mask.of(latest.series)
    is_stock = series.measure is Measure.STOCK
    has_turned = latest.event and not latest.partial and latest.value < _TURNED * latest.before
    if math.isnan(latest.before) or not (is_stock or has_turned):
        return ""
    then = periods.after(series.frequency, latest.period, -window_of(series.frequency))
    now, before = count(latest, mask), mask.count(series, then, latest.window, latest.before)
    places = {"before": mask.show(before), "when": window_in_words(series.frequency, then, latest.window)}
    if any(mask.hides(shown) or isinstance(shown, CountRange) for shown in (now, before)) or not is_stock:
        return _("It was %(before)s %(when)s.") % places
    if not round(now - before):
        return _("It was the same %(when)s.") % places
    up, down = _("It is up %(gap)s from %(before)s %(when)s."), _("It is down %(gap)s from %(before)s %(when)s.")
    return (up if now > before else down) % (places | {"gap": words.number(abs(now - before))})


def usual(value: float, mask: Mask = EXACT, called: str = "a usual") -> str:
    """`called` chooses the wording: `a usual`, `a usual level of` or `an earlier`."""
    return _(usual_wording(value, mask, called)) % {"level": mask.show(value), "limit": mask.below}


def usual_wording(value: float, mask: Mask, called: str = "a usual") -> str:
    """In English, with the places `level` and `limit` still to be filled."""
    shown, none, masked = _LEVELS[called]
    return none if value < 0.5 and not mask.is_of_rate else masked if mask.hides(value) else shown


def times(value: float, usual: float, mask: Mask = EXACT) -> str:
    """`4.2 times`, or `−60%` for less. Empty where it would give away a masked figure, or mean nothing.

    With a rate's mask it is `+25 points`.
    """
    if mask.is_of_rate:
        return "" if math.isnan(value - usual) else words.points(value - usual, sign=True)
    if not usual >= 1 or math.isnan(value) or mask.hides(value) or mask.hides(usual):
        return ""
    if isinstance(value, CountRange) and value.is_vague:
        return ""
    if (ratio := value / usual) < 2:
        return words.signed_percent(ratio - 1)
    if ratio >= 100:
        return _("over 100 times")
    return _("%(amount)s times") % {"amount": words.number(ratio, 1 if ratio < 9.95 else 0)}


def against_usual(latest: Latest, mask: Mask = EXACT) -> str:
    """`times` for a row of a table. A record for the time of year never reads as a shortfall."""
    if latest.usual_misleads:
        return _("high for the season")
    return times(count(latest, mask), latest.usual, mask.of(latest.series))


def record_remark(latest: Latest) -> str:
    """`That is the most since March 2016.`, or empty. A record for the time of year counts too."""
    record = latest.record
    if not record:
        return season_remark(latest)
    if record.is_highest:
        text = _("That is a record, in figures that go back to %(period)s.")
    elif latest.series.measure is Measure.FLOW:
        text = _("That is the most since %(period)s.")
    else:
        text = _("That is the highest since %(period)s.")
    texts = (
        text % {"period": words.period(latest.series.frequency, record.since)},
        _("This does not count the figures that an analyst left out.") if record.apart_from_left_out else "",
        "" if record.is_highest else season_remark(latest),
    )
    return " ".join(filter(None, texts))


def season_remark(latest: Latest) -> str:
    """Where an earlier year had more, it is worth saying only beside a usual level that is higher."""
    if not latest.season or not (latest.season.is_highest or latest.usual_misleads):
        return ""
    record = _("It is a record for the time of year, in figures that go back to %(year)s.")
    text = record if latest.season.is_highest else _("It is the most for the time of year since %(year)s.")
    return text % {"year": periods.to_date(latest.season.since).year}


def easing(latest: Latest, mask: Mask = EXACT) -> str:
    """`Easing: 130 in March 2024, against a usual 120.`"""
    places = {
        "figure": figure(latest, mask),
        "when": when(latest),
        "usual": usual(latest.usual, mask.of(latest.series)),
    }
    if latest.usual_misleads:
        return _("Easing: %(figure)s %(when)s, which is still high for the time of year.") % places
    return _("Easing: %(figure)s %(when)s, against %(usual)s.") % places


def furthest(rises: Sequence[Latest]) -> list[Latest]:
    kept = [rise for rise in rises if not rise.left_out]
    return [rise for rise in kept if rise.is_high and rise.excess >= kept[0].excess / 20 > 0][:_NAMED]


def largest(rises: Sequence[Latest], mask: Mask = EXACT) -> str:
    """The open rises with the most people in excess now, whether or not they are new."""
    if not (shown := furthest(rises)):
        return ""
    names, first_when = distinct(rise.series for rise in shown), when(shown[0])

    def named(rise: Latest) -> str:
        seen = figure(rise, mask)
        if when(rise) != first_when:
            seen = _("%(figure)s %(when)s") % {"figure": seen, "when": when(rise)}
        if rise.doubted:
            text = _("%(name)s, %(seen)s against %(usual)s (a possible data error)")
        else:
            text = _("%(name)s, %(seen)s against %(usual)s")
        return text % {"name": names[rise.series], "seen": seen, "usual": usual(rise.usual, mask.of(rise.series))}

    places = {"when": first_when, "rises": "; ".join(map(named, shown))}
    return _("Furthest above the usual level %(when)s: %(rises)s.") % places


def records(found: Sequence[Latest], mask: Mask = EXACT) -> str:
    names = [*distinct(latest.series for latest in found if not mask.of(latest.series).hides(latest.value)).values()]
    if len(names) <= _NAMED + 1:
        return _("At a record: %(names)s.") % {"names": "; ".join(names)} if names else ""
    more = len(names) - _NAMED
    text = ngettext("At a record: %(names)s; and %(count)s more.", "At a record: %(names)s; and %(count)s more.", more)
    return text % {"names": "; ".join(names[:_NAMED]), "count": words.number(more)}


def distinct(series: Iterable[Series]) -> dict[Series, str]:
    """Their names, with what is counted and the source where these differ."""
    given = list(series)
    whats, sources = set(map(what_of, given)), {named.dataset for named in given}
    found = {}
    for named in given:
        name = name_of(named)
        marks = [*([what_of(named)] if len(whats) > 1 else []), *([named.dataset] if len(sources) > 1 else [])]
        marks = [mark for mark in dict.fromkeys(marks) if mark != name]
        found[named] = f"{name} ({', '.join(marks)})" if marks else name
    return found


def share(part: Part, mask: Mask = EXACT) -> str:
    """A dash for a masked figure, which its share would give away."""
    if mask.hides(part.value):
        return words.UNKNOWN
    return _("under %(share)s") % {"share": words.percent(0.01)} if part.share < 0.005 else words.percent(part.share)


def parts(story: Story, mask: Mask = EXACT) -> str:
    """`Shares of the excess: Syria 70%, Afghanistan 18%.`"""
    if not story.breakdowns:
        return ""
    first, *others = (
        ", ".join(f"{name_within(part.series, story.alert.series)} {share(part, mask)}" for part in breakdown[:_NAMED])
        for breakdown in story.breakdowns
    )
    shares = "; ".join([first, *(_("seen another way, %(shares)s") % {"shares": other} for other in others)])
    rose = story.alert.direction is Direction.UP
    text = _("Shares of the excess: %(shares)s.") if rose else _("Shares of the shortfall: %(shares)s.")
    spread = _("It is spread over many series.") if is_spread(story) else ""
    return " ".join(filter(None, (text % {"shares": shares}, spread)))


def is_spread(story: Story) -> bool:
    return bool(story.parts) and all(sum(part.share for part in breakdown) < 0.5 for breakdown in story.breakdowns)


def shift(found: Shift, mask: Mask = EXACT) -> str:
    """What the figures show, and no cause."""
    whole, frequency = found.whole, found.whole.series.frequency

    def figures(moved: Movement) -> dict[str, str]:
        return {
            "name": name_within(moved.series, whole.series),
            "before": mask.show(mask.count(moved.series, found.before, found.window, moved.before)),
            "after": mask.show(mask.count(moved.series, found.period, found.window, moved.after)),
        }

    def changes(movements: Sequence[Movement]) -> str:
        first, further = _("%(name)s went from %(before)s to %(after)s"), _("%(name)s from %(before)s to %(after)s")
        named = [(further if at else first) % figures(moved) for at, moved in enumerate(movements[:_NAMED])]
        if (more := len(movements) - _NAMED) > 0:
            named.append(ngettext("%(count)s more likewise", "%(count)s more likewise", more) % {"count": more})
        return words.joined(named)

    first, last = (span(frequency, period, found.window) for period in (found.before, found.period))
    text = _(
        "%(where)s, from %(first)s to %(last)s: %(falls)s, while %(rises)s. "
        "The total went from %(before)s to %(after)s."
    )
    places = {"where": _where(found), "first": first, "last": last}
    return text % (places | {"falls": changes(found.fell), "rises": changes(found.rose)} | figures(whole))


def earlier_shift(shift: Shift, fell: Iterable[Series]) -> str:
    """For falls and ends that are declared some periods after the shift that accounts for them."""
    whole = shift.whole.series
    return _("%(where)s: the shift to %(risen)s %(when)s also accounts for the lower figures of %(fallen)s.") % {
        "where": _where(shift),
        "risen": words.joined(name_within(moved.series, whole) for moved in shift.rose),
        "when": window_in_words(whole.frequency, shift.period, shift.window),
        "fallen": words.joined(dict.fromkeys(name_within(series, whole) for series in fell)),
    }


def _where(found: Shift) -> str:
    whole = found.whole.series
    return counted(whole) if is_called_total(whole) else name_within(whole, None)


def new_level(latest: Latest, mask: Mask = EXACT) -> str:
    earlier = usual(latest.usual, mask.of(latest.series), "an earlier")
    places = {"figure": figure(latest, mask), "when": when(latest), "earlier": earlier}
    if not latest.event:
        return _("%(figure)s %(when)s, against %(earlier)s: a new level.") % places
    places["period"] = words.period(latest.series.frequency, latest.event.since)
    return _("%(figure)s %(when)s, against %(earlier)s: a new level since %(period)s.") % places


def trouble(troubled: SourceTrouble, mask: Mask = EXACT) -> str:
    detail = mask.remark(troubled.source, troubled.detail) if troubled.state in QUOTING else troubled.detail
    if not detail and troubled.state in BARE:
        detail = _(BARE[troubled.state])
    elif not detail and troubled.frequency and troubled.period:
        detail = _("Its figures end with %(period)s.") % {"period": words.period(troubled.frequency, troubled.period)}
    sentence = _(_STATES.get(troubled.state, _OTHER_STATE)[1]) % {"source": troubled.source, "state": troubled.state}
    return f"{sentence} {said(detail)}".strip()


def state(trouble: SourceTrouble) -> str:
    """`frontex is late`."""
    return _(_STATES.get(trouble.state, _OTHER_STATE)[0]) % {"source": trouble.source, "state": trouble.state}
