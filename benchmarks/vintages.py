"""Which of the publishers' real releases does the gate hold, played in order?

    python -m benchmarks.vintages FOLDER

FOLDER holds the publishers' files. Nobody decides on a hold, so each release is compared with the last that passed.
"""

import csv
import sys
import tarfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import groupby
from pathlib import Path

import pandas as pd

from forenote.core import periods
from forenote.core.records import Observations
from forenote.ingest.files import read_bytes
from forenote.ingest.gate import dates
from forenote.ingest.gate.comparison import EarlierTable, SourceProfile, TableChange
from forenote.ingest.gate.judgement import GateVerdict, judge
from forenote.ingest.gate.renaming import as_stored
from forenote.ingest.sources.readings import SourceTable, TextEnd
from forenote.ingest.tables.options import TableOptions

Vintages = Iterator[tuple[str, bytes]]
"""The day on which each file was saved, and its content."""


def _files(pattern: str) -> Callable[[Path], Vintages]:
    return lambda data: ((path.name.split(".")[0][-10:], path.read_bytes()) for path in sorted(data.glob(pattern)))


def _ukraine(data: Path) -> Vintages:
    table = pd.read_csv(data / "unhcr/ukraine_daily_crossings_all_vintages.csv.gz", dtype=str)
    for _, rows in table.groupby(["vintage_date", "commit"], sort=False):
        yield rows["vintage_date"].iloc[0], rows[["date", "individuals"]].to_csv(index=False).encode()


def _uk_pages(data: Path) -> Vintages:
    with (data / "uk/last7days_all_vintages.csv").open(encoding="utf-8") as file:
        for day, rows in groupby(csv.DictReader(file), lambda row: row["scraped_on"]):
            body = "".join(f"<tr><th>{row['date_text']}</th><td>{row['col2_migrants']}</td></tr>" for row in rows)
            yield day, f'<a href="/migrants-detected-crossing-the-english-channel"></a><table>{body}</table>'.encode()


def _unhcr(data: Path) -> Vintages:
    with tarfile.open(data / "unhcr/monthly_asylum_applications_all_vintages.tar.xz") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                yield member.name[:10], file.read()


SOURCES = {
    "Ukraine": _ukraine,
    "UK workbook": _files("uk/small_boats_time_series_*.ods"),
    "UK daily page": _uk_pages,
    "Eurostat": _files("eurostat/old_browser_export_*.csv"),
    "Frontex": _files("frontex/detections_long_*.csv.gz"),
    "UNHCR": _unhcr,
}


def play(vintages: Iterable[tuple[str, bytes]], absent: str | None = None) -> Iterator[tuple[str, GateVerdict]]:
    earlier, known, options = EarlierTable(Observations.concat([])), {}, TableOptions.model_validate({"absent": absent})
    for day, content in vintages:
        reading = read_bytes(content, day, options, "vintages", loaded_before=True)
        figures, _ = dates.begun(
            as_stored(reading.observations, list(known)), periods.from_date(date.fromisoformat(day))
        )
        table = SourceTable("", figures, len(reading.rejects), TextEnd.of(content))
        judgement = judge(
            TableChange(table, earlier, SourceProfile(list(known), {one.id: known[one] for one in known}))
        )
        if not judgement.findings:
            earlier = EarlierTable(figures, True, table.rejects, table.end)
            known |= dict(zip(figures.series, figures.period[figures.bounds[1:] - 1].tolist(), strict=True))
        yield day, judgement


def main() -> None:
    for name, vintages in SOURCES.items():
        judged = list(play(vintages(Path(sys.argv[1])), "zero" if name == "Frontex" else None))
        held = [(day, judgement) for day, judgement in judged if judgement.findings]
        print(f"{name}: {len(held)} of {len(judged)} held")
        for day, judgement in held:
            print(f"  {day}  {' '.join(one.text for one in judgement.findings)}")


if __name__ == "__main__":
    main()
