"""What do stocks, rates, quarters, outlooks, the watchlist, the settings' pages and pasted sheets cost?

    python -m benchmarks.features [SERIES ...]

The figures are simulated. By default there are 20 series of each kind, and then 2,000, which is ten times the usual.
Times are processor seconds. Those of commands include their start-up, and those of Python and the page do not.
"""

import io
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from flask.testing import FlaskClient

import forenote
from benchmarks.whole_service import ORIGINS
from forenote.core.garbage import collect_garbage_rarely
from forenote.core.metrics import Metrics
from forenote.settings.config import load
from forenote.web import application
from forenote.web.logins import hash_password

KINDS = {"stocks": ("occupancy", "D", 365), "rates": ("recognition rate", "M", 60), "quarters": ("decisions", "Q", 40)}
KINDS |= {"counts": ("applications", "M", 60)}
"""By source: its column, its periods and how many there are."""
PASSWORD = "simulated figures only"
Times = dict[str, float]


def table(column: str, period: str, length: int, series: int, to_come: int = 0) -> pd.DataFrame:
    """Up to the last period that is over, in which the first origin triples."""
    rng, origins = np.random.default_rng(0), ORIGINS[: min(series, 100)]
    means = np.exp(rng.normal(3.5, 1, (series, 1)) + rng.normal(0, 0.02, (series, length)).cumsum(axis=1))
    means[:: len(origins), -1] *= 3
    figures = rng.poisson(means)
    figures = (100 * figures / (figures + 50)).round(1) if "rate" in column else figures
    dates = pd.period_range(end=pd.Period(datetime.now(UTC).date(), period) - 1, periods=length).astype(str)
    row, at = np.indices((series, length - to_come)).reshape(2, -1)
    labels = {"origin": np.array(origins)[row % len(origins)], "centre": [f"C{own}" for own in row // len(origins)]}
    return pd.DataFrame({"period": dates[at], **labels, column: figures[row, at]})


def save(frame: pd.DataFrame, path: Path) -> None:
    frame.to_csv(path, index=False)
    os.utime(path, (time.time() - 600,) * 2)


@contextmanager
def timed(times: Times, name: str) -> Iterator[None]:
    began = sum(os.times()[:4])
    yield
    times[name] = sum(os.times()[:4]) - began
    print(f"{name}: {times[name]:.2f}", file=sys.stderr, flush=True)


def command(times: Times, name: str, folder: Path, *words: str) -> None:
    with timed(times, name):
        done = subprocess.run([sys.executable, "-m", "forenote", *words], cwd=folder, capture_output=True, check=False)
    assert not done.returncode, done.stderr.decode()


def of_each_kind(times: Times, folder: Path, series: int) -> None:
    for name, (column, period, length) in KINDS.items():
        (own := folder / name).mkdir()
        save(frame := table(column, period, length, series), own / "all.csv")
        for function, wanted in ((forenote.replay, "alerts"), (forenote.forecast, "forecasts")):
            with timed(times, f"{name}: `forenote.{function.__name__}`"):
                getattr(function(frame), wanted)
        for word in ("replay", "forecast"):
            command(times, f"{name}: `forenote {word}`", own, word, "all.csv", "--out", word)
        (own / "forenote.toml").write_text(f'[[source]]\nname = "{name}"\nkind = "file"\npath = "{name}.csv"\n')
        for step, to_come in (("first load", 1), ("one more period, with its outlook", 0)):
            save(table(column, period, length, series, to_come), own / f"{name}.csv")
            command(times, f"{name}: `run --once`, {step}", own, "run", "--once")


def watchlist(times: Times, folder: Path, series: int) -> None:
    deaths = table("deaths", "M", 120, min(series, 100)).drop(columns="centre")
    deaths.loc[deaths.period >= deaths.period.unique()[-3], "deaths"] *= 10
    save(deaths, folder / "deaths.csv")
    with timed(times, "`forenote.watchlist`"):
        assert len(forenote.watchlist(pd.read_csv(folder / "all.csv"), conflict=deaths).watchlist)
    command(times, "`forenote watchlist`", folder, "watchlist", "all.csv", "--conflict", "deaths.csv", "--out", "list")
    with (folder / "forenote.toml").open("a") as file:
        file.write('[[source]]\nname = "deaths"\nkind = "file"\npath = "deaths.csv"\nrole = "event"\n')
        file.write('[[watchlist.signal]]\nsource = "deaths"\nkind = "conflict"\n')
    command(times, "`run --once`, with a new signal", folder, "run", "--once")


def send(client: FlaskClient, path: str, form: str, **fields: Any) -> str:
    """Post with the hidden fields of the page `form`, as a browser would."""
    hidden = re.findall(r'type="hidden" name="([\w-]+)" value="([^"]*)"', form)
    reply = client.post(path, data={name: unescape(value) for name, value in hidden} | fields, follow_redirects=True)
    assert reply.status_code == 200, path
    return reply.text


def pages(times: Times, folder: Path, series: int) -> None:
    sheet = table("count", "D", 50, min(series, 1000))
    labels = "\n".join(f"labels.{name} = {sheet[name].unique().tolist()}" for name in ("origin", "centre"))
    with (folder / "forenote.toml").open("a") as file:
        file.write(f'[[source]]\nname = "posts"\nkind = "entry"\nfrequency = "day"\n{labels}\n')
        file.write(f'[[web.login]]\nname = "ada"\nrole = "admin"\npassword_hash = "{hash_password(PASSWORD)}"\n')
    config = load(folder)
    with config.open_store() as store:
        client = application.create(config, store, Metrics(), lambda: datetime.now(UTC)).test_client()
        send(client, "/login", client.get("/login").text, name="ada", password=PASSWORD)
        for path in ("/countries", f"/countries/{ORIGINS[0]}", "/settings", "/settings/sources/0", "/entry"):
            with timed(times, f"The page {path}"):
                reply = client.get(path)
            assert reply.status_code == 200, path
        with timed(times, "Pasting 50 days of up to 1,000 series"):
            asked = send(client, "/entry", reply.text, pasted=(text := sheet.to_csv(index=False, sep="\t")))
        with timed(times, "Storing them"):
            key = re.findall(r'name="confirmed" value="(\w+)"', asked)[0]
            assert "Stored" in send(client, "/entry", asked, pasted=text, confirmed=key)
        form = client.get("/settings/add").text
        with timed(times, "Uploading the counts, to their review"):
            send(client, "/settings/add/upload", form, file=(io.BytesIO((folder / "all.csv").read_bytes()), "a.csv"))
    command(times, "`forenote init --file`", folder, "init", "--file", "all.csv", "--config", "new.toml")


def main(sizes: list[int]) -> None:
    collect_garbage_rarely()
    forenote.forecast(table("people", "M", 30, 20))  # For the imports.
    found: list[Times] = []
    for series in sizes:
        found.append(times := {})
        with TemporaryDirectory() as scratch:
            of_each_kind(times, Path(scratch), series)
            watchlist(times, Path(scratch) / "counts", series)
            pages(times, Path(scratch) / "counts", series)
    print(f"| Series | {' | '.join(f'{series:,}' for series in sizes)} |\n{'|---' * (len(sizes) + 1)}|")
    for name in found[0]:
        print(f"| {name} | {' | '.join(f'{times[name]:.2f}' for times in found)} |")


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [20, 2000])
