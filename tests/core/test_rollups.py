import numpy as np
import pytest
from pydantic import ValidationError

from forenote.core import flows, periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Role, Series, Status
from forenote.core.rollups import RollupSettings, Summation, derive, is_part, plan, summed
from forenote.core.selection import Match
from forenote.ingest.tables.labels import describe

NAN = float("nan")
MONDAY = periods.parse("2024-01-01")


def table(columns, rows, frequency=Frequency.MONTH, indicator="applications", role=Role.COUNT):
    """`rows` maps labels, joined by commas, to figures. NaN leaves the row out."""
    labels = [tuple(zip(columns.split(","), key.split(","), strict=True)) for key in rows]
    series = describe([Series("own", indicator, frequency, one, role) for one in labels])
    parts = []
    for one, given in zip(series, rows.values(), strict=True):
        values = np.atleast_1d(np.array(given, float))
        days = periods.shift(frequency, MONDAY, np.arange(len(values)))
        parts.append(Observations.of(one, days[~np.isnan(values)], values[~np.isnan(values)]))
    return Observations.concat(parts)


def key(series):
    return ",".join(label for _, label in series.labels)


def sums(given, **settings):
    found = summed(given, plan(given.series, RollupSettings.model_validate(settings)))
    return {key(one): found.value[found.bounds[at + 1] - 1] for at, one in enumerate(found.series)}


def statuses(given):
    return "".join("OMWP"[status] for status in derive(given).status)


GRID = {"North,Syria": 1, "North,Iraq": 2, "South,Syria": 10, "South,Iraq": 20, "South,Mali": 100}


def test_there_is_a_sum_for_each_label_and_one_of_all_but_none_that_copies_a_part():
    given = table("office,origin", GRID)
    assert sums(given) == {"All,All": 133, "North,All": 3, "South,All": 130, "All,Syria": 11, "All,Iraq": 22}
    syria = next(one for one in plan(given.series) if one.label == ("origin", "Syria"))
    assert sorted(map(key, syria.parts)) == ["North,Syria", "South,Syria"]
    assert (syria.series.derived, syria.series.total, syria.series.origin) == (True, True, "SY")
    assert syria.series.title == "Syria · total"


def test_no_sum_copies_another():
    assert sums(table("office,origin", {"North,Syria": 1, "North,Iraq": 2})) == {"All,All": 3}
    nested = {"Land,Balkans,Syria": 1, "Land,Balkans,Iraq": 2, "Sea,Aegean,Mali": 4}
    assert sums(table("border,route,origin", nested)) == {"All,All,All": 7, "Land,All,All": 3}


def test_the_publishers_totals_stand_in_and_know_their_parts():
    given = table("office,origin", GRID | {"North,Total": 50, "South,Total": 500})
    assert sums(given) == {"All,All": 550, "All,Syria": 11, "All,Iraq": 22}
    found = {key(one.series): sorted(map(key, one.parts)) for one in plan(given.series)}
    assert found["North,Total"] == ["North,Iraq", "North,Syria"]
    assert found["All,All"] == sorted(GRID)


@pytest.mark.parametrize("grand", ["Total,Total", "Grand Total,", "All,All"])
def test_a_grand_total_leaves_no_sum_of_all_to_derive(grand):
    given = table("office,origin", GRID | {grand: 133})
    assert "All,All" not in sums(given)
    assert [key(one.series) for one in plan(given.series) if one.is_grand] == [grand]


def test_a_pivot_tables_subtotals_are_understood():
    given = table("office,origin", GRID | {"North Total,Total": 3, "South Total,Total": 130})
    assert sums(given) == {"All,All": 133, "All,Syria": 11, "All,Iraq": 22}


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        ("group", {"Adults": 10, "Minors": 5, "of which unaccompanied": 2}),
        ("group", {"Adults": 10, "Children": 5, "Unaccompanied minors": 2}),
        ("group", {"Adults": 8, "Accompanied minors": 5, "Unaccompanied minors": 2}),
        ("sex", {"Male": 10, "Female": 5, "Minors": 4}),
        ("age", {"Under 18": 5, "14-17": 2, "18-34": 6, "35+": 4}),
        ("age", {"0-18": 5, "18-65": 6, "65+": 4}),
        ("age", {"Y_LT14": 3, "Y14-17": 2, "Y_LT18": 5, "Y_GE18": 10}),
        ("destination", {"Germany": 10, "Norway": 5, "EU27": 12}),
        ("origin", {"Mali": 10, "Syria": 5, "Africa": 11}),
        ("office", {"North": 10, "South": 5, "Change (%)": 3}),
    ],
)
def test_overlapping_categories_are_never_added(column, rows):
    found = sums(table(column, rows))
    assert found.pop("Minors", 7) == 7
    assert found == {"All": 15}


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("measure", ("A", "B")),
        ("type", ("Applications", "Decisions")),
        ("kind", ("Applications", "First applications")),
    ],
)
def test_measures_are_summed_apart(column, labels):
    rows = {f"{label},{office}": 10**at for at, label in enumerate(labels) for office in ("North", "South")}
    assert sums(table(f"{column},office", rows)) == {f"{labels[0]},All": 2, f"{labels[1]},All": 20}


def test_shares_indices_and_context_have_no_sums():
    rows = {"North": 1, "South": 2}
    assert sums(table("office", rows, indicator="Recognition rate")) == {}
    assert sums(table("office", rows, role=Role.SEARCH)) == {}
    assert sums(table("measure,office", {"Index,North": 1, "Index,South": 2})) == {}
    assert sums(table("way", {"Sea arrivals": 1, "Land arrivals": 2})) == {"All": 3}


