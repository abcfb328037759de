"""What a user can ask for. Light to import, so that settings and options are checked before any model loads."""

import difflib
import pkgutil
from collections.abc import Iterable

from forenote.core import countries
from forenote.core.errors import SettingsError
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.forecast import models

COMBINED = "combined"
DEFAULT_HORIZON = {Frequency.WEEK: 4, Frequency.MONTH: 3}
LONGEST_HORIZON = {Frequency.WEEK: 13, Frequency.MONTH: 6}


def model_names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(models.__path__))


def check_model(model: str) -> None:
    names = [COMBINED, *model_names()]
    if model not in names:
        near = "".join(f' Did you mean "{name}"?' for name in difflib.get_close_matches(model, names, n=1))
        raise SettingsError(f'There is no model "{model}".{near} The models are {", ".join(names)}.')


def check_horizon(frequency: Frequency, horizon: int) -> None:
    if not 1 <= horizon <= LONGEST_HORIZON[frequency]:
        raise SettingsError(f"The horizon must be from 1 to {LONGEST_HORIZON[frequency]} {frequency}s, not {horizon}.")


def has_labels(series: Series, labels: Iterable[tuple[str, str]]) -> bool:
    """Whether a series is the one that a user named, in any case and under any name of a country."""
    own = {countries.fold(name): text for name, text in (("indicator", series.indicator), *series.labels)}
    return all(_same(own.get(countries.fold(name), ""), text) for name, text in labels)


def _same(one: str, other: str) -> bool:
    if countries.fold(one) == countries.fold(other):
        return True
    code = countries.resolve(other)
    return code is not None and countries.resolve(one) == code
