"""Starting and stopping the web server."""

import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from waitress import wasyncore
from waitress.server import create_server

from forenote.core.errors import SettingsError
from forenote.core.garbage import collect_garbage_rarely
from forenote.core.metrics import Metrics
from forenote.settings.config import Config
from forenote.store.database import Store
from forenote.web import application
from forenote.web.admin.first_login import Invitation

log = logging.getLogger(__name__)

_THREADS = 6
_LARGEST_READ = 64_000_000
"""Waitress refuses more than this with a bare line. Up to here, the application says what its limit is."""
_SWITCH_SECONDS = 0.0005
"""After each query a request waits this long for a thread that is judging figures. The default is ten times that."""


class Server:
    """Serves the page from threads of its own until `stop`. Port 0 takes any free one."""

    def __init__(
        self,
        config: Config,
        store: Store,
        metrics: Metrics,
        clock: Callable[[], datetime],
        invitation: Invitation | None = None,
    ) -> None:
        settings = config.web
        app = application.create(config, store, metrics, clock, invitation)
        self._sessions = app.extensions["forenote"].sessions
        listener = _listen(settings.host, settings.port)
        self.port: int = listener.getsockname()[1]
        self.address = settings.model_copy(update={"port": self.port}).address
        self._sockets: dict[int, Any] = {}
        self._server: Any = create_server(
            app,
            map=self._sockets,
            sockets=[listener],
            threads=_THREADS,
            ident="Forenote",
            url_prefix=urlsplit(settings.address).path,
            max_request_body_size=_LARGEST_READ,
        )
        # It warns whenever a request has to wait for a thread.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        collect_garbage_rarely()
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._thread = threading.Thread(target=self._server.run, name="web", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Lets the requests under way finish."""
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join(5)
        self._sessions.settle()


@contextmanager
def alongside(
    config: Config, store: Store, metrics: Metrics, clock: Callable[[], datetime], invitation: Invitation | None = None
) -> Iterator[str | None]:
    """Serve the page during the block, and give its address. If it cannot start, say why and give None."""
    server = None
    try:
        server = Server(config, store, metrics, clock, invitation) if config.web.enabled else None
    except SettingsError as error:
        if invitation:  # The page is then all that it was started for.
            raise
        log.warning("Alerts go on, but without the web page and metrics. %s", error)
    try:
        yield server.address if server else None
    finally:
        if server:
            server.stop()


def _listen(host: str, port: int) -> socket.socket:
    """Waitress would set SO_REUSEADDR before binding, which on Windows lets two servers take one port."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SettingsError(
            f"The web page cannot listen on {host}:{port}: {cause}. If Forenote is running already, the page is "
            "there. Otherwise set another host or port under [web]."
        ) from None
