"""The spans of time that the baseline, the detectors and episodes use, for each frequency."""

from dataclasses import dataclass

from forenote.core.periods import Frequency


@dataclass(frozen=True)
class Scale:
    """All spans are in periods."""

    frequency: Frequency
    month: int
    """About a month. The baseline ends this far back, so that a rise under way is not part of it."""
    windows: tuple[int, ...]
    """The trailing sums that are judged: a week, a fortnight and a month, as far as the periods allow."""
    least: int
    """The history needed before anything is expected."""
    sharp: int
    smooth: int
    """How widely earlier years are averaged for a sharp and for a smooth season."""
    calm: int
    """How long figures must be back near their earlier level to end an episode."""
    trust: float
    """How firmly the baseline prefers the model with the smallest past errors."""

    @property
    def year(self) -> int:
        return self.frequency.per_year

    @property
    def quarter(self) -> int:
        return self.year // 4

    @property
    def unit(self) -> int:
        """The shortest window."""
        return self.windows[0]

    @property
    def decay(self) -> float:
        """What an error weighs one period later. It halves in a year."""
        return float(0.5 ** (1 / self.year))


SCALES = {
    Frequency.DAY: Scale(Frequency.DAY, 28, (7, 14, 28), least=28, sharp=21, smooth=77, calm=56, trust=30),
    Frequency.WEEK: Scale(Frequency.WEEK, 4, (1, 2, 4), least=4, sharp=3, smooth=11, calm=8, trust=12),
    Frequency.MONTH: Scale(Frequency.MONTH, 1, (1,), least=3, sharp=1, smooth=3, calm=2, trust=5),
}
