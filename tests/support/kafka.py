"""A real Apache Kafka broker on loopback, one for the whole test session, and real worker processes."""

import asyncio
import contextlib
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self, TypeVar
from uuid import uuid4

import pytest

from forenote.streams.kafka.broker import LOOPBACK, BrokerUnavailable, LocalBroker, free_port
from tests.support.kafka_logins import secured_listeners
from tests.support.needs import unavailable

Value = TypeVar("Value")

_PRELOADED = [
    "pytest",
    "forenote.cli",
    "forenote.service.workers",
    "tests.support.kafka",
    "scipy.signal",
    "river.linear_model",
]


def started_broker(folder: Path, **options: Any) -> LocalBroker:
    broker = LocalBroker(folder, **options)
    try:
        broker.start()
    except BrokerUnavailable as error:
        unavailable(str(error))
    return broker


@contextlib.contextmanager
def cluster(folder: Path, size: int) -> Iterator[list[LocalBroker]]:
    """Brokers that each vote for the controller too, and keep a replica of every partition."""
    ports, cluster_id = [(free_port(), free_port()) for _ in range(size)], uuid4()
    voters = ",".join(f"{node}@{LOOPBACK}:{control}" for node, (_, control) in enumerate(ports, 1))
    brokers = []
    for node, (port, control) in enumerate(ports, 1):
        properties = {
            "node.id": str(node),
            "controller.quorum.voters": voters,
            "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{control}",
            "offsets.topic.replication.factor": str(size),
        }
        brokers.append(LocalBroker(folder / f"node {node}", port, properties, cluster_id=cluster_id))
    try:
        with ThreadPoolExecutor(size) as pool:
            list(pool.map(LocalBroker.start, brokers))
        yield brokers
    finally:
        for broker in brokers:
            broker.kill()


@pytest.fixture(scope="session")
def kafka_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[LocalBroker]:
    """A test that stops it must start it again."""
    folder = tmp_path_factory.mktemp("kafka")
    broker = started_broker(folder, **secured_listeners(folder))
    yield broker
    broker.kill()


@pytest.fixture(scope="session")
def kafka_address(kafka_server: LocalBroker) -> str:
    """HOST:PORT."""
    return kafka_server.address


@pytest.fixture
def kafka_prefix() -> str:
    """A topic prefix that no other test uses."""
    return f"test-{uuid4().hex[:10]}"


def wait_until(condition: Callable[[], Value], what: str = "the condition", seconds: float = 120) -> Value:
    """Gives the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)
    return value


def hurry(patch: pytest.MonkeyPatch) -> None:
    """Shorten a worker's pauses, which are most of a test's time, and let a test's steps count as large."""
    from faust.tables.manager import TableManager

    from forenote.streams import sums
    from forenote.streams.kafka import worker

    for name, seconds in (("_TICK_SECONDS", 0.1), ("_CHECK_SECONDS", 0.4), ("_RETRY_SECONDS", 0.2)):
        patch.setattr(worker, name, seconds)
    patch.setattr(worker, "_HALVED_BYTES", 20_000)
    patch.setattr(sums, "LULL", timedelta(seconds=0.3))
    patch.setattr(
        TableManager, "sleep", lambda _, seconds: asyncio.sleep(seconds / 20)
    )  # It waits for tables at its start.


class Workers:
    """`forenote worker` processes for one settings file. All log to workers.log beside it.

    They are forked from a server that has done the imports, which saves seconds at each start.
    """

    def __init__(self, config: Path, count: int = 1, hurried: bool = False) -> None:
        self.config, self._count, self.hurried = config, count, hurried
        self.running: list[BaseProcess] = []
        self._log = config.with_name("workers.log")
        self._log.touch()

    @property
    def log(self) -> str:
        return self._log.read_text("utf-8")

    def start(self, *options: str) -> BaseProcess:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        arguments = ["worker", "--config", str(self.config), *options]
        process = context.Process(target=_run, args=(arguments, self._log, dict(os.environ), self.hurried), daemon=True)
        process.start()
        self.running.append(process)
        return process

    def kill(self, process: BaseProcess) -> None:
        process.kill()
        self.exit_code(process)

    def stop(self, process: BaseProcess) -> int | None:
        process.terminate()
        return self.exit_code(process)

    def exit_code(self, process: BaseProcess) -> int | None:
        """Waits for it to end."""
        wait_until(lambda: not process.is_alive(), "a worker to end")
        self.running.remove(process)
        return process.exitcode

    def __enter__(self) -> Self:
        for _ in range(self._count):
            self.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for process in list(self.running):
            self.kill(process)
        if failure:
            print(self.log)


def _run(arguments: Sequence[str], log: Path, environment: dict[str, str], hurried: bool) -> None:
    from forenote.cli import main

    os.environ.update(environment)
    if hurried:
        hurry(pytest.MonkeyPatch())
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    main(arguments)
