"""The tables of the live service: its sources, what it told whom, and what analysts did."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table, Text, false

from forenote.store.tables import Instant, metadata

sources = Table(
    "sources",
    metadata,
    Column("name", Text, primary_key=True),  # its series' dataset
    Column("kind", Text, nullable=False),  # empty for figures that another system sends
    Column("credit", Text, nullable=False),
    Column("polled_at", Instant),  # when the last poll ended
    Column("release_id", Text),  # the last one published
    Column("succeeded_at", Instant),
    Column("loaded_at", Instant),  # when the first load ended
    Column("changed_at", Instant),  # when a figure was last added or revised
    Column("published_at", Instant),  # the publisher's own stamp
    Column("failure", Text),  # of the last poll
    Column("failures", Integer, nullable=False),  # polls in a row
    Column("failing_since", Instant),
    Column("overdue_since", Instant),
    Column("rejected", Integer, nullable=False),  # cells of the latest reading
    Column("notes", JSON, nullable=False),
    Column("memory", JSON, nullable=False),
    Column("retired", Boolean, nullable=False, server_default=false()),  # it was taken out of the settings
    Column("delay_seconds", BigInteger),  # the setting `delay`
    Column("newest_rejected", Text),  # says which of its newest cells were rejected
    Column("week_shift", Integer),  # days by which weeks that start on another weekday are moved
    Column("left_out", Text),  # says which of its tables do not count as they stand, and which files have gone
    Column("lacking", Text),  # says which parts its newest period lacks
    Column("declared", JSON, nullable=False, server_default="[]"),  # the labels of the series that its settings list
    Column("facts", JSON),  # by column, what its text is made of: see core.phrases
)

# The first of the cells that each source's latest reading rejected.
rejected_cells = Table(
    "rejected_cells",
    metadata,
    Column("source", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("place", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("facts", JSON),  # of the place and the reason: see core.phrases
)

links = Table(
    "links",
    metadata,
    Column("country", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("url", Text, nullable=False),
    Column("weight", Double, nullable=False),
)

# What is wrong with the monitor itself. A row stands until the fault ends, so each is reported once.
faults = Table(
    "faults",
    metadata,
    Column("kind", Text, primary_key=True),  # a value of faults.Trouble
    Column("subject", Text, primary_key=True),  # a source's name, a series' id or a target
    Column("source", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("since", Instant, nullable=False),
    Column("facts", JSON),  # what the text is made of: see core.phrases
)

# As worded when it was decided. Its words never change: a held one that is out of date is withdrawn.
messages = Table(
    "messages",
    metadata,
    Column("id", Text, primary_key=True),
    Column("number", Integer, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("created_at", Instant, nullable=False, index=True),
    Column("state", Text, nullable=False, index=True),  # held, released, declined or withdrawn
    Column("decided_at", Instant),
    Column("decided_by", Text),
    Column("subject", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("chat", Text, nullable=False),
    Column("html", Text, nullable=False),
    Column("data", JSON, nullable=False),
    Column("image", LargeBinary),
    Column("workbook", LargeBinary),
    Column("basis", BigInteger),  # of a held message: a count that grows with every change to what it speaks of
    Column("attachment", LargeBinary),
    Column("attachment_name", Text),
)

# Everyone who has been in the settings. The id stays when the name or the address changes.
recipients = Table(
    "recipients",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),  # its target's
    Column("channel", Text, nullable=False),
    Column("address", Text, nullable=False),  # a mail address, or a slow hash of a URL
    Column("present", Boolean, nullable=False),  # it is in the settings now
)

# One row for each message and target. A target is a channel, or one recipient of a mail channel.
outbox = Table(
    "outbox",
    metadata,
    Column("message_id", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),  # held, pending, sent or dropped
    Column("attempts", Integer, nullable=False),
    Column("due_at", Instant, nullable=False),
    Column("failed_at", Instant),  # the first failure
    Column("error", Text),  # the last one
    Column("facts", JSON),  # of the error: see core.phrases
    Column("sent_at", Instant),
    Column("recipient", Text),
)

# Which events each message carried, so that a correction reaches those who got the alert.
told = Table(
    "told",
    metadata,
    Column("episode", Text, primary_key=True),
    Column("message_id", Text, primary_key=True, index=True),
    Column("event_id", Text, nullable=False),
)

# Episodes whose alert may still have to be told: it was held back, or its message was given up.
deferred = Table("deferred", metadata, Column("episode", Text, primary_key=True))

silences = Table(
    "silences",
    metadata,
    Column("id", Text, primary_key=True),
    Column("match", JSON, nullable=False),
    Column("author", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("until", Instant, nullable=False, index=True),
    Column("lifted_at", Instant),
)

# Who did what. Rows are only ever added.
actions = Table(
    "actions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("author", Text, nullable=False),
    Column("verb", Text, nullable=False),
    Column("subject", Text, nullable=False, index=True),  # the id of an episode, silence, message or series
    Column("detail", Text, nullable=False),  # such as the alert that was acknowledged
    Column("reason", Text, nullable=False),
    Column("facts", JSON),  # of the detail and the reason: see core.phrases
)

# When the service last did something, such as run at all or send the digest.
marks = Table(
    "marks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("at", Instant, nullable=False),
)
