"""The monthly report, read back from its files. All figures but Frontex's are simulated."""

import io
from datetime import UTC, date, datetime, timedelta
from zipfile import ZipFile

import docx
import numpy as np
import openpyxl
import pandas as pd
import pypdfium2
import pytest
from bs4 import BeautifulSoup
from scipy.linalg import null_space

import forenote
from forenote.core import countries
from forenote.reports import document_pdf
from forenote.reports.document import Document, Table, html
from forenote.reports.document_word import word
from forenote.reports.language import translated
from forenote.reports.monthly import pictures
from forenote.service.loop import Service
from forenote.settings.config import load
from tests.support import kinds
from tests.support.language import Bracketing, untranslated
from tests.support.monitor import NO_DIGEST, NO_FORECASTS, Monitor, save
from tests.support.needs import shared_folder
from tests.support.watching import Watching

NOW = datetime(2024, 3, 5, 9, tzinfo=UTC)
UNNAMED = ("OOS", "STL")
"""Codes in the Frontex file that are no country."""


def stored(folder, now=NOW, settings=NO_FORECASTS, **tables):
    """A monitor that has read these tables, each as a source of that name."""
    for name, table in tables.items():
        save(folder / f"{name}.csv", table.to_csv(index=False))
    sources = "".join(
        f'[[source]]\nname = "{name}"\nkind = "file"\npath = "{name}.csv"\nabsent = "missing"\n' for name in tables
    )
    (folder / "forenote.toml").write_text(f'timezone = "UTC"\n{sources}{NO_DIGEST}{settings}', "utf-8")
    config = load(folder)
    with config.open_store() as store, Service(config, store, lambda: now) as service:
        service.once()
    return folder


def html_rows(text):
    return [[cell.text for cell in row.select("th, td")] for row in BeautifulSoup(text, "html.parser").select("tr")]


def word_rows(file):
    return [[cell.text for cell in row.cells] for table in docx.Document(file).tables for row in table.rows]


def pdf_text(file):
    with pypdfium2.PdfDocument(file) as pages:
        return [page.get_textpage().get_text_range() for page in pages]


def sheet(file, name="Figures"):
    heads, *rows = openpyxl.load_workbook(file)[name].values
    return [dict(zip(heads, row, strict=True)) for row in rows]


@pytest.fixture
def read(monkeypatch):
    """Gives a report's text, its rows by their first cell, and its workbook. Pictures take most of the time."""
    monkeypatch.setattr(pictures, "_png", lambda figure: b"")

    def report(folder, month, **options):
        page, book = forenote.report(month, "html", config=folder, **options)
        text = page.read_text("utf-8")
        return BeautifulSoup(text, "html.parser").main.text, {row[0]: row[1:] for row in html_rows(text)}, book

    return report


@pytest.fixture(scope="module")
def frontex(tmp_path_factory):
    table = pd.read_csv(shared_folder() / "yardstick/frontex.csv.gz").query("'2013-09' <= period <= '2015-12'")
    return table, stored(tmp_path_factory.mktemp("frontex"), frontex=table)


def name_of(label):
    return {"OOO": "unspecified"}.get(label) or (countries.name(countries.resolve(label)) if label.isupper() else label)


def figures_of(rows):
    by_month = rows.groupby("period")["count"].sum()
    return *(by_month[month] for month in ("2015-09", "2015-08", "2014-09")), by_month["2015-01":"2015-09"].sum()


def frontex_rows(table):
    """Each row of the two tables, as the rows of the file that it sums."""
    for column, most in (("origin", 10), ("place", 20)):
        order = table[table.period == "2015-09"].groupby(column)["count"].sum().sort_values(ascending=False).index
        yield from ((name_of(label), table[table[column] == label]) for label in order[:most])
        if len(order) > most:
            yield f"{len(order) - most} others", table[table[column].isin(order[most:])]
        yield "Total", table


