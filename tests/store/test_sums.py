"""The derived sums in the store are those of a replay, however the figures arrive. All counts are simulated."""

import random
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from forenote.core import flows, periods
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Observations, Release, Series, Status, digest
from forenote.core.rollups import RollupSettings, derive, plan, summed
from forenote.core.verdicts import Kind, Note
from forenote.detectors.rules import same_rules
from forenote.evaluation import simulation
from forenote.reports.reasons import reason
from forenote.store import current, figures, releases, rollups, series
from forenote.streams import sums
from forenote.streams.at_hand import AtHand
from forenote.streams.runner import Runner
from tests.support.deployment import rows
from tests.support.judging import step

OFFICES, ORIGINS = ("North", "South", "East"), ("Syria", "Iraq", "Mali")


@pytest.fixture(autouse=True)
def default_settings(feed):
    Runner(feed.policy, reason).refresh(feed.store, feed.now, RollupSettings())


def panel(frequency=Frequency.WEEK, length=70, seed=0, rise=4):
    """Syria's counts rise for the last three periods."""
    labels = [(("office", office), ("origin", origin)) for office in OFFICES for origin in ORIGINS]
    counts = np.random.default_rng(seed).poisson(100, (len(labels), length)).astype(float)
    counts[::3, -3:] *= rise
    days = simulation.calendar(frequency, length)
    return Observations.concat(
        Observations.of(Series("test", "applications", frequency, own), days, row)
        for own, row in zip(labels, counts, strict=True)
    )


def cells(table):
    given = table.take(table.status != Status.MISSING)
    ids = [given.series[row].id for row in given.row]
    return sorted(zip(ids, given.period, np.nan_to_num(given.value), given.status, given.flag, strict=True))


def stored_sums(store):
    with store.read() as connection:
        return figures.as_of(connection, [one for one in series.find(connection) if one.derived])


def titles(events, kind=Kind.OPENED):
    return sorted(one.series.title for one in events if one.series.derived and one.kind is kind)


def replayed(table):
    events = step({}, flows.marked(derive(table)), same_rules()).events
    return sorted(events, key=lambda one: (one.series.id, one.number))


def test_period_by_period_the_sums_have_the_events_of_a_replay(feed):
    table = panel()
    days = np.unique(table.period)
    feed.publish(table.take(table.period <= days[60]))
    for day in days[61:]:
        feed.publish(table.take(table.period == day))
    assert [one for one in feed.events() if one.series.derived] == replayed(table)
    assert "Syria · total" in titles(feed.events())
    with feed.store.read() as connection:
        (total,) = rollups.grand_totals(connection)
        assert len(rollups.find(connection, [total.id])[total.id].parts) == 9


@pytest.mark.parametrize(
    ("store", "frequency"),
    [("sqlite", Frequency.DAY), ("postgresql", Frequency.WEEK), ("sqlite", Frequency.MONTH)],
    indirect=["store"],
)
def test_revisions_gaps_withdrawals_and_new_series_leave_the_sums_of_the_final_figures(feed, frequency):
    chance, table = random.Random(1), panel(frequency, 200 if frequency is Frequency.DAY else 70)
    days = np.unique(table.period)
    table = table.take(np.random.default_rng(2).random(len(table)) > 0.03)
    known = table.take((table.period < days[-25]) & (table.row < 7))
    feed.publish(known)
    for day in days[-25::2]:
        late = chance.sample(range(9), 2)
        new = table.take((table.period <= day) & (table.period >= day - 70) & ~np.isin(table.row, late))
        old = known.take(np.array(sorted(chance.sample(range(len(known)), 2))))
        status = np.array([chance.choice([Status.PARTIAL, Status.OK]), Status.MISSING], np.int8)
        release = Observations.concat([new, replace(old, value=np.array([7.0, np.nan]), status=status)])
        feed.publish(release)
        known = Observations.concat([known, release])
        assert cells(stored_sums(feed.store)) == cells(derive(known))


def test_a_revised_part_withdraws_its_sums_alert(feed):
    feed.publish(panel())
    assert "Syria · total" in titles(feed.publish(panel(rise=1)).sum_events, Kind.RETRACTED)


def test_a_late_office_shows_no_fall(feed):
    table = panel(rise=1)
    late = (table.period >= np.unique(table.period)[-4]) & (table.row < 6)
    feed.publish(table.take(~late))
    assert Status.PARTIAL in stored_sums(feed.store).status
    feed.publish(table)
    assert feed.events() == []


