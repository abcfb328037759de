"""Two sources that count the same thing."""

import pandas as pd
import pytest

from tests.support.monitor import save

OFFICIAL = """
[[source]]
name = "official"
kind = "file"
path = "official.csv"

[alerts]
pairs = [["applications", "official"]]

[rollups]
"""


def test_a_drift_is_told_once_and_so_is_its_end(tmp_path, start, hook):
    """The watched file has about 400 a week. The monthly statistic has nine tenths of that, and then six."""
    months = pd.period_range("2022-03", "2024-01", freq="M")

    def publish(*last):
        shares = [0.9] * (len(months) - len(last)) + list(last)
        rows = (f"{one},{400 / 7 * one.days_in_month * share:.0f}\n" for one, share in zip(months, shares, strict=True))
        save(tmp_path / "official.csv", "month,applicants\n" + "".join(rows))

    def notices():
        monitor.run(hours=1)
        return [one for one in hook.take() if one["forenote"]["kind"] == "notice"]

    publish()
    monitor = start(OFFICIAL)
    publish(0.6)
    assert notices() == []
    publish(0.6, 0.6)
    [notice] = notices()
    assert "applications and official are drifting apart" in notice["title"]
    assert "official counted 60% of what applications did, against 90% before" in notice["message"]
    assert notices() == []
    assert "drifting" in monitor.command("status").lower()
    publish()
    assert "agree again" in notices()[0]["message"]


def test_a_source_cannot_be_paired_with_itself(start):
    with pytest.raises(Exception, match="two different sources"):
        start('[alerts]\npairs = [["applications", "applications"]]')