def test_frontex_in_september_2015_agrees_with_the_file_in_every_format(frontex):
    table, folder = frontex
    page, word_file, pdf, book = forenote.report("2015-09", ["html", "docx", "pdf"], config=folder, exact=True)

    def change(now, then):
        return f"{now / then - 1:+,.0%}".replace("-", "−") if then else "–"

    expected = []
    for name, own in frontex_rows(table):
        now, before, year, to_date = figures_of(own)
        share = "<0.1%" if 0 < now < 154 else f"{now / 308_405:.1%}".replace(".0%", "%")
        expected.append([name, f"{now:,}", change(now, before), change(now, year), f"{to_date:,}", share])
    rows, pages = html_rows(page.read_text("utf-8")), pdf_text(pdf)
    assert [row for row in rows if len(row) == 6 and row[-1] != "Share"] == expected
    assert [row[1:] for row in rows[1:6]] == [
        *(["308,405", ""], ["188,797", "+63%"], ["41,348", "+646%"], ["841,241", ""], ["201,580", "+317%"])
    ]
    assert table[table.period.between("2014-01", "2014-09")]["count"].sum() == 201_580
    own = table.query("period == '2015-09' and origin not in @UNNAMED")
    september = {f"{row.place} · {name_of(row.origin)}": row.count for row in own.itertuples()}
    changes = [row for row in rows if len(row) == 4 and row[0] != "Series"]
    assert len(changes) >= 10 and all(row[1] == f"{september[row[0].split(' (possible')[0]]:,}" for row in changes)
    assert word_rows(word_file) == rows
    printed = " ".join(" ".join(pages).split())
    assert [row for row in rows if " ".join(filter(None, row)) not in printed] == []
    assert "308,405 in September 2015" in pages[0] and "Outlook" in pages[0] and pages[1].startswith("Nationalities")
    assert "Pakistan went from 6,864 to 2,661" in printed
    assert {row["month"]: row["figure"] for row in sheet(book, "Months")} == dict(
        table[table.period <= "2015-09"].groupby("period")["count"].sum()
    )
    headings = [own.text for own in docx.Document(word_file).paragraphs if own.style.name == "Heading 1"]
    assert headings[:3] == ["Summary", "Nationalities", "Places and other breakdowns"]


def test_no_small_count_follows_from_the_report_and_its_workbook_even_for_one_who_knows_all_others(frontex, read):
    table, folder = frontex
    _, rows, book = read(folder, "2015-09")
    assert rows["Total"][0] == "308,405" and rows["Syria"][0] == "135,838"
    spans = {
        "month": ("2015-09", "2015-09"),
        "month before": ("2015-08", "2015-08"),
        "year before": ("2014-09", "2014-09"),
        "year to date": ("2015-01", "2015-09"),
        "year to date before": ("2014-01", "2014-09"),
    }
    labelled = (pair for column in ("origin", "place") for pair in table.groupby(column))
    groups = {name_of(label): own for label, own in labelled if label not in UNNAMED}
    groups |= {"Others" if name.endswith(" others") else name: own for name, own in frontex_rows(table)}
    shown = [(row["figure"], table[table.period == row["month"]]) for row in sheet(book, "Months")]
    for row in (row for row in sheet(book) if row["label"] in groups):
        own = groups[row["label"]]
        shown += [(row[head], own[own.period.between(*span)]) for head, span in spans.items()]
    small, equations = table.index[table["count"].between(1, 4)], []
    assert len(shown) > 350
    for cell, own in shown:
        truth = own["count"].sum()
        if isinstance(cell, str):
            low, high = (1, 4) if cell == "<5" else map(int, cell.split("–"))
            assert low <= truth <= high
        else:
            assert cell == truth and not 0 < truth < 5
            equations.append(small.isin(own.index))
    # A count is given away if every solution of the exact sums has the same value for it.
    assert np.abs(null_space(np.array(equations, float))).max(axis=1).min() > 1e-6


