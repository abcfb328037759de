"""Who a recipient is, through renamed channels and new tokens."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from uuid import uuid4

from sqlalchemy import Connection, delete, insert, select

from forenote.store.outbox import Progress
from forenote.store.tables.service import outbox, recipients


@dataclass(frozen=True)
class Recipient:
    name: str
    channel: str
    address: str
    id: str = ""
    present: bool = True


def ids(connection: Connection) -> dict[str, str]:
    """Of those in the settings, by name."""
    return {row.name: row.id for row in connection.execute(select(recipients).where(recipients.c.present))}


def enrol(connection: Connection, configured: Sequence[Recipient]) -> list[str]:
    """Recognise each by its address, or else by its name. Gives the ids of those that were away and are back."""
    rows = connection.execute(select(recipients).order_by(recipients.c.present.desc(), recipients.c.id))
    stored = {row.id: Recipient(**row._asdict()) for row in rows}
    gone, found = dict(stored), dict[str, Recipient]()
    marks: list[Callable[[Recipient], object]] = [
        attrgetter("address", "name"),
        attrgetter("address"),
        attrgetter("name"),
    ]
    for mark in marks:
        for entry in configured:
            known = (
                None if entry.name in found else next((old for old in gone.values() if mark(old) == mark(entry)), None)
            )
            if known:
                found[entry.name] = replace(entry, id=gone.pop(known.id).id)
    now = [found.get(recipient.name) or replace(recipient, id=uuid4().hex[:16]) for recipient in configured]
    # What waits for somebody who has left must not go to whoever has their name now.
    taken = {recipient.name for recipient in configured}
    for entry in gone.values():
        now.append(
            replace(entry, present=False, name=f"{entry.name} ({entry.id})" if entry.name in taken else entry.name)
        )
    if {recipient.id: recipient for recipient in now} != stored:
        connection.execute(delete(recipients))
        connection.execute(insert(recipients), [asdict(recipient) for recipient in now])
        _readdress(connection, {recipient.id: recipient for recipient in now})
    return [recipient.id for recipient in found.values() if not stored[recipient.id].present]


def _readdress(connection: Connection, known: dict[str, Recipient]) -> None:
    """Messages that are still on their way go by the present names. Two names may have been swapped."""
    unsent = select(outbox.c.message_id).where(outbox.c.state.in_([Progress.HELD.value, Progress.PENDING.value]))
    chosen = outbox.c.message_id.in_(unsent.correlate(None))
    if rows := [row._asdict() for row in connection.execute(select(outbox).where(chosen))]:
        connection.execute(delete(outbox).where(chosen))
        for row in rows:
            if recipient := known.get(row["recipient"]):
                row.update(target=recipient.name, channel=recipient.channel)
        connection.execute(insert(outbox), rows)
