"""No masked count follows from the other figures of a document. An integer program plays the reader.

The reader knows every count that is not small, and which are. All figures are simulated.
"""

import csv
import io
import itertools
import json
import random
import re
from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import openpyxl
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.core.rollups import RollupSettings
from forenote.detectors.rules import same_rules
from forenote.reports.masking import Mask, struck_out
from forenote.reports.reasons import reason
from forenote.reports.sum_masking import SumMask
from forenote.store import series
from forenote.store.database import Store
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner
from tests.support.monitor import NO_FORECASTS, START, Monitor, channel, save, usual

ANY = ("All", "Total")
FIRST_DAY = periods.parse("2024-01-01")


class Reader:
    """Is told sums of cells, and finds the small counts that can then have only one value."""

    def __init__(self):
        self.told, self.unknowns = [], {}

    def learn(self, cells, shown):
        """`cells` has the true count of each cell in the sum, and `shown` is as a document writes the sum."""
        text = str(shown).replace(",", "")
        low, high = (1, 4) if text == "<5" else (float(text.split("–")[0]), float(text.split("–")[-1]))
        assert low <= sum(cells.values()) <= high, f"{shown} is wrong for {cells}"
        small = [self.unknowns.setdefault(cell, len(self.unknowns)) for cell in cells.items() if 0 < cell[1] < 5]
        rest = sum(count for count in cells.values() if count >= 5)
        if small:
            self.told.append((small, low - rest, high - rest))

    def found_out(self):
        """A masked sum of several counts must not follow either."""
        rows = np.zeros((len(self.told), len(self.unknowns)))
        for row, (small, _, _) in zip(rows, self.told, strict=True):
            row[small] = 1
        told = LinearConstraint(rows, *zip(*((low, high) for _, low, high in self.told), strict=True))
        cells, found = list(self.unknowns), []
        truth = np.array([count for _, count in cells])
        for wanted in np.unique([*np.eye(len(cells)), *(row for row in rows if row @ truth < 5)], axis=0):
            ends = (milp(sign * wanted, constraints=told, integrality=1, bounds=Bounds(1, 4)) for sign in (1, -1))
            if all(round(abs(end.fun)) == wanted @ truth for end in ends):
                found.append([cells[at] for at in np.flatnonzero(wanted)])
        return found


def within(table, labels, days):
    """The cells of `{(labels, day): count}` that a series with these labels sums over these days."""
    return {
        (own, day): count
        for (own, day), count in table.items()
        if day in days and all(wide in (*ANY, label) for wide, label in zip(labels, own, strict=True))
    }


def publish(store, table, totals, at):
    """With `totals`, the publisher gives every margin itself."""
    keys, days = {own for own, _ in table}, sorted({day for _, day in table})
    keys |= (
        {wide for own in keys for wide in itertools.product(*((label, "Total") for label in own))} if totals else keys
    )
    figures = Observations.concat(
        Observations.of(
            Series(
                "test", "applications", Frequency.DAY, (("office", key[0]), ("origin", key[1])), total="Total" in key
            ),
            days,
            [sum(within(table, key, [day]).values()) for day in days],
        )
        for key in sorted(keys)
    )
    InProcess(store, Runner(same_rules(), reason), lambda: at).publish("test", at, figures)


@pytest.mark.parametrize("totals", [False, True], ids=["derived", "published"])
@pytest.mark.parametrize("seed", range(6))
def test_no_choice_of_sums_windows_and_versions_gives_a_count_away(tmp_path, request, seed, totals):
    location = tmp_path / "forenote.db" if seed else request.getfixturevalue("postgres_url")
    chance, days = random.Random(seed), range(FIRST_DAY, FIRST_DAY + 3)
    cells = list(itertools.product(itertools.product(("North", "South"), ("Syria", "Iraq", "Mali")), days))
    versions, table = {}, {}
    with Store(location) as store:
        Runner(same_rules(), reason).refresh(store, START, RollupSettings())
        for at, changed in ((START, cells), (START + timedelta(1), chance.sample(cells, 4))):
            versions[at] = table = table | {cell: chance.choice([0, 1, 1, 2, 3, 4, 4, 9, 60]) for cell in changed}
            publish(store, table, totals, at)
        with store.read() as connection:
            asked = list(itertools.product(series.find(connection), days, (1, 2, 3), versions))
            chance.shuffle(asked)
            readers = Reader(), Reader()
            for reader, mask in zip(readers, (SumMask.begin(connection, 5), Mask(5)), strict=True):
                for counted, day, window, at in asked:
                    labels = [label for _, label in counted.labels]
                    held = within(versions[at], labels, range(day - window + 1, day + 1))
                    reader.learn(held, mask.show(mask.count(counted, day, window, sum(held.values()), at)))
    assert readers[0].found_out() == []
    assert any(low == high for _, low, high in readers[0].told), "some sums with small counts stay exact"
    assert readers[1].found_out(), "masking cell by cell is not enough, and the reader shows it"