def test_each_kind_of_series_gets_its_own_kind_of_month(tmp_path, read):
    tables = kinds.tables()
    days = pd.bdate_range("2023-12-01", "2024-03-04")
    ages = pd.MultiIndex.from_product([days, ["0-13", "14-17", "18+"]], names=["date", "age"]).to_frame(index=False)
    ages["arrivals"] = [10, 20, 70] * len(days)
    folder = stored(tmp_path, weekdays=ages, **{name: tables[name] for name in ("stock", "rate", "quarter")})
    text, rows, book = read(folder, "2024-02")
    found = {(row["what"].split(" (")[0].casefold(), row["label"]): row for row in sheet(book)}
    assert rows["February 2024"][0] == "2,100" and rows["Minors"][:2] == ["630", "−9%"]
    stock = tables["stock"].query("date == '2024-02-29'").Occupancy.sum()
    assert [found["occupancy", "Total"][head] for head in ("month", "year to date")] == [stock, None]
    assert f"{stock:,} at the count for 29 February 2024" in text
    rate = tables["rate"][tables["rate"].date.str.startswith("2024-02")]
    [pooled] = [row for row in found.values() if row["measure"] == "rate"]
    assert pooled["month"] == pytest.approx(100 * rate.Granted.sum() / rate.Decisions.sum(), abs=0.05)
    assert pooled["year to date"] is None
    assert ["2023-Q4", "2,700"] in [row[:2] for row in rows.values()] and "cannot be split into months" in text
    text, rows, _ = read(folder, "2024-03")
    assert "The month is partial, with figures for 2 of 21 days, so no change is given." in text
    assert rows["March 2024"][0] == "200*" and rows["February 2024"] == ["2,100", "–"]
    assert "there is no count for its end" in text
    with translated(Bracketing()):
        text, _, _ = read(folder, "2024-02")
    data = "weekdays stock rate quarter Age Centre North South Arrivals Applications Occupancy Granted Decisions"
    assert untranslated(text, f"{data} Recognition Rate") == set()


def test_a_past_month_has_an_outlook_that_no_later_figure_shapes(tmp_path, read):
    months = pd.period_range(end="2024-02", periods=30, freq="M").astype(str)
    table = pd.DataFrame({"month": months, "arrivals": [290, 310] * 12 + [9000] * 6})
    rates = pd.DataFrame({"month": months, "Decisions": [149, 150] * 15, "Granted": 3, "Recognition rate": 2.0})
    stored(tmp_path, arrivals=table, decided=rates)
    settings = tmp_path / "forenote.toml"
    settings.write_text(settings.read_text("utf-8").replace(NO_FORECASTS, ""), "utf-8")
    text, _, book = read(tmp_path, "2023-08")
    assert "from the total's own figures up to August 2023" in text
    step = sheet(book, "Outlook")[0]
    assert step["period"] == "2023-09" and 200 < step["q10"] <= step["q50"] <= step["q90"] < 450
    assert f"Forecast for September 2023: about {step['q50']} " in text
    # 2% of 150 would tell what "<5" hides.
    assert [row["month"] for row in sheet(book)] == [310, 150, "<5", None] and "would give a small count" in text


