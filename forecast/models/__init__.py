"""The forecasters. Every module here that has a FORECASTER is one, under the module's name with hyphens."""

import importlib
import pkgutil
from functools import cache

from forenote.forecast.models.base import Forecaster


@cache
def forecasters() -> dict[str, Forecaster]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    modules = {name.replace("_", "-"): importlib.import_module(f"{__name__}.{name}") for name in names}
    return {name: module.FORECASTER for name, module in modules.items() if hasattr(module, "FORECASTER")}