def test_settings_name_groups_keep_columns_apart_and_turn_sums_off():
    given = table("office,Nationality", GRID)
    group = {"name": "Middle East", "label": "origin", "members": ["SYR", "iraq"]}
    assert sums(given, group=[group])["All,Middle East"] == 33
    assert sums(given, separate=["Office"]) == {"North,All": 3, "South,All": 130}
    assert sums(given, enabled=False) == sums(given, skip=["own"]) == {}
    with pytest.raises(ValidationError, match="another name"):
        sums(given, group=[group | {"name": "all"}])


def test_a_sum_is_partial_while_a_part_is_late_but_not_for_ever():
    given = table("office", {"North": [100] * 16, "South": [100] * 4})
    assert statuses(given) == "OOOO" + "P" * 6 + "O" * 6
    assert "stopped reporting" in derive(given).flag[10]


def test_a_part_that_starts_late_or_is_tiny_leaves_the_sum_whole():
    assert statuses(table("office", {"North": [100] * 4, "South": [NAN, NAN, 100, 100]})) == "OOOO"
    tiny = derive(table("office", {"North": [100] * 3, "South": [1, 1]}))
    assert (tiny.status[-1], tiny.flag[-1]) == (Status.OK, "lacks small parts that are late")


def test_an_office_that_closes_at_weekends_is_awaited_on_weekdays_only():
    rows = {"North": [50] * 16, "South": ([50] * 5 + [NAN] * 2) * 2 + [50]}
    assert statuses(table("office", rows, Frequency.DAY)) == "O" * 15 + "P"


def test_small_parts_without_rows_for_their_zeros_leave_the_sum_whole():
    counts = np.random.default_rng(0).poisson(1.0, (150, 100)).astype(float)
    counts[counts == 0] = NAN
    given = table("office", {f"office {at}": row for at, row in enumerate(counts)}, Frequency.WEEK)
    assert "P" not in statuses(given)[15:]


def test_partial_and_withheld_parts():
    given = table("office", {"North": [100] * 4, "South": [100] * 4})
    given.status[[1, 2, 3, 7]] = Status.PARTIAL, Status.WITHHELD, Status.WITHHELD, Status.WITHHELD
    given.value[[2, 3, 7]] = NAN
    assert statuses(given) == "OPPW"


def test_weeks_that_start_on_other_days_count_in_the_nearest():
    given = table("office", {"North": [1] * 3, "South": [10] * 3}, Frequency.WEEK)
    given.period[3:] += 6
    found = derive(given)
    assert (found.period - MONDAY).tolist() == [0, 7, 14, 21]
    assert found.value.tolist() == [1, 11, 11, 10]


def test_a_left_out_figure_takes_only_the_sums_that_it_distorts_with_it():
    given = table("office,origin", {"North,Iraq": [5, 5, 60], "South,Iraq": [5] * 3, "South,Mali": [5000] * 3})
    summation = Summation(plan(given.series))
    summation.add(given, given.value == 60)
    found, excluded = summation.result()
    assert [key(found.series[row]) for row in found.row[excluded]] == ["All,Iraq"]


@pytest.mark.parametrize("frequency", list(Frequency))
def test_later_periods_never_change_a_sum(frequency):
    random = np.random.default_rng(1)
    counts = random.poisson(random.choice([1, 30], (12, 1)), (12, 120)).astype(float)
    counts[random.random(counts.shape) < 0.1] = NAN
    counts[0, 60:] = NAN
    given = table("office", {f"office {at}": row for at, row in enumerate(counts)}, frequency)
    whole = derive(given)
    assert {Status.OK, Status.PARTIAL} == set(whole.status)
    for stop in range(1, 120, 7):
        early = derive(given.take(given.period <= whole.period[stop]))
        for column in ("value", "status", "flag"):
            assert getattr(early, column).tolist() == getattr(whole, column)[: stop + 1].tolist()


def test_a_new_flow_begins_after_its_source_and_is_no_old_history():
    given = table(
        "office", {"Old": [1] * 12, "Soon": [NAN] + [1] * 11, "Mid": [NAN] * 4 + [1], "New": [NAN] * 11 + [1]}
    )

    def new(found):
        return [key(one) for one in found.series if one.new_flow]

    assert new(flows.marked(given)) == ["Mid", "New"]
    known = flows.spans(given.select([True, False, False, False]))
    assert new(flows.marked(given.select([False, True, True, True]), known)) == ["New"]


def test_how_the_parts_are_cut_into_blocks_changes_no_sum(monkeypatch):
    counts = np.random.default_rng(2).poisson(30, (24, 40)).astype(float)
    counts[::5, -3:] = NAN
    given = table("office,origin", {f"office {at // 4},origin {at % 4}": row for at, row in enumerate(counts)})
    whole = derive(given)
    monkeypatch.setattr("forenote.core.rollups.summing._BLOCK", 50)
    for column in ("period", "value", "status", "flag"):
        assert getattr(derive(given), column).tolist() == getattr(whole, column).tolist()


def test_is_part_follows_totals_by_their_labels():
    given = table("office,origin", GRID | {"North,Total": 3})
    every = {key(one): one for one in (*given.series, *derive(given).series)}
    assert {name for name, one in every.items() if is_part(one, every["North,Total"])} == {"North,Syria", "North,Iraq"}
    assert {name for name, one in every.items() if not is_part(one, every["All,All"])} == {"All,All"}


def test_a_match_can_take_or_leave_the_sums():
    given = table("office", {"North": 1, "South": 2})
    every = (*given.series, *derive(given).series)
    assert [key(one) for one in every if Match.model_validate({"sum": True})(one)] == ["All"]
    assert [key(one) for one in every if Match.of({"sum": "no"})(one)] == ["North", "South"]
