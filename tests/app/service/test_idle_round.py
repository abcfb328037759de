"""A round with nothing new. All figures are simulated."""

import subprocess
import sys

from tests.support.monitor import Monitor

_ROUND = """
import sys
from datetime import datetime
from forenote.service.loop import Service
from forenote.settings.config import load
config = load(sys.argv[1])
with config.open_store() as store, Service(config, store, lambda: datetime.fromisoformat(sys.argv[2])) as service:
    assert not service.once()
print(*sys.modules)
"""


def test_it_imports_no_library_that_it_does_not_use(tmp_path):
    monitor = Monitor(tmp_path, "", history=20, cron=True)
    assert monitor.run() == []
    loaded = subprocess.check_output([sys.executable, "-c", _ROUND, tmp_path, monitor.now.isoformat()], text=True)
    heavy = {"alembic", "apprise", "jinja2", "matplotlib", "pandas", "pyarrow", "requests", "scipy", "sklearn"}
    assert not heavy & set(loaded.split()), "import it where it is used, or through forenote.core.libraries"
