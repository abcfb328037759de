"""Events and searches go through the detectors as context. The figures are simulated."""

import numpy as np

from forenote.core import periods
from forenote.core.records import Observations
from forenote.core.verdicts import Level
from forenote.detectors.rules import Rules
from forenote.ingest.publishers import gdelt_day, recognise
from forenote.ingest.rescaling import continued
from forenote.ingest.tables.options import TableOptions
from tests.support.judging import step
from tests.support.publishers import trends_export


def events_of(tables):
    return step({}, Observations.concat(tables), lambda _: Rules()).events


def test_a_backfill_of_ninety_days_is_enough_for_a_watch_and_the_volume_of_news_is_no_event():
    chance, first, days = np.random.default_rng(1), periods.parse("2026-01-01"), []
    for day in range(104):
        volume = 200_000 if day < 60 else 100_000
        points = {"SY conflict": 0.004 * (5 if day >= 90 else 1), "AF conflict": 0.003}
        points = {key: round(share * volume * chance.lognormal(0, 0.2)) for key, share in points.items()}
        stream = gdelt_day.Stream(read=list(range(96)), events=volume, points=points)
        days.append(gdelt_day.indices("news", first + day, [stream], ["SY", "AF"]))
    events = events_of(days)
    assert {(event.series.title, event.level) for event in events} == {("Syria · conflict", Level.WATCH)}
    assert 90 <= events[0].period - first < 97


def test_rescaling_alone_raises_nothing():
    searches = np.random.default_rng(2).normal(100, 5, 200)
    searches[5] = 500
    pulls = [trends_export(searches[:150]), trends_export(searches, first=20)]
    readings, memory = [recognise(pull, "a.csv", TableOptions(), "searches") for pull in pulls], {}

    def recent(tables):
        return [event for event in events_of(tables) if event.period > readings[0].observations.period[15]]

    assert recent(reading.observations for reading in readings)
    assert not recent(continued(reading, memory).observations for reading in readings)
