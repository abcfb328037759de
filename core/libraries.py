"""Libraries that are slow to import, and that a round with nothing new does not use. Each is imported at its first use.

Annotations that name one of their types are written in quotes, since Python would otherwise evaluate them at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["pd", "special"]


class _Deferred:
    """Unlike `importlib.util.LazyLoader` before Python 3.12, it may be first used by two threads at once."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):  # Tools that look over a module's globals ask for these.
            raise AttributeError(name)
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    import pandas as pd
    from scipy import special
else:
    pd, special = _Deferred("pandas"), _Deferred("scipy.special")
