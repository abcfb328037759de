"""The gate on quarters, years, stocks and rates."""

from datetime import UTC, datetime

import pytest

from forenote.ingest.gate.comparison import EarlierTable, SourceProfile, TableChange
from forenote.ingest.gate.judgement import Damage, judge
from forenote.ingest.sources.readings import SourceTable, running_as_partial
from tests.support.tables import figures, lines, read

QUARTERS = [f"{year}-Q{number}" for year in (2022, 2023, 2024) for number in (1, 2, 3, 4)]


def table(header, cells, labels=QUARTERS):
    return lines(f"Period,{header}", *(f"{label},{cell}" for label, cell in zip(labels, cells, strict=False)))


def verdict(earlier, later, **options):
    before, given = read(earlier, **options).observations, read(later, **options).observations
    profile = SourceProfile(before.series, dict(zip(before.ids, before.last_periods.tolist(), strict=True)))
    return judge(TableChange(SourceTable("", given), EarlierTable(before, recorded=True), profile))


@pytest.mark.parametrize("labels", [QUARTERS, range(2010, 2022)])
@pytest.mark.parametrize("header", ["Claims", "Pending", "Grant rate"])
def test_a_new_period_passes_and_an_older_copy_is_held(header, labels):
    earlier, later = table(header, [30, 34] * 5, labels), table(header, [*[30, 34] * 5, 95], labels)
    assert not verdict(earlier, later).findings
    assert Damage.OLDER in verdict(later, earlier).damages


def test_a_rate_in_another_unit_is_held_and_shown_in_percent():
    (finding,) = verdict(table("Rate", [70.5] * 8), table("Rate", [0.705] * 8), rate_unit="percent").findings
    assert "100 times smaller" in finding.text
    assert "from 70.5% to 0.7%" in finding.text


def test_rates_weigh_as_no_people():
    header, usual = "Decisions,Granted,Rate", ["200,20,10"] * 9
    assert not verdict(
        table(header, [*usual, *["1,1,100"] * 3]), table(header, [*usual, *["1,,"] * 2, "1,1,100"])
    ).findings
    assert verdict(table("Rate", [70] * 12), table("Rate", [70, *[""] * 6, *[70] * 5])).damages == {Damage.LOST}


@pytest.mark.parametrize(
    ("labels", "partial"),
    [
        (["2026-Q2", "2026-Q3"], True),
        (["2026-Q1", "2026-Q2"], False),
        (["2025", "2026"], True),
        (["YE Jun 2025", "YE Jun 2026"], False),
        (["YE Sep 2025", "YE Sep 2026"], True),
    ],
)
def test_a_period_is_partial_until_it_is_over(labels, partial):
    reading = running_as_partial(read(table("Claims", [50, 20], labels)), datetime(2026, 9, 30, tzinfo=UTC))
    assert list(figures(reading).values()) == [50, ("partial", 20) if partial else 20]
