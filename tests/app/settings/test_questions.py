"""Each ambiguity of a table is a question, and each of its answers lets the reading go on."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from forenote.cli import main, service
from forenote.reports.language import translated
from forenote.reports.phrases import said
from forenote.settings import new_sources, preset_words, questions
from forenote.settings.config import load
from tests.support.language import Bracketing, untranslated
from tests.support.needs import shared_folder
from tests.support.web import NOW

MONTHS = [f"{2021 + at // 12}-{at % 12 + 1:02}" for at in range(36)]
DRIFT = [9000 + 40 * at - at * at + 13 * (at % 3) for at in range(36)]


def lines(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (lines("month,people", MONTHS, DRIFT), [{"measure": "stock"}, {"measure": "flow"}, {"cumulative": True}]),
        (
            lines("month,people", MONTHS, [100 * (at % 12 + 1) + at for at in range(36)]),
            [{"cumulative": True}, {"cumulative": False}],
        ),
        ("month;people\n2024-01;1.234\n2024-02;1.567\n2024-03;12.5", [{"thousands": "."}, {"thousands": "none"}]),
        (
            "date,people\n01/02/2023,5\n02/03/2023,9\n04/03/2023,6",
            [{"date_order": order} for order in ("dmy", "mdy", "ymd")],
        ),
    ],
)
def test_the_readers_refusals_become_answers(tmp_path, text, answers):
    (tmp_path / "t.csv").write_text(text)
    block = {"name": "t", "kind": "file", "path": "t.csv"}
    asked = new_sources.trial(block, tmp_path, NOW)
    assert asked.answers == answers, asked.full
    assert "--" not in asked.about and all(map(questions.caption, answers))
    assert new_sources.trial(block | answers[0], tmp_path, NOW) != asked


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        ("office,people\nNorth,5\nSouth,7\nEast,9", [{"date": "office"}, {"date": "people"}]),
        (
            lines("year,n,people", [2023] * 8 + [2024] * 8, [*range(1, 9)] * 2, DRIFT[:16]),
            [{"date": "year,n", "frequency": "week"}, {"date": "year,n", "frequency": "month"}],
        ),
        ("date,people\n2024-03-04,5", [{"frequency": own} for own in ("day", "week", "month", "quarter", "year")]),
        ("date,surname\n2024-03-04,Abel\n2024-03-05,Baker\n2024-03-06,Cole", []),
    ],
)
def test_the_answers_do_not_depend_on_the_language(tmp_path, text, answers):
    (tmp_path / "t.csv").write_text(text)
    with translated(Bracketing()):
        asked = new_sources.trial({"name": "t", "kind": "file", "path": "t.csv"}, tmp_path, NOW)
        assert asked.answers == answers, asked.full
        assert untranslated(said(asked.full)) == set()


def test_every_source_of_the_presets_is_listed_with_a_description():
    listed = new_sources.public_sources()
    assert len(listed) == sum(text.count("\n[[source]]") for text in new_sources.presets().values())
    assert all(source.about for source in listed)
    assert {line for source in listed for line in source.about.splitlines()} == preset_words.LINES


def test_init_writes_no_settings_that_fail(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    italy = ["init", "--file", str(shared_folder() / "data/italy/sbarchi-per-giorno.csv")]
    assert "no such file" in CliRunner().invoke(main, ["init", "--file", "gone.csv"]).output
    assert '--published "Data_Report"' in CliRunner().invoke(main, italy).output
    assert not Path("forenote.toml").exists()
    monkeypatch.setattr(service, "_can_ask", lambda: True)
    assert "2. The period is in “Data”. “Data_Report” dates each" in CliRunner().invoke(main, italy, "2\n").output
    assert load().sources[0].published == ("Data_Report",)
    assert CliRunner().invoke(main, ["check"]).exit_code == 0
