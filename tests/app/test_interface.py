"""`import forenote`, as an analyst uses it in a notebook."""

import doctest
import io
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import forenote
from forenote import api
from forenote.cli import main
from forenote.core.periods import Frequency
from forenote.evaluation import simulation
from tests.support.needs import ROOT


def panel(frequency=Frequency.MONTH, length=44):
    """Simulated: two offices and two origins with a rise, a fall, a slip and a flow that starts late."""
    random = np.random.default_rng(4)
    means = np.full((5, length), 300.0)
    means[0, -14:-6] *= 6
    means[1, -9:] *= 0.1
    means[2, -20] *= 100
    means[4] *= 20
    days = simulation.calendar(frequency, length).astype("datetime64[D]")
    cells = [("North", "A"), ("North", "B"), ("South", "A"), ("=South", "B"), ("South", "C")]
    index = pd.MultiIndex.from_tuples(cells, names=["office", "origin"])
    wide = pd.DataFrame(simulation.draw(random, means, 60), index, pd.Index(days, name="date"))
    table = wide.stack().rename("people").reset_index()
    return table[(table["origin"] != "C") | (table["date"] >= days[-5])]


def in_order(events):
    return events.sort_values(["period", "office", "origin"], kind="stable", ignore_index=True)


def test_importing_it_loads_nothing_heavy():
    code = "import sys, forenote; dir(forenote); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "pandas", "pydantic", "click", "sqlalchemy"}
    assert all(getattr(forenote, name).__doc__ for name in forenote.__all__)


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(api.__path__)])
def test_the_examples_in_the_docstrings_run(name):
    module = import_module(f"forenote.api.{name}")
    assert doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE).failed == 0


def test_the_manuals_worked_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
    example = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert (failed, tried > 10) == (0, True)


@pytest.mark.parametrize(("frequency", "length"), [(Frequency.MONTH, 44), (Frequency.WEEK, 80)])
def test_the_monitor_period_by_period_gives_the_events_of_replay(frequency, length):
    table = panel(frequency, length)
    replayed = forenote.replay(table, absent="missing")
    with forenote.Monitor(absent="missing", frequency=frequency.value) as monitor:
        events = pd.concat([monitor.update(rows) for _, rows in table.groupby("date")])
    assert {"opened", "closed"} <= set(events["kind"])
    assert events["reason"].str.contains("new flow").any()
    pd.testing.assert_frame_equal(in_order(events), in_order(replayed.alerts))
    assert len(replayed.rollup_alerts)
    pd.testing.assert_frame_equal(in_order(monitor.rollup_alerts), in_order(replayed.rollup_alerts))


def test_replay_and_read_give_what_the_commands_write(tmp_path):
    file = tmp_path / "counts.csv"
    panel().to_csv(file, index=False)
    options = ["--absent", "missing"]
    assert CliRunner().invoke(main, ["replay", str(file), *options, "--out", str(tmp_path / "out")]).exit_code == 0
    replayed = forenote.replay(panel(), absent="missing")
    written = {
        name: tmp_path / "out" / f"{name}.csv" for name in ("alerts", "points", "rollup_alerts", "rollup_points")
    }
    pairs = [(getattr(replayed, name), path) for name, path in written.items()]
    pairs.append(
        (
            forenote.read(file, absent="missing"),
            io.StringIO(CliRunner().invoke(main, ["read", str(file), *options]).stdout),
        )
    )
    for frame, path in pairs:
        saved = pd.read_csv(path).replace("'=South", "=South")
        pd.testing.assert_frame_equal(
            frame.astype(object).fillna(""), saved.astype(object).fillna(""), check_dtype=False
        )
    assert "All" not in set(replayed.alerts["office"]) | set(replayed.points["origin"])
    assert not len(forenote.replay(file, absent="missing", rollups=False).rollup_points)


def test_a_result_shows_its_report_in_a_notebook():
    shown = forenote.replay(panel(), absent="missing")._repr_html_()
    assert shown.startswith("<iframe sandbox")
    assert "Still open" in shown


def test_a_mistyped_option_is_refused_with_the_nearest_one():
    with pytest.raises(forenote.ForenoteError, match='did you mean "sensitivity"'):
        forenote.replay(panel(), sensitivty=7)


PLUGIN = """
import numpy as np
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.detectors.base import Detector, Evidence
from forenote.evaluation.simulation import calendar
from forenote.forecasting.forecaster import Forecaster, Joins
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Source


class Ferries(Source):
    def poll(self, poll):
        series = Series(self.name, "simulated passengers", Frequency.MONTH)
        yield Reading(Observations.of(series, calendar(Frequency.MONTH, 30), [100] * 29 + [900]))


class Change(Detector):
    name = "change"
    title = "change"

    threshold: float = 500

    def weigh(self, baseline, memory):
        change = baseline.point.observed - memory.lagged("before", baseline.point.observed, 1)
        return Evidence(change, -change, self.threshold)


def doubled(task):
    return np.stack([task.panel.logs[:, task.first :] + np.log(2) for _ in task.steps])


DOUBLED = Forecaster("twice the last figure", Joins.ALWAYS, doubled)
"""
PROJECT = """
[project]
name = "ferries"
version = "1"

[project.entry-points]
"forenote.sources" = { ferries = "ferries:Ferries" }
"forenote.detectors" = { change = "ferries:Change" }
"forenote.forecasters" = { doubled = "ferries:DOUBLED" }
"""
USE = """
import pandas as pd, forenote
from forenote.cli import main

table = pd.DataFrame({"month": pd.period_range("2020-01", periods=30, freq="M"), "people": [100] * 29 + [900]})
print(forenote.replay(table, detector="change").alerts["detectors"][0].split()[0])
print(len(forenote.replay(table, detector="change", change={"threshold": 900}).alerts))
print(forenote.forecast(table, horizon=1, model="doubled").forecasts["model"][0])
main(["run", "--once"], standalone_mode=False)
main(["explain", "ferries"])
"""


def test_another_package_adds_a_source_a_detector_and_a_forecaster(tmp_path):
    package, site = tmp_path / "package", tmp_path / "site"
    package.mkdir()
    (package / "ferries.py").write_text(PLUGIN)
    (package / "pyproject.toml").write_text(PROJECT)
    install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--target", site, package]
    subprocess.run([sys.executable, *install], check=True)
    (tmp_path / "forenote.toml").write_text('[[source]]\nname = "ferries"\nkind = "ferries"\n')
    environment = os.environ | {"PYTHONPATH": str(site)}
    said = subprocess.check_output([sys.executable, "-c", USE], cwd=tmp_path, env=environment, text=True)
    assert said.splitlines()[:3] == ["change", "0", "doubled"]
    assert "900 in June 2020" in said
    assert re.search(r"Change \(fires at 500\) +800", said)
