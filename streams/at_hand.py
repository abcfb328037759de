"""The figures that a transaction has just stored, which its sums need not read back."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np

from forenote.core.records import Observations, Series
from forenote.store.rollups import Unsummed
from forenote.streams.intake import FrameChange, Intake

_BEFORE_ALL = -(1 << 31)


class AtHand:
    """It holds only while that transaction lasts, whose locks keep everyone else from changing those series."""

    def __init__(self) -> None:
        self.notes: list[Unsummed] = []
        """What its frames left for the sums, and the sums have not taken in yet."""
        self._changed: list[Observations] = []
        self._stored_until: dict[str, int] = {}

    def add(self, intake: Intake, changes: Iterable[FrameChange], notes: Iterable[Unsummed]) -> None:
        lasts = np.where(intake.stored, intake.period_before, _BEFORE_ALL).tolist()
        self._stored_until = dict(zip(intake.progress.ids, lasts, strict=True)) | self._stored_until
        self._changed += [change.figures for change in changes]
        self.notes += notes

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