def test_weeks_revisions_the_outlook_and_what_was_known_on_a_day(tmp_path, read):
    plan = '[[plan]]\nname = "Reception"\nsource = "applications"\nstay = "30d"\nbeds = 3500\n'
    monitor = Monitor(tmp_path, NO_DIGEST + plan, levels={"Syria": 120, "Iraq": 80}, history=60)
    monitor.run()
    weeks = np.sum(list(monitor.weeks.values()), axis=0)
    february, january = weeks[-5:].sum(), weeks[-9:-5].sum()
    text, rows, _ = read(tmp_path, "2024-02")
    assert "the 5 weeks from 29 January 2024 to 3 March 2024" in text and rows["February 2024"][0] == f"{february:,}"
    change = round(100 * (february / 5 / (january / 4) - 1))
    assert rows["January 2024"] == [f"{january:,}", f"{change:+}%".replace("-", "−") if change else "0%"]
    assert "Forecast for the week of 4 March 2024" in text and "beds were in use on 3 March 2024" in text
    assert "Forecast for the week of 4 March" not in read(tmp_path, "2024-01")[0]

    monitor.now += timedelta(days=1)
    monitor.weeks["Syria"][-7] += 30
    monitor.week(Syria=900)
    monitor.stop()
    text, rows, _ = read(tmp_path, "2024-02")
    assert rows["January 2024"] == [f"{january:,}", f"{january + 30:,}"] and "have changed since 5 March 2024" in text
    assert "No alert of a rise was open" in text and "beds were in use" not in text
    assert "1 unusual rise was open: Syria." in read(tmp_path, "2024-03")[0]
    text, rows, _ = read(tmp_path, "2024-02", as_of=date(2024, 3, 5))
    assert rows["January 2024"][0] == f"{january:,}" and "no earlier total has changed" in text
    assert "no figures for 2024-03 by 2024-03-05" in monitor.command(
        "report", "--month", "2024-03", "--as-of", "2024-03-05", fails=True
    )

    template = docx.Document()
    template.sections[0].header.paragraphs[0].text = "Analysis Unit"
    template.styles["Heading 2"].delete()
    template.save(tmp_path / "own.docx")
    with ZipFile(tmp_path / "own.docx") as given, ZipFile(tmp_path / "own.dotx", "w") as made:
        for name in given.namelist():
            made.writestr(name, given.read(name).replace(b"ml.document.main", b"ml.template.main"))
    file = docx.Document(io.BytesIO(word(Document("Report", []), tmp_path / "own.dotx")))
    assert file.sections[0].header.paragraphs[0].text == "Analysis Unit" and "Heading 2" in file.styles
    options = ["--format", "html", "--out", tmp_path / "out", "--comment", "rates=a <b> 100% = b"]
    monitor.command("report", "--month", "2024-02", *options)
    assert "Comment: a &lt;b&gt; 100% = b" in (tmp_path / "out/report-2024-02.html").read_text("utf-8")
    for words, said in (
        (["--month", "2024-13"], "is no month"),
        (["--format", "pdf"], "Add --month"),
        (["--month", "2024-02", "--days", "3"], "--days is for the digest"),
        (["--month", "2024-02", "--comment", "sumary=x"], "The parts are: summary"),
        (["--month", "2024-02", "--source", "x"], "Those that do are: applications"),
        (["--month", "2024-02", "--template", tmp_path / "applications.csv"], "is no Word file"),
    ):
        assert said in monitor.command("report", *words, fails=True)


def test_a_country_is_on_watch_in_the_months_that_it_was(tmp_path, read):
    monitor = Watching(tmp_path, NO_FORECASTS + NO_DIGEST, history=60)
    monitor.deaths["Mali"][-1] = 500
    monitor.write()
    monitor.once()
    assert "Mali has been on watch since February 2024 (conflict)." in read(tmp_path, "2024-02")[0]
    assert "Countries on watch" not in read(tmp_path, "2024-01")[0]
    then, kept = monitor.now, "has been on watch since"
    text, _, book = read(tmp_path, "2024-02", as_of=then)
    assert kept in text and "No shift was found" in text and "failing or overdue on that day is not kept" in text
    watched = sheet(book, "Countries on watch")
    assert [(row["country"], row["signal"], row["figure"]) for row in watched] == [("Mali", "conflict", 180)]
    assert " 180 " in text
    monitor.deaths["Mali"][-1] = 600
    monitor.write()
    monitor.run(days=1)
    text = read(tmp_path, "2024-02", as_of=then)[0]
    assert kept not in text and "Countries on watch are left out" in text


def test_labels_stay_text_in_any_script_and_a_pdf_says_which_it_cannot_print(tmp_path, monkeypatch):
    monkeypatch.setattr(document_pdf.font_manager, "findSystemFonts", list)
    labels = ["Λέσβος", "Харків", "<b>**x**</b> {nb} &amp;", "حلب", "北京"]
    rows = [["Place", "Count"], *([label, "10"] for label in labels)]
    document = Document("Report", [Table(rows[0], rows[1:])])
    (tmp_path / "a.docx").write_bytes(word(document))
    assert html_rows(html(document)) == word_rows(tmp_path / "a.docx") == rows
    [text] = pdf_text(document_pdf.pdf(document))
    assert all(f"{label} 10" in text for label in labels[:3]) and set("حلب") <= set(text)
    assert "[?] 10" in text and "No font on the computer" in text