OFFICES = {
    "North": {"Syria": 110_000, "Iraq": 47_000, "Mali": 2},
    "South": {"Syria": 230_000, "Iraq": 3, "Mali": 74_000},
}
"""So large that a sum is unlikely to equal another figure by chance."""


class Offices(Monitor):
    """Two label columns, so that there are sums by each and a sum of all."""

    def __init__(self, folder, settings, total):
        self.published_total = total
        levels = {(office, origin): level for office, own in OFFICES.items() for origin, level in own.items()}
        super().__init__(folder, settings, levels, history=60)

    def table(self):
        return {
            (labels, self.first + timedelta(weeks=week)): count
            for labels, counts in self.weeks.items()
            for week, count in enumerate(counts)
        }

    def write(self):
        table = self.table()
        days = {day for _, day in table} if self.published_total else ()
        table |= {(("Total", "Total"), day): sum(within(table, ANY, [day]).values()) for day in days}
        rows = "".join(f"{day},{office},{origin},{count}\n" for ((office, origin), day), count in table.items())
        save(self.folder / "applications.csv", "week,office,origin,applications\n" + rows)

    def add(self, figures):
        for labels, counts in self.weeks.items():
            counts.append(figures.get(labels, usual(self.levels[labels], len(counts))))
        self.write()
        return self.run(weeks=1)


def texts_of_mail(message):
    for part in message.walk():
        if part.get_content_maintype() == "text":
            yield re.sub(r'style="[^"]*"', "", part.get_content())
        elif part.get_content_maintype() == "application":
            book = openpyxl.load_workbook(io.BytesIO(part.get_content()))
            yield " ".join(str(cell) for sheet in book for row in sheet.values for cell in row)


def reader_of(text, tables):
    """It is told every sum, of up to four weeks and in any version, whose true figure stands anywhere in the text."""
    numbers = {
        number.replace(",", "") for number in re.findall(r"(?<![\w.,–-])\d+(?:,\d{3})*(?![\w–-]|[.,]\d*[1-9])", text)
    }
    reader = Reader()
    for table in tables:
        days = sorted({day for _, day in table})
        spans = [days[at : at + window] for at in range(len(days) - 6, len(days)) for window in range(1, 5)]
        spans += [[day] for day in days[-58:-50]]
        for labels, span in itertools.product(itertools.product([*OFFICES, "All"], [*OFFICES["North"], "All"]), spans):
            held = within(table, labels, span)
            total = sum(held.values())
            # A large cell that happens to equal a sum says nothing about that sum.
            if "All" in labels and str(total) in numbers and total not in table.values():
                reader.learn(held, total)
            reader.learn(*next((({cell: count}, "<5") for cell, count in held.items() if 0 < count < 5), ({}, 0)))
    return reader


@pytest.mark.parametrize("total", [False, True], ids=["derived", "published"])
def test_no_message_digest_report_or_export_gives_a_count_away(tmp_path, hook, mail, total):
    # The reader takes any number that equals a sum for that sum, and a forecast may do so by chance.
    monitor = Offices(tmp_path, channel("duty", hook.url) + channel("mail", mail.url) + NO_FORECASTS, total)
    assert monitor.run() == []
    rise = {("North", "Syria"): 610_000, ("North", "Iraq"): 330_000, ("North", "Mali"): 3, ("South", "Iraq"): 4}
    assert monitor.add(rise) == []
    tables = [monitor.table()]
    monitor.weeks["North", "Mali"][-1], monitor.weeks["South", "Iraq"][-1] = 1, 11
    monitor.weeks["North", "Syria"][-1] = 110_131
    monitor.write()
    assert monitor.run(hours=1) == []
    tables.append(monitor.table())
    assert monitor.add(rise | {("North", "Syria"): 905_000, ("North", "Mali"): 4}) == []
    tables.append(monitor.table())
    monitor.command("report", "--out", tmp_path / "report")
    monitor.command("export", "--out", tmp_path / "audit")
    monitor.command("export", "--exact", "--out", tmp_path / "exact")

    def folder(name):
        return " ".join(path.read_text("utf-8").replace(",", " ") for path in (tmp_path / name).glob("*.csv"))

    posts = hook.take()
    assert {"alert", "digest"} <= {post["forenote"]["kind"] for post in posts}
    documents = [json.dumps(post, ensure_ascii=False) for post in posts]
    documents += [" ".join([message["Subject"], *texts_of_mail(message)]) for _, message in mail.mails]
    page, book = sorted((tmp_path / "report").iterdir())
    cells = (str(cell) for sheet in openpyxl.load_workbook(book) for row in sheet.values for cell in row)
    documents += [" ".join([re.sub(r'src="[^"]*"', "", page.read_text("utf-8")), *cells]), folder("audit")]
    for document in documents:
        assert reader_of(document, tables).found_out() == []
    assert reader_of(folder("exact"), tables).found_out()
    # Two small counts that come to seven hide each other, so the total is exact in the alert and in the digest.
    everyone = sum(within(tables[0], ANY, [date(2024, 3, 4)]).values())
    assert {post["forenote"]["kind"] for post in posts if f"{everyone:,} in all" in post["message"]} >= {
        "alert",
        "digest",
    }


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_one_small_part_makes_the_total_a_range_in_every_form(start, hook, tmp_path):
    monitor = start(levels={"Syria": 120, "Mali": 2})
    monitor.week(Syria=310, Mali=3)
    (alert,) = hook.take()
    assert "311–314 in all" in alert["message"] and not re.search(r"\b313\b", str(alert))
    monitor.command("export", "--out", tmp_path / "audit")
    latest = {
        row["series"]: row["value"] for row in rows(tmp_path / "audit/figures.csv") if row["period"] == "2024-03-04"
    }
    assert latest == {"Syria": "310", "Mali": "<5", "Total": "311–314"}
    assert [row["observed"] for row in rows(tmp_path / "audit/events.csv") if row["series"] == "Total"] == ["311–314"]
    assert "# in the week of 4 March 2024" in rows(tmp_path / "audit/messages.csv")[-1]["text"]


