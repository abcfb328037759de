"""What a user can ask for. Light to import, so that settings and options are checked before any model loads."""

import difflib
import pkgutil

from forenote.core.errors import SettingsError
from forenote.core.periods import Frequency
from forenote.forecasting import models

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