def test_leaving_a_part_out_withdraws_its_sums_alerts_and_putting_it_back_restores_them(feed):
    table = panel(rise=1)
    table.value[table.bounds[1] - 1] = 700
    feed.publish(table)
    opened, last = titles(feed.events()), [int(table.period.max())]
    assert opened
    with feed.store.write() as connection:
        events = Runner(feed.policy, reason).exclude(connection, table.series[0], last, "duty", "a backlog", feed.now)
        assert (titles(events, Kind.RETRACTED), current.open_episodes(connection)) == (opened, [])
        assert titles(Runner(feed.policy, reason).include(connection, table.series[0], last, feed.now)) == opened


def test_a_store_gains_its_sums_quietly_and_loses_them_when_they_are_turned_off(feed):
    def configure(**settings):
        return Runner(feed.policy, reason).refresh(feed.store, feed.now, RollupSettings(**settings))

    configure(enabled=False)
    feed.publish(panel())
    assert not len(stored_sums(feed.store))
    assert [configure(), configure()] == [7, 0]
    assert [one for one in feed.events() if one.series.derived] == replayed(panel())
    derived = {one.id for one in stored_sums(feed.store).series}
    assert {row["notified"] for row in rows(feed.store, "events") if row["series_id"] in derived} == {True}
    configure(skip=("test",))
    assert (len(rows(feed.store, "series")), titles(feed.events()), rows(feed.store, "rollups")) == (9, [], [])


def test_a_publishers_total_that_comes_later_replaces_the_derived_one(feed):
    feed.publish(panel())
    total = derive(panel()).select([one.title == "Total" for one in derive(panel()).series])
    own = replace(total.series[0], labels=(("office", "Total"), ("origin", "Total")), derived=False)
    feed.publish(total.renamed([own]))
    with feed.store.read() as connection:
        assert rollups.grand_totals(connection) == [own]
    assert "Total" not in [one.title for one in stored_sums(feed.store).series]
    feed.publish(Observations.of(own, total.period, total.value * np.nan))
    assert cells(stored_sums(feed.store)) == cells(derive(panel()))


@pytest.mark.parametrize("backlog", [False, True])
def test_workers_sum_each_release_when_it_is_complete_though_one_partition_runs_ahead(feed, backlog):
    table, worker = panel(), Runner(feed.policy, reason)
    days = np.unique(table.period)
    parts = [table.take(table.period <= days[-4]), *(table.take(table.period == day) for day in days[-3:])]
    published = [Release(f"r{at}", "test", feed.now + timedelta(hours=at), 2) for at in range(len(parts))]
    for index in (0, 1):
        for release, part in zip(published, parts, strict=True):
            with feed.store.write() as connection:
                worker.apply(connection, [Frame(release, index, part.take(part.row % 2 == index))], feed.now)
                assert not releases.arrivals(connection, [release.id])[release.id].complete
            if not backlog or release is published[-1]:
                worker.sums.catch_up(feed.store, feed.now)
    with feed.store.read() as connection:
        assert all(one.complete for one in releases.arrivals(connection, ["r0", "r3"]).values())
    assert [one for one in feed.events() if one.series.derived] == replayed(table)
    assert len(rows(feed.store, "observations")) == len(table) + len(derive(table))
    known = {day: one.known_at for one, part in zip(published, parts, strict=True) for day in part.period.tolist()}
    for name in ("observations", "events"):
        assert all(row["known_at"] == known[row["period"]] for row in rows(feed.store, name))


