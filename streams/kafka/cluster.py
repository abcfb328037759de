"""Forenote's topics, and everything that is done with kafka-python: creating and inspecting them, and sending."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from aiokafka import errors as aio_errors
from aiokafka.conn import create_conn
from kafka import IsolationLevel, KafkaAdminClient, KafkaProducer, TopicPartition, errors
from kafka.admin import OffsetSpec

from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.records import Role, Series
from forenote.store.offsets import Partition
from forenote.streams.kafka.settings import KafkaSettings

_BY_ROLE = {Role.COUNT: "counts", Role.EVENT: "events", Role.SEARCH: "trends"}
_LOGIN_REFUSED = (
    aio_errors.SaslAuthenticationFailed,
    aio_errors.UnsupportedSaslMechanismError,
    aio_errors.IllegalSaslStateError,
)
_TIMEOUT_SECONDS = 15
_MOST_REPLICAS = 3
_CREATION_SECONDS = 60
_MESSAGE_BYTES = 1_048_588
"""Kafka's own default. A cluster's may be lower than a frame needs."""
_PERMANENT = (
    (
        (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError),
        f"Set max.message.bytes to {_MESSAGE_BYTES} or more on Forenote's topics.",
    ),
    (errors.InvalidRecordError, "Forenote's topics need cleanup.policy=delete, and no validation of their messages."),
    (
        errors.InvalidTimestampError,
        "Check this host's clock, or set message.timestamp.type=LogAppendTime on the topics.",
    ),
    (errors.InvalidTopicError, "Check [kafka] prefix."),
    (
        (errors.InvalidReplicationFactorError, errors.InvalidPartitionsError, errors.InvalidConfigurationError),
        "Check [kafka] replicas, partitions and retention.",
    ),
    (
        (errors.PolicyViolationError, errors.TopicDeletionDisabledError, errors.InvalidRequiredAcksError),
        "Ask the cluster's administrators about its rules for topics.",
    ),
    (
        (errors.UnsupportedVersionError, errors.UnsupportedForMessageFormatError),
        "The broker, or its message format, is too old for Forenote.",
    ),
    (errors.SaslAuthenticationFailedError, "Check [kafka] username, password and mechanism."),
)
"""Refusals that trying again cannot cure, and what does."""

# The clients log each failed attempt. Their errors reach the user once, as Forenote's.
LIBRARY_LOGS = [logging.getLogger(name) for name in ("kafka", "aiokafka", "faust", "mode")]
for _log in LIBRARY_LOGS:
    _log.setLevel(logging.CRITICAL)


class BrokerAway(ForenoteError):
    """Kafka did not answer, or cannot serve just now. Trying again later is safe."""


@dataclass(frozen=True)
class Topics:
    settings: KafkaSettings

    @property
    def inbox(self) -> str:
        return self._named("inbox")

    @property
    def episodes(self) -> str:
        return self._named("episodes")

    @property
    def rejected(self) -> str:
        return self._named("rejected")

    @property
    def judged(self) -> list[str]:
        return [self._named(name) for name in _BY_ROLE.values()]

    @property
    def consumed(self) -> list[str]:
        return [*self.judged, self.inbox]

    @property
    def sizes(self) -> dict[str, int]:
        """Every topic, and the partitions that it needs. One in the inbox keeps every sender's order."""
        single = dict.fromkeys((self.inbox, self.episodes, self.rejected), 1)
        return dict.fromkeys(self.judged, self.settings.partitions) | single

    def of(self, series: Series) -> Partition:
        """It follows from the settings, not from the broker, so partitions added there move no series."""
        return self._homes[series.role][int(series.id, 16) % self.settings.partitions]

    @cached_property
    def _homes(self) -> dict[Role, list[Partition]]:
        numbers = range(self.settings.partitions)
        return {role: [Partition(self._named(name), at) for at in numbers] for role, name in _BY_ROLE.items()}

    def _named(self, name: str) -> str:
        return f"{self.settings.prefix}.{name}"


class KafkaRecord(NamedTuple):
    topic: str
    value: bytes
    partition: int | None = None
    key: bytes | None = None


