"""Every word of the offline reports, and of any branch of a template, can be translated. All figures are simulated."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from jinja2 import nodes

from forenote.cli import main
from forenote.forecasting.forecaster import forecasters
from forenote.reports import pages
from forenote.reports.language import translated
from tests.support.language import Bracketing, untranslated
from tests.support.page_language import english_in, text_of

ROOT = Path(__file__).parents[2]
TEMPLATES = [
    path
    for folder in ("app/web/templates", "reports/templates")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".html", ".svg")
]
PERCENT = "100% <i>sure</i> %(count)s %s"
DATA = f"{PERCENT} North South Syria Iraq Mali Total counts flows csv"


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Runs a command, and gives the words of its report that no catalogue could translate."""
    monkeypatch.chdir(tmp_path)
    save_counts()

    def run(*command, data=""):
        with translated(Bracketing()):
            result = CliRunner().invoke(main, [*command, "--out", "out"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        (report,) = Path("out").glob("*.html")
        html = report.read_text("utf-8")
        assert "⟦" in html and "<i>sure" not in html
        return english_in(html, f"{DATA} {data}")

    return run


def save_counts():
    """Four years by month. One series rises fivefold after three, and one falls."""
    keys = list(product(["North", PERCENT], ["Syria", "Iraq", "Mali"]))
    counts = np.random.default_rng(0).poisson(400, (len(keys), 48))
    counts[3, 36:] *= 5
    counts[1, 44:] //= 8
    index = pd.MultiIndex.from_tuples(keys, names=["office", "origin"])
    wide = pd.DataFrame(counts, index, pd.period_range("2020-01", periods=48, freq="M", name="month"))
    wide.melt(ignore_index=False, value_name="count").to_csv("counts.csv")


@pytest.mark.parametrize(
    "command",
    [
        "replay",
        "plan --stay 30d --beds 4000 --horizon 2 --model naive",
        "effect --match office=North --match origin=Iraq --from 2023-09 --periods 3",
    ],
)
def test_a_report_has_no_untranslated_word(written, command):
    name, *options = command.split()
    assert written(name, "counts.csv", *options) == set()


def test_the_forecast_report_has_none_but_the_names_of_models(written):
    names = " ".join(forecaster.title for forecaster in forecasters().values())
    assert (
        written("forecast", "counts.csv", "--horizon", "2", "--capacity", "500", "--model", "drift", data=names)
        == set()
    )


def test_the_reconciliation_has_none(written):
    random = np.random.default_rng(0)
    keys = product(["Syria", "Iraq", "Mali", PERCENT], ["Syria", "Iraq", "Mali", PERCENT], range(2015, 2020))
    rows = [(*key, *random.poisson(500, 2)) for key in keys if key[0] != key[1]]
    columns = ["sending", "receiving", "year", "reported_by_sender", "reported_by_receiver"]
    pd.DataFrame(rows, columns=columns).to_csv("flows.csv", index=False)
    assert written("reconcile", "flows.csv") == set()


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_template_has_no_bare_word_and_fills_each_place_of_its_texts(path):
    """This reaches the branches that no test renders."""
    source = re.sub(r"{% block style %}.*?{% endblock %}", "", path.read_text("utf-8"), flags=re.DOTALL)
    tree = pages.environment().parse(source)
    assert untranslated(text_of(" ".join(node.data for node in tree.find_all(nodes.TemplateData))), "Forenote") == set()
    for call in tree.find_all(nodes.Call):
        if getattr(call.node, "name", "") in ("_", "ngettext", "pgettext"):
            texts = " ".join(argument.value for argument in call.args if isinstance(argument, nodes.Const))
            places = {keyword.key for keyword in call.kwargs}
            assert set(re.findall(r"%\((\w+)\)s", texts)) == places, texts
            assert "%" not in re.sub(r"%%|%\(\w+\)s", "", texts), texts