@pytest.mark.parametrize(
    ("steps", "read_back"),
    [(["10 20 30 11 21 31"], 0), (["10 20 30", "11 21 31"], 5), (["10 20 30 11 21", "31"], 9 + 5)],
    ids=["together", "by partition", "the last cut short"],
)
def test_a_step_sums_what_it_completes_and_reads_only_the_parts_that_it_lacks(feed, monkeypatch, steps, read_back):
    """Each frame is written as its release and its index."""
    table, worker, read = panel(), Runner(feed.policy, reason), []
    days = np.unique(table.period)
    feed.publish(table.take(table.period <= days[-4]))

    def frame(week, index):
        release = Release(f"r{week}", "test", feed.now + timedelta(hours=week), 2)
        return Frame(release, index, table.take((table.period == days[week - 4]) & (table.row % 2 == index)))

    def as_of(connection, wanted, *given, original=figures.as_of, **options):
        read.extend(member for member in wanted if not member.derived and "only" in options)
        return original(connection, wanted, *given, **options)

    monkeypatch.setattr(figures, "as_of", as_of)
    for names in steps:
        with feed.store.write() as connection:
            worker.apply(connection, [frame(*map(int, name)) for name in names.split()], feed.now, at_hand := AtHand())
            worker.sums.catch_up_at_once(connection, at_hand, feed.now)
    assert len(read) == read_back
    assert [event for event in feed.events() if event.series.derived] == replayed(table)
    assert cells(stored_sums(feed.store)) == cells(derive(table))


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_step_leaves_the_sums_for_later_while_another_has_them_locked(feed):
    table, worker = panel(), Runner(feed.policy, reason)
    feed.publish(table.take(table.period < table.period.max()))
    with feed.store.write() as other, feed.store.write() as connection:
        rollups.lock_plan(other, "test")
        worker.apply(connection, [Frame(Release("last", "test", feed.now, 1), 0, table)], feed.now, at_hand := AtHand())
        worker.sums.catch_up_at_once(connection, at_hand, feed.now)
    assert cells(stored_sums(feed.store)) != cells(derive(table))
    worker.sums.catch_up(feed.store, feed.now)
    assert cells(stored_sums(feed.store)) == cells(derive(table))


def test_figures_at_hand_are_not_trusted_once_another_transaction_has_changed_their_series(feed):
    table, worker = panel(), Runner(feed.policy, reason)
    days = np.unique(table.period)
    feed.publish(table.take(table.period < days[-2]))
    last, late = table.take(table.period == days[-2]), table.take((table.period == days[-1]) & (table.row == 0))
    with feed.store.write() as connection:
        release = Release("last", "test", feed.now + timedelta(hours=2), 1)
        worker.apply(connection, [Frame(release, 0, last)], feed.now, at_hand := AtHand())
    with feed.store.write() as connection:
        release = Release("late", "test", feed.now + timedelta(hours=1), 1)
        Runner(feed.policy, reason).apply(connection, [Frame(release, 0, late)], feed.now + timedelta(hours=3))
        worker.sums.take_in(connection, "test", ["late"], feed.now)
    worker.sums.catch_up(feed.store, feed.now, at_hand=at_hand)
    assert cells(stored_sums(feed.store)) == cells(derive(feed.known(table)))


def test_a_release_that_never_completes_is_summed_in_the_end(feed):
    worker = Runner(feed.policy, reason)
    with feed.store.write() as connection:
        worker.apply(connection, [Frame(Release("cut", "test", feed.now, 2), 0, panel())], feed.now)
    worker.sums.catch_up(feed.store, feed.now + sums.LONGEST_WAIT)
    assert cells(stored_sums(feed.store)) == cells(derive(panel()))


def test_a_series_that_begins_now_is_a_new_flow_for_good_but_old_history_is_not(feed):
    table = panel()
    last = periods.after(Frequency.WEEK, int(table.period.max()))
    feed.publish(table.take(table.row < 7))
    feed.publish(Observations.concat([table.take((table.row == 7) & (table.period > table.period[20]))]))
    feed.publish(Observations.of(table.series[8], [last], [900]))
    feed.publish(Observations.of(replace(table.series[8], place="DE"), [last + 7], [900]))
    assert [row["title"] for row in rows(feed.store, "series") if row["new_flow"]] == ["East · Mali"]


def test_vouching_for_a_figure_lifts_the_doubt_of_the_sums_that_it_dominates(feed):
    table = panel(rise=1)
    table.value[table.bounds[1] - 1] = 90_000
    feed.publish(table)
    doubted = {one.series.title for one in feed.events() if one.doubted}
    assert doubted == {"North · Syria", "North · total", "Syria · total", "Total"}
    with feed.store.write() as connection:
        Runner(feed.policy, reason).confirm(connection, table.series[0], [int(table.period.max())], feed.now)
    assert not any(row["note"] & Note.SUSPECT for row in rows(feed.store, "verdicts"))
    assert not any(one.doubted for one in {one.series.id: one for one in feed.events()}.values())


def test_a_group_of_any_length_is_summed_and_changing_it_revises_its_sum(feed):
    feed.publish(panel())
    for members in (["Syria", "Iraq"], ["Syria", "Mali"]):
        others = [digest(at) for at in range(500)]
        settings = RollupSettings(group=[{"name": "Region", "label": "origin", "members": [*members, *others]}])
        Runner(feed.policy, reason).refresh(feed.store, feed.now, settings)
        assert cells(stored_sums(feed.store)) == cells(summed(panel(), plan(panel().series, settings)))
