"""How fast GDELT's files are read, and whether memory grows with the length of a backfill.

    python -m benchmarks.gdelt [FOLDER OF EXPORT ZIPS]

Without a folder, the files are simulated. The backfill runs the real source on simulated files, served on loopback.
"""

import io
import json
import random
import sys
import threading
import time
import tracemalloc
import zipfile
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from pathlib import Path
from typing import Any

from forenote.ingest.publishers import gdelt
from forenote.ingest.publishers.gdelt_day import Stream
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.registry import parse_source

NOW = datetime(2026, 1, 31, tzinfo=UTC)


def simulated(seed: int, events: int = 1400) -> bytes:
    chance = random.Random(seed)
    lines = []
    for _ in range(events):
        row = [f"{chance.randrange(10**6)}" if chance.random() < 0.6 else "" for _ in range(61)]
        row[26], row[31] = chance.choice(["010", "042", "051", "112", "141", "173", "190"]), "4"
        row[53] = chance.choice(["US", "SY", "UP", "IZ", "SU", "GM", "NI", "AF", "VE", "ML"])
        row[60] = f"https://news.example/a-simulated-report-of-usual-length/{chance.randrange(10**9)}"
        lines.append("\t".join(row))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export.CSV", "\n".join(lines))
    return buffer.getvalue()


def events_a_second(zips: list[bytes]) -> float:
    """From zipped bytes to the day's sums and links, for all countries. The best of three, in processor time."""
    rates = []
    for _ in range(3):
        stream, start = Stream(), time.process_time()
        for slot, data in enumerate(zips):
            stream.add(slot, gdelt.events(gdelt.unzip(data)), ())
        rates.append(stream.events / (time.process_time() - start))
    return max(rates)


def serve(zips: list[bytes]) -> ThreadingHTTPServer:
    files = cycle(zips)
    listing = f"1 {'0' * 32} http://gdelt.example/{NOW:%Y%m%d%H%M%S}.export.CSV.zip\n".encode()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            body = listing if "lastupdate" in self.path else next(files)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def backfill(port: int, days: int) -> tuple[float, float]:
    """Peak megabytes allocated, and kilobytes remembered between polls, at most."""
    settings = {"base_url": f"http://127.0.0.1:{port}/", "backfill": f"{days}d", "budget": "3s"}
    source = parse_source({"name": "news", "kind": "gdelt", **settings})
    memory: dict[str, Any] = {}
    done: set[int] = set()
    remembered = 0
    tracemalloc.start()
    while len(done) < days:
        for reading in source.poll(Poll(NOW, Path(), memory)):
            done.update(reading.observations.period.tolist())
        remembered = max(remembered, len(json.dumps(memory)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6, remembered / 1e3


def main() -> None:
    paths = sorted(Path(sys.argv[1]).glob("*.zip")) if len(sys.argv) > 1 else []
    zips = [path.read_bytes() for path in paths] or [simulated(seed) for seed in range(48)]
    print(f"{len(zips)} {'real' if paths else 'simulated'} files: {events_a_second(zips):,.0f} events a second")
    server = serve([simulated(seed, 100) for seed in range(48)])  # small, since tracing memory is slow
    backfill(server.server_address[1], 1)  # so that imports and caches count for neither
    peaks = []
    for days in (2, 16):
        peak, remembered = backfill(server.server_address[1], days)
        peaks.append(peak)
        print(f"backfill of {days * 192:,} files: peak {peak:.1f} MB allocated, {remembered:.0f} kB remembered")
    server.shutdown()
    print(f"eight times the backfill takes {peaks[1] / peaks[0]:.2f} times the memory")


if __name__ == "__main__":
    main()
