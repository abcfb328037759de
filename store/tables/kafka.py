"""How far the Kafka workers have read, and what they set aside."""

from sqlalchemy import BigInteger, Boolean, Column, Integer, Table, Text

from forenote.store.tables import Instant, metadata

# Written in the same transaction as what the messages changed. Kafka's own committed offsets are only a copy.
kafka_offsets = Table(
    "kafka_offsets",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("topic_id", Text, nullable=False),
    Column("spread", Integer, nullable=False),  # [kafka] partitions, which decides where a series lives
    Column("position", BigInteger, nullable=False),  # the next offset to read
)

# How far into the inbox each partition's relayed messages reach, so that one relayed twice counts once.
kafka_relayed = Table(
    "kafka_relayed",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("inbox_id", Text, primary_key=True),
    Column("inbox_partition", Integer, primary_key=True),
    Column("position", BigInteger, nullable=False),
)

kafka_set_aside = Table(
    "kafka_set_aside",
    metadata,
    Column("topic_id", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("offset", BigInteger, primary_key=True),
    Column("topic", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("set_aside_at", Instant, nullable=False, index=True),
    Column("published", Boolean, nullable=False, index=True),  # it went out on the rejected topic
)
