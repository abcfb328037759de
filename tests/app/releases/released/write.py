"""Writes the files beside it: a store of simulated figures with holds and undos as commit 782a5e9 left it, its
sources' files, and that commit's export.

It runs only with that commit installed, from the top of its checkout: `PYTHONPATH=. python THIS_FILE`.
The files are a record of what users have stored, so they are never written again with later code.
"""

import os
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from forenote.store import holds, record
from tests.support.monitor import NO_DIGEST, Monitor, usual

HERE = Path(__file__).parent
SOURCES = {"merged": "merged.csv", "undone": "undone.csv", "renamed": "renamed.csv", "held": "held.csv", "folder": "in"}
LEVELS = {"North": 400, "East": 150, "West": 160}

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    sources = "".join(f'[[source]]\nname = "{key}"\nkind = "file"\npath = "{path}"\n' for key, path in SOURCES.items())
    monitor = Monitor(folder, NO_DIGEST, history=40, source=sources)
    (folder / "applications.csv").unlink()
    (folder / "in").mkdir()

    def write(file, weeks, change=lambda counts, week: counts, since=0, run=True):
        rows = (
            f"{monitor.first + timedelta(weeks=week)},{office},{count}\n"
            for week in range(since, weeks)
            for office, count in change({key: usual(level, week) for key, level in LEVELS.items()}, week).items()
        )
        (folder / file).write_text("week,office,people\n" + "".join(rows), "utf-8")
        os.utime(folder / file, (monitor.now.timestamp(),) * 2)
        if run:
            monitor.run(minutes=5)

    def decide(source, option):
        found = (
            monitor.read(record.stored_releases, source, 1)
            if option == "--undo"
            else monitor.read(holds.standing, source)
        )
        print(monitor.command("releases", found[0].id, option, "--by", "Duty analyst"))
        monitor.run(minutes=5)

    def thousandfold(counts, week):
        return {office: 1000 * count for office, count in counts.items()}

    for file in (*list(SOURCES.values())[:4], "in/1.csv"):
        write(file, 40, run=file == "in/1.csv")
    monitor.now += timedelta(weeks=2)
    write("merged.csv", 41, lambda counts, week: {"North": counts["North"], "East": counts["East"] + counts["West"]})
    write("undone.csv", 41)
    write("undone.csv", 42, lambda counts, week: counts | {"North": 2000} if week == 41 else counts)
    decide("undone", "--undo")
    write("renamed.csv", 41, lambda counts, week: {key.replace("West", "Coast"): n for key, n in counts.items()})
    decide("renamed", "--renamed")
    write("held.csv", 41, thousandfold)
    decide("held", "--discard")
    write("held.csv", 42, lambda counts, week: {"North": counts["North"], "East": counts["East"]})
    write("in/2.csv", 41, thousandfold, since=30)
    write("in/3.csv", 42, lambda counts, week: counts | {"East": counts["East"] + 3}, since=38)
    print(monitor.command("export", "--out", folder / "export"), monitor.command("releases"), monitor.now)
    with closing(sqlite3.connect(folder / "forenote.db")) as store:
        store.execute("VACUUM INTO ?", [str(folder / "small.db")])
    (folder / "small.db").replace(folder / "forenote.db")
    with tarfile.open(HERE / "monitor.tar.xz", "w:xz") as archive:
        for path in sorted(folder.iterdir()):
            if path.suffix in ("", ".csv", ".toml", ".db"):
                archive.add(path, path.name)
