"""Service tests share one calm history. Fitting models to it and drawing it cost most, and both are pure."""

import pickle
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from forenote.alerts import compose
from forenote.forecasting import state_space
from forenote.reports import language

_fit, _picture = state_space._fit, compose._picture
_fits, _pictures = {}, {}


@contextmanager
def reusing():
    """Within it, a process makes the same fit or picture only once. No result changes."""
    with patch.object(state_space, "_fit", _reused_fit), patch.object(compose, "_picture", _reused_picture):
        yield


def _reused_fit(candidate, past):
    if (key := (candidate, past.tobytes())) not in _fits:
        fit = _fit(candidate, past)
        if not isinstance(candidate, partial):  # A closure is never seen again.
            return fit
        _fits[key] = fit
    return _fits[key]


def _reused_picture(charts):
    if (key := (language._in_force.get(), pickle.dumps(charts))) not in _pictures:
        _pictures[key] = _picture(charts)
    return _pictures[key]
