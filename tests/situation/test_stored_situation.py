"""The store reads only the series that bear on the situation. All figures are simulated."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from forenote import situation
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.rollups import RollupSettings
from forenote.core.verdicts import Level
from forenote.detectors.rules import Rules, same_rules
from forenote.evaluation import simulation
from forenote.reports import sentences
from forenote.reports.reasons import reason
from forenote.situation import stored
from forenote.store import current, episodes, rollups, series, verdicts
from forenote.store.database import Store
from forenote.store.listings.episodes import open_by_source
from forenote.store.tables import decisions
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner

NOW = datetime(2040, 1, 1, tzinfo=UTC)
ORIGINS = [*(f"Origin {at}" for at in range(11)), "unknown"]


def told(found):
    stories = [
        (one.alert.id, sentences.parts(one), sorted(each.id for each in one.members), one.latest.value)
        for one in (*found.stories, *found.falls)
    ]
    return sentences.opening(found), stories, sorted(map(sentences.shift, found.recent_shifts))


@pytest.mark.parametrize("sums", [True, False])
@pytest.mark.parametrize(("frequency", "count", "back"), [("day", 450, 14), ("week", 110, 3), ("month", 40, 2)])
def test_it_is_the_situation_that_all_the_figures_give(tmp_path, frequency, count, back, sums):
    frequency, chance, policy = Frequency(frequency), np.random.default_rng(count), same_rules(Rules())
    panel = [
        Series("own", "applications", frequency, (("office", f"Office {office}"), ("origin", origin)))
        for office in range(6)
        for origin in ORIGINS
    ]
    means = np.ones((6, 12, count)) * chance.uniform(5, 20, (6, 12, 1)) * frequency.days
    for office, origin, times, gainer in ((0, 0, 12, 1), (1, 2, 3, 11), (2, 3, 4, None)):
        means[office, origin] = 20 * times * frequency.days
        if gainer:
            means[office, gainer, -back:] += means[office, origin, -back:]
        means[office, origin, -back:] *= 0.05
    means[4:, :, -back:] *= 3
    means[3, :4, -2 * back :] *= 8
    means[3, :4, -back // 2 :] *= np.array([[0.05], [0.13], [0.3], [1]])
    days = simulation.calendar(frequency, count)
    table = simulation.table(frequency, days, chance.poisson(means.reshape(-1, count)).astype(float), panel)
    with Store(tmp_path / "store.db") as store:
        Runner(policy, reason).refresh(store, NOW, RollupSettings(enabled=sums))
        InProcess(store, Runner(policy, reason), lambda: NOW).publish("own", NOW, table)
        with store.read() as connection:
            found = stored.gather(connection, NOW)
            easing = set(connection.scalars(current.of_open(decisions.episodes.c.id).where(current.IS_EASING)))
            counted = open_by_source(connection, "with")
            events = [one.event for one in episodes.find_events(connection)]
            figures = verdicts.load(connection, series.find(connection))
            expected = situation.of_events(figures, rollups.of_dataset(connection, "own"), events)
    assert told(replace(found, troubles=())) == told(expected)
    assert found.stories
    assert easing == found.open.easing == expected.open.easing != set()
    severe = {alert.episode for alert in found.open.rises if alert.level is Level.SEVERE}
    assert severe & easing
    assert counted["own", "severe", "up"] == len(severe - easing), "Prometheus counts as the page does"
    assert counted["own", "warning", "up"] == len(found.open.rises) - len(severe - easing)
    assert len(found.recent_shifts) >= 2 * sums
