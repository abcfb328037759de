"""What one process tells Prometheus about its own work, and whether that work has stalled.

Whatever the store knows (sources, figures, episodes, the outbox) is read from it at each scrape instead, by
`forenote.web.collector`, so that it survives restarts and is the same whichever process did the work.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from forenote.core.errors import SettingsError

LOOPBACK = "127.0.0.1"
CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120)


class Watchdog:
    """Each task promises when it will next be heard from. One that breaks its promise has stalled."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._deadlines: dict[str, float] = {}

    def beat(self, task: str, within: timedelta) -> None:
        """The task is alive, and will beat again or rest within this time."""
        self._deadlines[task] = self._clock() + within.total_seconds()

    def rest(self, task: str) -> None:
        """Nothing is expected of the task until its next beat."""
        self._deadlines[task] = float("inf")

    @contextmanager
    def working(self, task: str, within: timedelta) -> Iterator[None]:
        """The block must end within this time."""
        self.beat(task, within)
        try:
            yield
        finally:
            self.rest(task)

    def tasks(self) -> dict[str, bool]:
        """Whether each task has stalled."""
        now = self._clock()
        return {task: now > deadline for task, deadline in sorted(self._deadlines.copy().items())}

    def stalled(self) -> list[str]:
        return [task for task, stalled in self.tasks().items() if stalled]


class Metrics:
    """One for each process. Any thread may call its methods."""

    def __init__(self, watchdog: Watchdog | None = None) -> None:
        self.watchdog = watchdog or Watchdog()
        self.registry = registry = CollectorRegistry()
        self._lag: Mapping[tuple[str, int], int] = {}
        self._figures = Counter(
            "forenote_processed_observations", "Figures that this process handled, repeats included.", registry=registry
        )
        self._seconds = Histogram(
            "forenote_frame_duration_seconds", "Time to judge and store one frame.", buckets=_SECONDS, registry=registry
        )
        self._rejects = Counter(
            "forenote_rejected_messages", "Kafka messages that this process set aside.", ["reason"], registry=registry
        )
        ProcessCollector(namespace="forenote", registry=registry)
        registry.register(self)

    def frame_done(self, figures: int, seconds: float) -> None:
        """A frame of so many figures was judged and stored."""
        self._figures.inc(figures)
        self._seconds.observe(seconds)

    def message_rejected(self, reason: str) -> None:
        """`reason` is one of a few fixed words, such as `malformed`, and never the sender's text."""
        self._rejects.labels(reason).inc()

    def set_lag(self, lag: Mapping[tuple[str, int], int]) -> None:
        """Messages waiting, by topic and partition, for all the partitions that this process has now."""
        self._lag = dict(lag)

    def collect(self) -> Iterator[Metric]:
        lag = GaugeMetricFamily(
            "forenote_consumer_lag_messages", "Kafka messages not yet handled.", labels=["topic", "partition"]
        )
        for (topic, partition), waiting in self._lag.items():
            lag.add_metric([topic, str(partition)], waiting)
        stalled = GaugeMetricFamily("forenote_task_stalled", "1 if the task missed its deadline.", labels=["task"])
        for task, late in self.watchdog.tasks().items():
            stalled.add_metric([task], late)
        yield from (lag, stalled)

    def text(self) -> bytes:
        """The answer to a scrape."""
        return generate_latest(self.registry)


class _Server(ThreadingHTTPServer):
    allow_reuse_address = os.name != "nt"  # On Windows it would let two workers take one port.


class Endpoint:
    """Serves /metrics and /health from a thread, for a process that has no web page. Port 0 takes any free one."""

    def __init__(self, metrics: Metrics, port: int, host: str = LOOPBACK) -> None:
        try:
            self._server = _Server((host, port), _handler(metrics))
        except OSError as error:
            raise SettingsError(
                f"Metrics cannot be served on {host}:{port}: {error.strerror}. Choose another port."
            ) from None
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.1,), name="metrics", daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def health(stalled: list[str]) -> tuple[HTTPStatus, bytes]:
    """The status and JSON body of /health."""
    body = json.dumps({"healthy": not stalled, "stalled": stalled}).encode()
    return HTTPStatus.SERVICE_UNAVAILABLE if stalled else HTTPStatus.OK, body


def _handler(metrics: Metrics) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(CONTENT_TYPE, HTTPStatus.OK, metrics.text())
            elif path == "/health":
                self._answer("application/json", *health(metrics.watchdog.stalled()))
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _answer(self, content_type: str, status: HTTPStatus, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A line for every scrape would bury the worker's own log."""

    return Handler
