"""A large flow that is added to a watched file as a new label."""

from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

from tests.support.monitor import NO_DIGEST, NO_FORECASTS, Monitor, channel, save, usual

FIRST = date(2022, 2, 24)


def watching(folder, hook, absent):
    """A daily file with a simulated series up to the day before the first crossings."""
    source = f'[[source]]\nname = "crossings"\nkind = "file"\npath = "crossings.csv"\n{absent}\n'
    # After 28 days a catch-up digest would take the alert's place, and daily backtests take seconds.
    monitor = Monitor(folder, channel("duty", hook.url) + NO_DIGEST + NO_FORECASTS, source=source)
    monitor.now = datetime(2022, 2, 24, 18, tzinfo=UTC)
    return monitor


def write(folder, days, crossings):
    rows = [f"{FIRST + timedelta(day)},Elsewhere,{usual(60, day)}\n" for day in range(-500, days)]
    rows += [f"{day},Ukraine,{people}\n" for day, people in crossings]
    save(folder / "crossings.csv", "date,origin,people\n" + "".join(rows))


@pytest.mark.parametrize("absent", ["", 'absent = "zero"', 'absent = "missing"'])
@pytest.mark.parametrize("days", [1, 28])
def test_the_crossings_from_ukraine_are_severe_from_their_first_day(shared, tmp_path, hook, absent, days):
    real = pd.read_csv(shared / "data/unhcr/ukraine_daily_crossings_BAD_FROM_2023-06.csv").head(days)
    monitor = watching(tmp_path, hook, absent)
    write(tmp_path, 0, [])
    assert (monitor.run(), hook.requests) == ([], [])
    write(tmp_path, days, zip(real["date"], real["individuals"], strict=True))
    assert monitor.run(days=days) == []
    [message] = hook.take()
    assert "Ukraine" in message["message"]
    assert "evere" in message["title"]
    assert message["forenote"]["events"][0]["since"] == "2022-02-24"
    assert "Opened: 79,209" in monitor.command("explain", "origin=Ukraine", "--period", "2022-02-24")
    assert "Nothing unusual" not in monitor.command("status")


def test_old_history_that_joins_late_sends_nothing(tmp_path, hook):
    monitor = watching(tmp_path, hook, 'absent = "missing"')
    write(tmp_path, 0, [])
    monitor.run()
    write(tmp_path, 1, [(FIRST + timedelta(day), usual(5000, day)) for day in range(-300, 1)])
    assert monitor.run(days=1) == []
    assert not [one for one in hook.take() if "evere" in one["title"]]
