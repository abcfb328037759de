"""The releases that people entered by hand."""

from sqlalchemy import Connection, select

from forenote.store import actions
from forenote.store.actions import Action, Verb
from forenote.store.tables import monitor, service


def latest(connection: Connection, source: str, author: str, limit: int) -> list[Action]:
    """One author's stored entries, the latest first. The subject of each is its release."""
    taken, frames = service.actions.c, monitor.frames.c
    own = select(taken.id).join(monitor.frames, frames.release_id == taken.subject)
    own = own.where(frames.source == source, taken.author == author, taken.verb == Verb.ENTERED.value)
    chosen = own.order_by(frames.known_at.desc()).limit(limit).correlate(None)
    return actions.find(connection, taken.id.in_(chosen))[::-1]
