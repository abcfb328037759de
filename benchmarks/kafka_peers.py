"""What benchmarks.kafka compares with: a plain CUSUM on one observation a message, in Faust and in Quix Streams.

    python -m benchmarks.kafka_peers faust|quix HOST:PORT TOPIC COUNT FOLDER

It prints the seconds from the first message to the last. It imports nothing of Forenote, since Quix Streams
needs an environment of its own.
"""

import importlib
import os
import sys
import time
from typing import Any

State = dict[str, float]


def cusum(state: State | None, value: float) -> State:
    mean, total = (state["mean"], state["sum"]) if state else (value, 0.0)
    total = max(0.0, total + (value - mean) / (mean + 1) ** 0.5 - 0.5)
    return {"mean": 0.95 * mean + 0.05 * value, "sum": 0.0 if total > 5 else total}


class Stopwatch:
    def __init__(self, count: int) -> None:
        self._count, self._seen, self._began = count, 0, 0.0

    def tick(self) -> None:
        self._seen += 1
        if self._seen == 1:
            self._began = time.perf_counter()
        elif self._seen == self._count:
            print(f"\n{time.perf_counter() - self._began}", flush=True)
            os._exit(0)  # The last commit and the shutdown are not counted against it.


def run_faust(address: str, topic: str, watch: Stopwatch, folder: str) -> None:
    faust: Any = importlib.import_module("faust")
    app = faust.App(topic, broker=f"kafka://{address}", web_enabled=False, topic_disable_leader=True, datadir=folder)
    table = app.Table("state", partitions=4)

    async def judge(stream: Any) -> None:
        async for key, message in stream.items():
            table[key] = cusum(table.get(key), message["value"])
            watch.tick()

    app.agent(app.topic(topic, key_type=str, key_serializer="raw"))(judge)
    faust.Worker(app, quiet=True, override_logging=False, redirect_stdouts=False).execute_from_commandline()


def run_quix(address: str, topic: str, watch: Stopwatch, folder: str) -> None:
    quix: Any = importlib.import_module("quixstreams")
    app = quix.Application(
        address, consumer_group=f"{topic}-quix", auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR"
    )

    def judge(message: dict[str, Any], state: Any) -> None:
        state.set("cusum", cusum(state.get("cusum"), message["value"]))
        watch.tick()

    app.dataframe(app.topic(topic)).update(judge, stateful=True)
    app.run()


if __name__ == "__main__":
    peer, address, topic, count, folder = sys.argv[1:]
    {"faust": run_faust, "quix": run_quix}[peer](address, topic, Stopwatch(int(count)), folder)
