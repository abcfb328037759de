"""Delphi rounds. An answer leaves this module either without its name, or for the expert who gave it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, select

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.store import bulk
from forenote.store.tables.delphi import delphi_answers, delphis

Bounds = tuple[float, float]
"""An 80% range."""


@dataclass(frozen=True)
class DelphiQuestion:
    """What will a series' mean count a period be, over `length` periods from `start`?"""

    series_id: str
    source: str
    title: str
    frequency: Frequency
    """Week for a daily series."""
    start: int
    length: int
    measure: Measure = Measure.FLOW

    @property
    def last(self) -> int:
        return periods.after(self.frequency, self.start, self.length - 1)


@dataclass(frozen=True)
class ExpertAnswer:
    round: int
    ranges: tuple[Bounds, ...]
    """One for each question."""
    chances: tuple[int, ...]
    """One for each scenario, in percent."""
    reasons: str


@dataclass(frozen=True)
class GroupRange:
    bounds: Bounds
    spread: Bounds | None
    """The quartiles of the middles of the experts' ranges. None for a small group."""
    unseen: int
    """The first period that had no figure when the round closed."""
    statistical: Bounds | None
    """What the forecast said to the same question at that time, if it reached so far."""


@dataclass(frozen=True)
class RoundResult:
    closed_at: datetime
    answers: int
    ranges: tuple[GroupRange, ...]
    chances: tuple[float, ...]
    """Shares that add up to 1."""
    chance_spreads: tuple[Bounds, ...]
    """Quartiles. Empty for a small group."""
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Delphi:
    id: str
    title: str
    brief: str
    opened_at: datetime
    experts: tuple[str, ...]
    """Those who were invited. Who answered is never said."""
    questions: tuple[DelphiQuestion, ...]
    scenarios: tuple[str, ...]
    state: Literal["open", "closed", "ended"] = "open"
    """After `closed`, another round can follow."""
    results: tuple[RoundResult, ...] = ()
    came_true: int | None = None
    """A position in `scenarios`."""

    @property
    def round(self) -> int:
        return len(self.results) + (self.state == "open")


_DELPHI, _ANSWER = TypeAdapter(Delphi), TypeAdapter(ExpertAnswer)


def listing(connection: Connection) -> list[Delphi]:
    """The latest first."""
    found = map(_DELPHI.validate_json, connection.scalars(select(delphis.c.content)))
    return sorted(found, key=lambda delphi: delphi.opened_at, reverse=True)


def by_id(connection: Connection, key: str, lock: bool = False) -> Delphi | None:
    query = select(delphis.c.content).where(delphis.c.id == key)
    content = connection.scalar(query.with_for_update() if lock else query)
    return _DELPHI.validate_json(content) if content else None


def save(connection: Connection, delphi: Delphi) -> None:
    """When the rounds end, the answers are deleted."""
    bulk.upsert(connection, delphis, [(delphi.id, _DELPHI.dump_json(delphi).decode())])
    if delphi.state == "ended":
        connection.execute(delete(delphi_answers).where(delphi_answers.c.delphi_id == delphi.id))


def save_answer(connection: Connection, delphi: Delphi, expert: str, answer: ExpertAnswer) -> None:
    bulk.upsert(connection, delphi_answers, [(delphi.id, expert, _ANSWER.dump_json(answer).decode())])


def own_answer(connection: Connection, delphi: Delphi, expert: str) -> ExpertAnswer | None:
    """Their latest, which may be from an earlier round."""
    own = (delphi_answers.c.delphi_id == delphi.id, delphi_answers.c.expert == expert)
    content = connection.scalar(select(delphi_answers.c.content).where(*own))
    return _ANSWER.validate_json(content) if content else None


def anonymous_answers(connection: Connection, delphi: Delphi) -> list[ExpertAnswer]:
    """Of the present round, in an order that says nothing of who gave them or when."""
    contents = connection.scalars(select(delphi_answers.c.content).where(delphi_answers.c.delphi_id == delphi.id))
    return [answer for answer in map(_ANSWER.validate_json, sorted(contents)) if answer.round == delphi.round]
