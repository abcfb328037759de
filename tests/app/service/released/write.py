"""Writes the files beside it: a store of simulated figures as commit 5cd862f left it, and that commit's export.

It runs only with that commit installed, from the top of its checkout: `PYTHONPATH=. python THIS_FILE`.
The files are a record of what users have stored, so they are never written again with later code.
"""

import gzip
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.channels import Webhook
from tests.support.monitor import NO_DIGEST, Monitor, channel

HERE = Path(__file__).parent
LEVELS = {"Syria": 120, "Iraq": 12, "Mali": 60, "Sudan": 70, "Eritrea": 50}
SETTINGS = '[[route]]\nchannels = "press"\nmatch = {origin = "Syria"}\napprove = true\n[forecast]\nenabled = true\n'

with tempfile.TemporaryDirectory() as name, Webhook() as duty, Webhook() as press:
    folder = Path(name)
    monitor = Monitor(folder, channel("duty", duty.url) + channel("press", press.url) + NO_DIGEST + SETTINGS, LEVELS)
    monitor.run()
    for eritrea in (170, 160, 50, 52, 49, 51, 50, 48):
        monitor.week(Eritrea=eritrea)
    monitor.revise("Mali", 66, back=3)
    monitor.week(Sudan=230)
    monitor.command("exclude", "Sudan", "--period", "2024-04-29", "--reason", "A backlog", "--by", "Duty analyst")
    monitor.run(hours=1)
    monitor.week()
    monitor.week(Syria=300, Iraq=1000)
    monitor.revise("Syria", 310)
    monitor.command("ack", "Syria", "--by", "Duty analyst")
    monitor.command("silence", "origin=Mali", "--until", "60d", "--reason", "Moving office", "--by", "Duty analyst")
    monitor.run(hours=1)
    shutil.rmtree(HERE / "export", ignore_errors=True)
    print(monitor.command("export", "--out", HERE / "export"), monitor.command("status"), monitor.now)
    with closing(sqlite3.connect(folder / "forenote.db")) as store:
        store.execute("VACUUM INTO ?", [str(folder / "small.db")])
    (HERE / "forenote.db.gz").write_bytes(gzip.compress((folder / "small.db").read_bytes()))
    shutil.copy(folder / "applications.csv", HERE)
    settings = (folder / "forenote.toml").read_text("utf-8")
    (HERE / "forenote.toml").write_text(settings.replace(duty.url, "DUTY").replace(press.url, "PRESS"), "utf-8")
