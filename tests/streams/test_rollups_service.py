"""What the sums add for those who get the messages. All counts are simulated."""

from datetime import timedelta

import numpy as np
import pytest

from forenote.core import flows
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.rollups import derive
from forenote.detectors.rules import same_rules
from forenote.evaluation import simulation
from forenote.store import episodes, figures, series
from tests.support.judging import step
from tests.support.monitor import Monitor, channel


def alerts(table):
    return [one for one in step({}, flows.marked(table), same_rules()).events if one.is_alert]


@pytest.mark.usefixtures("digests_apart")
def test_a_doubling_spread_over_150_small_series_is_told_at_once_in_one_message(tmp_path, hook):
    chance, offices = np.random.default_rng(0), [f"Office {at}" for at in range(150)]
    settings = f"[rollups]\n{channel('duty', hook.url)}"
    monitor = Monitor(tmp_path, settings, dict.fromkeys(offices, 2))
    monitor.weeks = {office: chance.poisson(2, 110).tolist() for office in offices}
    monitor.write()
    monitor.run()
    assert hook.take() == []
    monitor.week(**dict(zip(offices, chance.poisson(4, 150).tolist(), strict=True)))
    (message,) = hook.take()
    assert f"{sum(own[-1] for own in monitor.weeks.values())}" in message["message"]
    parts = monitor.read(figures.as_of, [one for one in monitor.read(series.find) if not one.derived])
    stored = [one.event for one in monitor.read(episodes.find_events) if one.event.series.derived]
    assert [one.plain() for one in stored] == [one.plain() for one in alerts(derive(parts))]


def test_turning_sums_on_during_a_rise_sends_nothing(start, hook):
    monitor = start()
    monitor.week(Syria=600, Iraq=400)
    assert len(hook.take()) == 1
    monitor.configure(f"[rollups]\n{channel('duty', hook.url)}")
    for _ in range(2):
        monitor.now += timedelta(hours=1)
        monitor.run()
    assert "Total" in [one.alert.series.title for one in monitor.read(episodes.find)]
    assert hook.take() == []


@pytest.mark.parametrize(("frequency", "years"), [(Frequency.MONTH, 10), (Frequency.WEEK, 6), (Frequency.DAY, 3)])
def test_on_stable_panels_a_sum_has_no_more_false_alarms_than_any_other_series(frequency, years):
    chance = np.random.default_rng(1)
    labels = [(("place", f"Place {at // 20}"), ("origin", f"Origin {at % 20}")) for at in range(200)]
    days, means, sizes = simulation.stable(
        chance, frequency, years, chance.lognormal(4, 1.7, 200) * frequency.days / 30
    )
    named = [Series("simulated", "count", frequency, own) for own in labels]
    parts = simulation.table(frequency, days, simulation.draw(chance, means, sizes), named)
    sums = derive(parts)
    assert len(alerts(sums)) / len(sums.series) <= len(alerts(parts)) / len(parts.series)