def test_the_export_does_not_show_that_a_total_stayed_as_its_small_part_was_moved(start, tmp_path):
    monitor = start(levels={"Syria": 120, "Mali": 2})
    monitor.week(Syria=120, Mali=3)
    monitor.weeks["Mali"][-1] = 0
    monitor.revise("Syria", 123)
    monitor.command("export", "--out", tmp_path / "audit")
    versions = defaultdict(list)
    for row in rows(tmp_path / "audit/figures.csv"):
        versions[row["series"], row["period"]].append((row["value"], row["current"]))
    assert versions["Total", "2024-03-04"] == [("121–124", "no"), ("123", "yes")]


@pytest.mark.usefixtures("digests_apart")
def test_a_total_that_lags_behind_its_small_part_gets_no_row_that_is_out_by_it(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url), levels={"Syria": 120, "Mali": 2, "Total": 122})
    monitor.weeks["Total"] = [*map(sum, zip(monitor.weeks["Syria"], monitor.weeks["Mali"], strict=True))]
    monitor.week(Syria=120, Mali=0, Total=120)
    monitor.revise("Mali", 3)
    monitor.revise("Total", 123)
    monitor.command("export", "--out", tmp_path / "audit")
    found = [
        row for row in rows(tmp_path / "audit/figures.csv") if (row["series"], row["period"]) == ("Total", "2024-03-04")
    ]
    assert [row["value"] for row in found] == ["120", "121–124"]


@pytest.mark.usefixtures("digests_apart")
def test_charts_and_shares_are_the_same_whatever_the_small_count(tmp_path, mail):
    sent = []
    for count in (1, 4):
        (tmp_path / str(count)).mkdir()
        levels = {"Syria": 10, "Iraq": 10, "Mali": 0}
        monitor = Monitor(tmp_path / str(count), channel("mail", mail.url), levels=levels)
        monitor.run()
        monitor.week(Syria=70, Iraq=55, Mali=count)
        message = mail.mails.pop()[1]
        sent.append([message["Subject"], *(part.get_content() for part in message.walk() if not part.is_multipart())])
    assert "Largest parts" in sent[0][1]
    assert sent[0] == sent[1]


@pytest.mark.usefixtures("digests_apart")
def test_a_held_release_quotes_no_total_beside_a_small_count(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url), levels={"Syria": 120, "Mali": 2})
    monitor.total = True
    monitor.write()
    monitor.run()
    monitor.weeks["Syria"] = [100 * count for count in monitor.weeks["Syria"]]
    monitor.write()
    assert monitor.run(hours=1)
    (notice,) = hook.take()
    assert "from # to #" in notice["message"]


def test_striking_out_leaves_dates_ids_and_links():
    text = "1,313 (<5) in the 7 days to 4 March 2024, 2.6 times, +45%: 4b85e9272c504f3d http://127.0.0.1:8470/ 2024-03"
    assert struck_out(text) == text.replace("1,313", "#").replace("2.6", "#").replace("+45", "+#")


@pytest.mark.usefixtures("digests_apart")
def test_a_week_of_days_gives_no_day_away(tmp_path, hook):
    """The latest day is in the workbook, the others are in the chart, and the week's figure is in the text."""
    days = [date(2024, 3, 4) - timedelta(back) for back in range(400, -1, -1)]
    counts = [*(usual(40, day) for day in range(394)), 210, 190, 230, 220, 205, 215, 3]
    monitor = Monitor(tmp_path, channel("duty", hook.url))
    save(tmp_path / "applications.csv", "date,applications\n" + "".join(map("{},{}\n".format, days, counts)))
    monitor.run()
    monitor.command("report", "--out", tmp_path / "report")
    (page,) = (tmp_path / "report").glob("*.html")
    assert "1,271–1,274 in the 7 days to 4 March 2024" in page.read_text("utf-8")
    assert "1,273" not in page.read_text("utf-8") + str(hook.take())