@dataclass(frozen=True)
class BrokerTopic:
    name: str
    id: str
    """The broker's. A topic that is deleted and created again gets another."""
    partitions: int

    @property
    def each(self) -> list[Partition]:
        return [Partition(self.name, number) for number in range(self.partitions)]


class Cluster:
    """It connects when first needed, and anew after a failure. Use it from one thread at a time."""

    def __init__(self, settings: KafkaSettings, folder: Path) -> None:
        self.settings, self.topics = settings, Topics(settings)
        self.security = _security(settings, folder)
        """As both kafka-python and aiokafka take it."""
        self._admin: Any = None
        self._producer: Any = None

    def describe(self, names: Iterable[str]) -> dict[str, BrokerTopic]:
        """Those of these topics that exist."""
        found = {}
        with self._administering() as admin:
            for topic in admin.describe_topics(list(names)):
                if not topic["error_code"]:
                    found[topic["name"]] = BrokerTopic(
                        topic["name"], str(topic.get("topic_id")), len(topic["partitions"])
                    )
                elif topic["error_code"] != errors.UnknownTopicOrPartitionError.errno:
                    raise errors.for_code(topic["error_code"])(topic["name"])
        return found

    def ensure_topics(self, grow: bool = False) -> dict[str, BrokerTopic]:
        """Create the topics that are absent. One with too few partitions is refused, unless it may `grow`."""
        sizes = self.topics.sizes
        found = self.describe(sizes)
        if absent := [name for name in sizes if name not in found]:
            self._create(absent)
            found = self.describe(sizes)
        if len(found) < len(sizes):
            raise BrokerAway(f"{self.settings.name} is still creating the topics.")
        if small := [topic for topic in found.values() if topic.partitions < sizes[topic.name]]:
            if not grow:
                raise SettingsError(
                    f"[kafka] partitions is {self.settings.partitions}, but {small[0].name} has {small[0].partitions}. "
                    "Set it to that, or add partitions with `forenote worker --accept-changes`."
                )
            with self._administering() as admin:
                admin.create_partitions({topic.name: sizes[topic.name] for topic in small})
            raise BrokerAway(f"{self.settings.name} is still adding partitions.")
        return found

    def extents(self, topics: Iterable[BrokerTopic]) -> dict[Partition, range]:
        """The offsets that each partition holds."""
        partitions = [TopicPartition(*partition) for topic in topics for partition in topic.each]
        with self._administering() as admin:
            first, end = (
                admin.list_partition_offsets(dict.fromkeys(partitions, which), IsolationLevel.READ_COMMITTED)
                for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        return {Partition(*own): range(first[own].offset, end[own].offset) for own in partitions}

    def confirmed(self) -> dict[Partition, int]:
        """How far the workers last told Kafka that they had come."""
        with self._administering() as admin:
            offsets: Mapping[Any, Any] = admin.list_group_offsets(self.settings.group)[self.settings.group]
        return {Partition(*partition): at.offset for partition, at in offsets.items()}

    def send(self, records: Iterable[KafkaRecord]) -> None:
        """Returns once every replica in sync has every record. After an error, some may have arrived."""
        with self._translated():
            if self._producer is None:
                self._producer = KafkaProducer(
                    **self._options(),
                    acks="all",
                    allow_auto_create_topics=False,
                    max_block_ms=_TIMEOUT_SECONDS * 1000,
                    delivery_timeout_ms=2 * _TIMEOUT_SECONDS * 1000,
                    max_in_flight_requests_per_connection=1,
                )
            send = self._producer.send
            for sent in [
                send(record.topic, record.value, key=record.key, partition=record.partition) for record in records
            ]:
                sent.get(timeout=3 * _TIMEOUT_SECONDS)

    def delete_topics(self) -> None:
        """Remove every topic under the prefix, and the consumer group."""
        names = list(self.describe(self.topics.sizes))
        with self._administering() as admin:
            admin.delete_topics(names)
            admin.delete_groups([self.settings.group])

    def close(self) -> None:
        admin, producer, self._admin, self._producer = self._admin, self._producer, None, None
        if admin:
            admin.close()
        if producer:
            with contextlib.suppress(errors.KafkaError):
                producer.close(timeout=0)

    def _create(self, names: Iterable[str]) -> None:
        with self._administering() as admin:
            replicas = self.settings.replicas or min(_MOST_REPLICAS, len(admin.describe_cluster()["brokers"]))
            configs = {
                "cleanup.policy": "delete",
                "retention.ms": str(self.settings.retention // timedelta(milliseconds=1)),
                "max.message.bytes": str(_MESSAGE_BYTES),
                "min.insync.replicas": str(max(1, replicas - 1)),
                # By a sender's clock, a message could seem old enough for deletion as it arrives.
                "message.timestamp.type": "LogAppendTime",
            }
            wanted = {
                name: {"num_partitions": self.topics.sizes[name], "replication_factor": replicas, "configs": configs}
                for name in names
            }
            for created in admin.create_topics(wanted, raise_errors=False)["topics"]:
                if created["error_code"] not in (0, errors.TopicAlreadyExistsError.errno):
                    raise errors.for_code(created["error_code"])(
                        f"creating {created['name']}: {created['error_message']}"
                    )
            admin.wait_for_topics(list(wanted), _CREATION_SECONDS * 1000)

    def _options(self) -> dict[str, Any]:
        """For a new client, once a broker is known to let it in."""
        try_connecting(self.settings, self.security, _TIMEOUT_SECONDS)
        return self.security | {
            "bootstrap_servers": list(self.settings.bootstrap),
            "client_id": "forenote",
            "bootstrap_timeout_ms": _TIMEOUT_SECONDS * 1000,
            "request_timeout_ms": _TIMEOUT_SECONDS * 1000,
            "reconnect_backoff_max_ms": 1000,
        }

    @contextlib.contextmanager
    def _administering(self) -> Iterator[Any]:
        with self._translated():
            if self._admin is None:
                self._admin = KafkaAdminClient(**self._options())
            yield self._admin

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (errors.KafkaError, OSError, ValueError) as error:  # ValueError: a partition that is not known yet
            self.close()
            raise _for_users(error, self.settings) from None


def _security(settings: KafkaSettings, folder: Path) -> dict[str, Any]:
    tls = settings.tls_context(folder)
    protocol = "SSL" if tls else "PLAINTEXT"
    if settings.username is None:
        return {"security_protocol": protocol, "ssl_context": tls}
    return {
        "security_protocol": f"SASL_{protocol}",
        "ssl_context": tls,
        "sasl_mechanism": settings.mechanism,
        "sasl_plain_username": settings.username,
        "sasl_plain_password": settings.reveal_password(folder),
    }


def _for_users(error: Exception, settings: KafkaSettings) -> ForenoteError:
    if isinstance(error, errors.AuthorizationError):
        return SettingsError(f"{settings.name} refused: {error}. Forenote needs rights on {settings.prefix}.*")
    for kinds, remedy in _PERMANENT:
        if isinstance(error, kinds):
            return SettingsError(f"{settings.name} refused: {error}. {remedy}")
    hint = " If it wants a login, set [kafka] username." * ("to bootstrap" in str(error))
    return BrokerAway(f"{settings.name} is not available ({error}).{hint}")


def try_connecting(settings: KafkaSettings, security: Mapping[str, Any], seconds: float) -> None:
    """Returns if one of the brokers lets Forenote in, and otherwise raises with the cause."""
    causes = []
    for address in settings.bootstrap:
        try:
            return asyncio.run(asyncio.wait_for(_connect(address, security), seconds))
        except _LOGIN_REFUSED:
            raise SettingsError(
                f"{settings.name} refused the login. Check [kafka] username, password and mechanism."
            ) from None
        except (OSError, aio_errors.KafkaError, UnicodeError) as error:
            causes.append(_cause(error))
    raise BrokerAway(f"{settings.name} cannot be reached: {'; '.join(dict.fromkeys(causes))}.")


async def _connect(address: str, security: Mapping[str, Any]) -> None:
    host, _, port = address.rpartition(":")
    connection = await create_conn(host.strip("[]"), int(port), client_id="forenote", **security)
    connection.close()


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}). Check its name and [kafka] ca_file"
    if isinstance(error, ConnectionRefusedError):
        return "nothing listens there"
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, ssl.SSLError | ConnectionResetError | aio_errors.KafkaError):
        return "it hung up. If it is running, check [kafka] tls and cert_file"
    return str(error)
