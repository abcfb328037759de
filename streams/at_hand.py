"""The figures that a transaction has just stored, which its sums need not read back."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np

from forenote.core.records import Observations, Series
from forenote.store import Connection, rollups
from forenote.store.rollups import Unsummed
from forenote.streams.intake import FrameChange, Intake

_BEFORE_ALL = -(1 << 31)


class AtHand:
    """It holds while that transaction lasts, whose locks keep others from changing those series. Later, `check` it."""

    def __init__(self) -> None:
        self.notes: list[Unsummed] = []
        """What its frames left for the sums, and the sums have not taken in yet."""
        self._changed: list[Observations] = []
        self._stored_until: dict[str, int] = {}
        self._versions: dict[str, int] = {}

    @classmethod
    def joined(cls, parts: Iterable["AtHand"]) -> "AtHand":
        """Of transactions that ran side by side. A series that two of them had is given up."""
        whole = cls()
        for part in parts:
            whole.notes += part.notes
            whole._changed += part._changed
            whole._stored_until |= part._stored_until
            for key in whole._versions.keys() & part._versions.keys():
                del whole._stored_until[key]
            whole._versions |= part._versions
        return whole

    def add(self, intake: Intake, changes: Iterable[FrameChange], notes: Iterable[Unsummed]) -> None:
        ids, lasts = intake.progress.ids, np.where(intake.stored, intake.period_before, _BEFORE_ALL).tolist()
        self._stored_until = dict(zip(ids, lasts, strict=True)) | self._stored_until
        self._versions.update(zip(ids, intake.progress.version.tolist(), strict=True))
        self._changed += [change.figures for change in changes]
        self.notes += notes

    def check(self, connection: Connection) -> None:
        """Give up the series that have changed since. With the sums locked, a later change is summed later."""
        for key, _ in self._versions.items() - rollups.versions(connection, self._versions).items():
            self._stored_until.pop(key, None)

    def take_notes(self, dataset: str, release_ids: Collection[str]) -> bool:
        """Whether these are the dataset's last. Otherwise some figures here are not to be summed yet."""
        self.notes = [note for note in self.notes if note.dataset != dataset or note.release_id not in release_ids]
        return all(note.dataset != dataset for note in self.notes)

    def split(self, parts: Sequence[Series], first: int, last: int) -> tuple[Observations, list[Series]]:
        """The figures in these periods of the parts that had none from `first` on before, and the other parts."""
        known = {part.id for part in parts if self._stored_until.get(part.id, first) < first}
        table = self._figures
        wanted = np.array([key in known for key in table.ids], bool)[table.row]
        found = table.take(wanted & (table.period >= first) & (table.period <= last))
        return found, [part for part in parts if part.id not in known] if len(known) < len(parts) else []

    @cached_property
    def _figures(self) -> Observations:
        return Observations.concat(self._changed)
