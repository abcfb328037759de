"""A small monitor on the demo's simulated data, so that the web page and the analyst's commands can be tried."""

from pathlib import Path

from forenote.core import SETTINGS_FILE
from forenote.service.loop import Service
from forenote.settings.config import STORE_FILE, load

DATA_FILE, CONFLICT_FILE, NEWS_FILE = "simulated.csv", "simulated-conflict.csv", "simulated-news.csv"

_COUNTS = f"""\
# Written by `forenote demo`. While this file is unchanged, the next demo replaces it and {STORE_FILE}.

[[source]]
name = "demo"
kind = "file"
path = "{DATA_FILE}"
credit = "Forenote's demo (simulated data)"
"""
"""All that the demos before 0.5 wrote."""
_SIGNAL = """
[[source]]
name = "{name}"
kind = "file"
path = "{path}"
role = "event"
credit = "Forenote's demo (simulated data)"

[[watchlist.signal]]
source = "{name}"
kind = "{name}"
"""
_SETTINGS = _COUNTS + _SIGNAL.format(name="conflict", path=CONFLICT_FILE) + _SIGNAL.format(name="news", path=NEWS_FILE)


def set_up(folder: Path) -> bool:
    """False, with nothing touched, where the folder holds somebody's own settings or store."""
    settings = folder / SETTINGS_FILE
    ours = settings.exists() and settings.read_bytes() in (_SETTINGS.encode(), _COUNTS.encode())
    if not ours and (settings.exists() or (folder / STORE_FILE).exists()):
        return False
    for ending in ("", "-wal", "-shm"):
        (folder / f"{STORE_FILE}{ending}").unlink(missing_ok=True)
    settings.write_bytes(_SETTINGS.encode())
    config = load(settings)
    with config.open_store() as store, Service(config, store) as service:
        service.once()
    return True
