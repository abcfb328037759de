"""Every branch of the sentences can be translated, and dates follow the catalogue. All figures are simulated."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from gettext import NullTranslations
from itertools import product
from types import SimpleNamespace

import pytest

from forenote.core import periods
from forenote.core.forecasts import BedStep, Forecast, Nowcast, Occupancy, Passage, Plan, Step, Track
from forenote.core.periods import Frequency
from forenote.core.records import ALL, Series
from forenote.core.verdicts import NEW_FLOW, Cause, Direction, Event, Kind, Level, Rule
from forenote.reports import forecast_words, no_alert, plans, reasons, releases, sentences, titles, upstream, words
from forenote.reports.language import translated
from forenote.reports.masking import Mask
from forenote.situation import SourceTrouble
from forenote.store.freshness import CONDITIONS
from forenote.store.publications import Outcome
from tests.support.language import Bracketing, untranslated

MARCH = periods.parse("2024-03")
SYRIA = Series("own", "applications", Frequency.WEEK, (("origin", "Syria"),))


class Catalogue(NullTranslations):
    def __init__(self, entries):
        super().__init__()
        self.entries = entries

    def gettext(self, message):
        return self.entries.get(message, message)

    def pgettext(self, context, message):
        return self.gettext(message)


def of_events(frequency):
    rise = Event(
        replace(SYRIA, frequency=frequency), 1, "0" * 16, Rule.TREND, Kind.OPENED, Direction.UP, Level.WARNING,
        MARCH, MARCH, 1, 310, 120, 95, 150, (95, 120, 150), reported=400,
    )  # fmt: skip
    variants = [
        *({"cause": cause} for cause in Cause),
        *({"unmatched": years * frequency.per_year, "record": record} for years in (1, 4) for record in (True, False)),
        *({"flags": flags} for flags in (("partial period",), ("left out",), ("partial period", "left out"))),
        *({"flags": ("still learning",)}, {"detectors": (NEW_FLOW,)}, {"doubted": True, "ends": True}),
        *({"window": 4}, {"rule": Rule.CAPACITY}, {"rule": Rule.CAPACITY, "window": 4}),
    ]
    figures = ((310, 120), (150, 120), (60, 120), (3, 120), (0, 120), (40, 2), (2, 2))
    for kind, direction, variant, (observed, expected) in product(Kind, Direction, variants, figures):
        event = rise.replace(kind=kind, direction=direction, observed=observed, expected=expected, **variant)
        yield reasons.reason(event, Mask(5).show)
    yield reasons.reason(rise.replace(kind=Kind.RETRACTED, observed=float("nan")))


def of_forecasts(frequency):
    frequency = frequency.calendar.forecast.frequency
    steps = tuple(Step(horizon, MARCH, 90, 120, 150, 200, 240, 290, 0.3, 0.999) for horizon in (1, 2))
    first, second = Track(1, 36, 12, 0.8), Track(2, 36, 29, 1.2, 30, 25)
    for horizon, tracks, field in product((1, 2), ((), (first,), (first, second)), ("backtest", "as_issued")):
        forecast = Forecast("id", frequency, MARCH, 120, "model", steps[:horizon], 130, 250, doubted=9000)
        yield forecast_words.describe(replace(forecast, **{field: tracks}))
    yield from map(forecast_words.accuracy, (first, second, Track(1, 1, 1, None)))
    yield forecast_words.so_far(Nowcast(frequency, MARCH, 50, 90, 120, 150, "3/7"))


def of_plans(frequency):
    steps = (BedStep(MARCH, 500, 600, 700, 0.9), BedStep(MARCH, 300, 400, 500, 0.001))
    for counted, day, stay, share in product(
        (None, (MARCH, 380), (0, 380)), (None, 0, MARCH + 9), (0.5, 1, 14), (1, 0.5)
    ):
        beds = Occupancy("+50%", 500, steps[day is None :], 0.9, day)
        backtest = (Track(1, 36, 12, 0.8),)
        plan = Plan(
            "Syria", SYRIA, frequency, MARCH, ((MARCH, 390),), counted, stay, share, beds, (beds,), (), backtest
        )
        yield from (
            plans.summary(plan),
            plans.likely_date(plan, beds),
            plans.subject(plan, True),
            plans.subject(plan, False),
        )


def of_links(frequency):
    for found, ratio, level, lag in product((True, False), (None, 0.8), (1, 6, 900), (1, 2)):
        shares = (("Syria", 0.6), ("own", 0.4))
        link = Passage("SYR", "own", "own", frequency, found, lag, 40, ratio, 0.5, level, 900, shares, (0.1, 0.2))
        yield from (upstream.after_rise(link, 500, 5), upstream.finding(link))


def of_sources(frequency):
    series = replace(SYRIA, frequency=frequency)
    for state in set(CONDITIONS) - {"fresh", "retired"}:
        trouble = SourceTrouble("own", state, "", frequency, MARCH)
        yield from (sentences.trouble(trouble), sentences.state(trouble))
    for name, window in product(("", "Syria"), (1, 4)):
        release = SimpleNamespace(name=name, source="own")
        held = SimpleNamespace(series=lambda source: series, period=MARCH, window=window, observed=604, expected=2)
        yield from (releases.rise(release, held, Mask(5)), sentences.short_when(series, MARCH, window))
        yield from (releases.decided(release, outcome, "own") for outcome in (Outcome.ACCEPTED, Outcome.UNDONE))
    for direction, least in product(Direction, (None, 0, 300)):
        yield no_alert.would_need(
            SimpleNamespace(series=series, length=0, column=lambda _: 0, assessment=SimpleNamespace(baseline=None)),
            MARCH,
            {direction: least},
        )


@pytest.mark.parametrize("worded", [of_events, of_forecasts, of_plans, of_links, of_sources])
def test_no_word_of_a_sentence_escapes_the_catalogue(worded):
    english = [text for frequency in Frequency for text in worded(frequency)]
    with translated(Bracketing()):
        bracketed = [text for frequency in Frequency for text in worded(frequency)]
    assert untranslated(" ".join(bracketed), "Syria") == set()
    assert [text.replace("⟦", "").replace("⟧", "") for text in bracketed] == english


@pytest.mark.parametrize("labels", [(ALL, ALL), ("SY", ALL), ("", "North"), ("Syria", "North")])
def test_a_derived_sum_is_named_in_english_as_in_files(labels):
    total = replace(SYRIA, labels=tuple(zip(("origin", "office"), labels, strict=True)), origin="SYR", derived=True)
    assert titles.name_of(total) == total.title
    with translated(Bracketing()):
        assert untranslated(titles.name_of(total)) == set()


def test_a_catalogue_alone_changes_dates_and_lists():
    german = {
        "en": "de",
        "d MMMM y": "d. MMMM y",
        "the week of %(day)s": "der Woche vom %(day)s",
        "%(others)s and %(last)s": "%(others)s und %(last)s",
    }
    now = datetime(2024, 3, 4, 7, tzinfo=UTC)
    with translated(Catalogue(german)):
        assert words.period(Frequency.WEEK, MARCH + 3) == "der Woche vom 4. März 2024"
        assert words.moment(now, UTC) == "4. März 2024, 07:00 UTC"
        assert words.ago(now - timedelta(days=3), now) == "vor 3 Tagen"
        assert words.joined("abc") == "a, b und c"
    assert words.period(Frequency.WEEK, MARCH + 3) == "the week of 4 March 2024"


def test_dates_stay_english_if_a_catalogue_names_no_known_language():
    with translated(Catalogue({"en": "Deutsch"})):
        assert words.day(date(2024, 3, 4)) == "4 March 2024"
