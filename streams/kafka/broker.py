"""One Apache Kafka broker on loopback, run from its Maven artifacts. It is for trials and tests, not production."""

import base64
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self
from uuid import UUID, uuid4

from filelock import FileLock
from platformdirs import user_cache_path

from forenote.core.errors import ForenoteError

KAFKA_VERSION = "4.4.0"
LOOPBACK = "127.0.0.1"

_START_SECONDS = 180
_JAVA_OPTIONS = ("-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
_POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>forenote</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
"""


class BrokerUnavailable(ForenoteError):
    """Java, Maven or Kafka's jars are not on this machine."""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def jars() -> Path:
    """The folder of Kafka's jars in the user's cache. Maven fetches them the first time."""
    cache = user_cache_path("forenote", appauthor=False, ensure_exists=True)
    folder = cache / f"kafka-{KAFKA_VERSION}"
    with FileLock(cache / "kafka.lock"):
        if not folder.is_dir():
            maven = _program("mvn", "Maven", "maven")
            with tempfile.TemporaryDirectory(dir=cache) as work:
                Path(work, "pom.xml").write_text(_POM, "utf-8")
                goal = ("dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars")
                done = subprocess.run([maven, "--quiet", "--batch-mode", *goal], cwd=work, capture_output=True)
                if done.returncode:
                    said = (done.stdout + done.stderr).decode(errors="replace")[:600]
                    raise BrokerUnavailable(f"Maven could not fetch Kafka {KAFKA_VERSION}:\n{said}")
                Path(work, "jars").rename(folder)
    return folder


class LocalBroker:
    """Keeps its topics in `folder`, and finds them there when started again."""

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        properties: Mapping[str, str] | None = None,
        listeners: Sequence[str] = (),
        cluster_id: UUID | None = None,
    ) -> None:
        self._cluster_id = cluster_id or uuid4()
        self.folder, self.port = folder.absolute(), port or free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.log = self.folder / "broker.log"
        controller = f"{LOOPBACK}:{free_port()}"
        self.properties = {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": ",".join([f"PLAINTEXT://{self.address}", f"CONTROLLER://{controller}", *listeners]),
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
            "log.dirs": (self.folder / "data").as_posix(),
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": "1",
            "offsets.topic.num.partitions": "1",
            "transaction.state.log.replication.factor": "1",
            "transaction.state.log.min.isr": "1",
            "transaction.state.log.num.partitions": "1",
            "group.initial.rebalance.delay.ms": "0",
            "group.min.session.timeout.ms": "1000",
            "broker.heartbeat.interval.ms": "500",  # A start waits for a few of these.
            "log.cleaner.dedupe.buffer.size": str(4 * 2**20),  # The default takes a third of the heap.
            **(properties or {}),
        }
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Returns once the broker takes requests."""
        java = [_program("java", "Java 17 or later", "default-jre-headless"), *_JAVA_OPTIONS]
        java += ["-cp", f"{jars()}{os.sep}*"]
        self.folder.mkdir(parents=True, exist_ok=True)
        file = self.folder / "server.properties"
        # Java reads this file as Latin-1, with \u escapes for the rest.
        file.write_text("".join(f"{key}={_escaped(value)}\n" for key, value in self.properties.items()), "ascii")
        with self.log.open("wb") as log:
            if not (self.folder / "data" / "meta.properties").exists():
                cluster = base64.urlsafe_b64encode(self._cluster_id.bytes).decode().rstrip("=")
                command = [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", f"--config={file}"]
                if subprocess.call(command, stdout=log, stderr=log):
                    raise self._failure()
            self._process = subprocess.Popen([*java, "kafka.Kafka", str(file)], stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while b"Kafka Server started" not in self.log.read_bytes():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise self._failure()
                time.sleep(0.1)
        except BaseException:
            self.kill()
            raise

    def wait(self) -> None:
        """Returns only by an error or an interrupt."""
        if self._process:
            self._process.wait()
        raise self._failure()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            try:
                self._process.wait(60)
            finally:
                self.kill()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _failure(self) -> ForenoteError:
        lines = self.log.read_text("utf-8", "replace").splitlines()
        cause = next((line for line in lines if "Exception" in line or "Error" in line), lines[-1] if lines else "")
        return ForenoteError(f"The broker stopped: {cause.strip()[:300]}\nIts log is {self.log}")


def _program(command: str, name: str, debian_package: str) -> str:
    if path := shutil.which(command):
        return path
    raise BrokerUnavailable(f"A local broker needs {name}. On Debian or Ubuntu: apt install {debian_package}")


def _escaped(value: str) -> str:
    units = memoryview(value.encode("utf-16")[2:]).cast("H")
    return "".join(chr(unit) if unit < 128 else f"\\u{unit:04x}" for unit in units)
