"""Forenote: an early-warning monitor for aggregate asylum and border counts.

`read`, `replay`, `forecast`, `plan`, `whatif`, `effect`, `reconcile`, `watchlist` and `Monitor` take a path or a
DataFrame, and give DataFrames. `report` writes the monthly report of a monitor. Each is imported when it is first used,
so `import forenote` takes no time.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forenote.api.effects import Effect, effect
    from forenote.api.forecasts import Forecasts, forecast
    from forenote.api.history import Replay, read, replay
    from forenote.api.monitor import Monitor
    from forenote.api.monthly import report
    from forenote.api.planning import BedPlan, plan
    from forenote.api.reconciling import Reconciliation, reconcile
    from forenote.api.watchlist import Watchlist, watchlist
    from forenote.api.whatif import WhatIf, whatif
    from forenote.core.errors import ForenoteError

_MODULES = {
    "api.effects": ("Effect", "effect"),
    "api.forecasts": ("Forecasts", "forecast"),
    "api.history": ("Replay", "read", "replay"),
    "api.monitor": ("Monitor",),
    "api.monthly": ("report",),
    "api.planning": ("BedPlan", "plan"),
    "api.reconciling": ("Reconciliation", "reconcile"),
    "api.watchlist": ("Watchlist", "watchlist"),
    "api.whatif": ("WhatIf", "whatif"),
    "core.errors": ("ForenoteError",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = [
    "BedPlan",
    "Effect",
    "Forecasts",
    "ForenoteError",
    "Monitor",
    "Reconciliation",
    "Replay",
    "Watchlist",
    "WhatIf",
    "effect",
    "forecast",
    "plan",
    "read",
    "reconcile",
    "replay",
    "report",
    "watchlist",
    "whatif",
]


def __dir__() -> list[str]:
    return __all__


def _export(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


if not TYPE_CHECKING:  # A type checker would take it to allow any name.
    __getattr__ = _export
