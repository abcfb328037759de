"""A source's size and measure, as the running service follows them."""

from forenote.store import episodes, series
from tests.support.monitor import SOURCE, Monitor


def alerts(monitor):
    found = monitor.read(episodes.find_events)
    return [(told.event.series.title, told.event.kind, told.event.level, told.event.detectors[:1]) for told in found]


def test_a_rise_is_weighed_against_its_source_from_the_first_load_on(tmp_path):
    monitor = Monitor(tmp_path, "", levels={"Syria": 20_000, "Iraq": 80, "Mali": 200})
    monitor.week(Iraq=900)
    monitor.week(Iraq=900, Mali=9_000)
    opened = {title: level for title, kind, level, _ in alerts(monitor) if kind == "opened"}
    assert (opened["Iraq"], opened["Mali"]) == ("warning", "severe")


def test_a_source_that_is_declared_a_stock_is_judged_as_one_at_once(tmp_path):
    monitor = Monitor(tmp_path, "", levels={"North": 3000, "South": 2000})
    monitor.week(North=4000)
    monitor.source = SOURCE + 'measure = "stock"\n'
    monitor.configure("")
    monitor.run()
    assert ("North", "opened", "warning", ("level",)) in alerts(monitor)
    assert {told.event.series.measure for told in monitor.read(episodes.find_events)} == {"stock"}
    assert {row.measure for row in monitor.read(series.find)} == {"stock"}


def test_explain_says_what_cannot_be_judged_yet_and_what_would_tell_a_young_series(tmp_path):
    monitor = Monitor(tmp_path, "", levels={"Syria": 120}, history=2)
    monitor.run()
    said = monitor.command("explain", "Syria")
    assert "It cannot be judged yet. A series needs 2 weeks of earlier figures." in said
    assert "would have been told" not in said
    monitor.week(Syria=200)
    said = monitor.command("explain", "Syria")
    assert "or more in the week of 4 March 2024 would have been told as a rise." in said
