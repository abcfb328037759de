"""Faults and findings are stored in English, and each reader has them translated. All figures are simulated."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from forenote.alerts.source_lines import shown_faults
from forenote.core import country_labels, periods, phrases
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.reports import captions
from forenote.reports.language import speaking, translated
from forenote.reports.masking import Mask, struck_out
from forenote.reports.phrases import said
from forenote.reports.titles import column_name, in_language, name_of
from forenote.store import faults, freshness
from forenote.store.faults import Fault, Trouble
from tests.support.daemon import Daemon, Table, file_source
from tests.support.language import Bracketing, untranslated

OFFICES = {"North": 400, "South": 250, "East": 150, "West": 160}


@pytest.fixture
def table():
    return Table(OFFICES)


@pytest.fixture
def daemon(tmp_path, table):
    with Daemon(tmp_path, file_source(), table.tuesday) as running:
        running.publish(table)
        yield running


def bracketed(texts):
    """Holds each to have no untranslated word, and to say what its English does."""
    with translated(Bracketing()):
        worded = [said(text) for text in texts]
    assert untranslated(" ".join(worded), " ".join(OFFICES)) == set()
    assert [re.sub("[⟦⟧]", "", text) for text in worded] == texts
    return " ".join(worded)


def test_only_a_column_of_countries_has_its_labels_translated():
    series = Series("posts", "arrivals", Frequency.DAY, (("office", "Georgia"), ("nationality", "Georgia")))
    with speaking("de"):
        assert name_of(series) == said(country_labels.titled(series)) == "Georgia · Georgien"
        assert [column_name(column) for column in ("geo", "office")] == ["Meldeland", "office"]
        assert captions.flags(["provisional, flag q", "own words"]) == "vorläufig, Kennzeichen q, own words"


def test_a_held_release_and_the_rise_in_it(daemon, table):
    table.add_week(North=2000)
    daemon.publish(table, only=lambda key: key != ("West",))
    found = daemon.read(faults.current)
    assert {fault.kind for fault in found} == {Trouble.HELD, Trouble.RISE}
    assert "are gone or empty" in bracketed([fault.text for fault in found])
    site = daemon.visit()
    with translated(Bracketing()):
        assert all(fault.text.endswith(".⟧") for fault in shown_faults(found, Mask(5)))
        for path in ("/", "/sources", "/releases", f"/releases/{daemon.held[0].id}"):
            assert "⟦all of" in site.text(path)
        assert "⟦" not in json.dumps(site.client.get("/api/v1/releases").json, ensure_ascii=False)


def test_a_total_that_lacks_parts_and_a_source_that_is_overdue(daemon, table):
    table.add_week(North=None, East=None)
    daemon.publish(table)
    (status,) = daemon.read(freshness.listing, daemon.now)
    assert "⟦North (usually about" in bracketed([status.detail])
    daemon.run(days=30)
    assert "⟦Nothing new since" in bracketed([fault.text for fault in daemon.read(faults.current)])


def test_a_fault_without_facts_keeps_its_text(daemon):
    old = Fault(Trouble.OVERDUE, "counts", "counts", "Nothing new, 100% sure.", datetime(2023, 1, 1, tzinfo=UTC))
    new = replace(old, subject="other", text=phrases.gettext("no figure after %(period)s", period="100%"))
    with daemon.store.write() as connection:
        faults.save(connection, [old, new])
    with translated(Bracketing()):
        assert {said(fault.text) for fault in daemon.read(faults.current)} == {old.text, "⟦no figure after 100%⟧"}


def test_figures_that_are_struck_out_stay_so_in_any_language():
    cell = phrases.join(", ", (phrases.title("Total"), phrases.period(Frequency.DAY, periods.parse("2024-03-04"))))
    text = phrases.gettext("%(cell)s, from %(old)s to %(new)s", cell=cell, old=phrases.number(1203), new="1,207")
    assert struck_out(text) == "Total, 4 March 2024, from # to #"
    bracketed([struck_out(text)])


def test_only_forenotes_own_words_in_a_title_are_translated():
    with translated(Bracketing()):
        assert in_language("North · Minors · under 14 · total") == "North · ⟦Minors⟧ · ⟦under 14⟧ · ⟦total⟧"
