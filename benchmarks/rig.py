"""The real service in a scratch folder, with a clock to move and a webhook on loopback that counts messages."""

import os
import threading
import time
from contextlib import ExitStack
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Self

from forenote.service.loop import Service
from forenote.settings.config import load


class Rig:
    def __init__(self, folder: Path, settings: str, now: datetime, forecasts: bool = False) -> None:
        self.folder, self.now, self.received, self._stack = folder, now, 0, ExitStack()
        rig = self

        class Hook(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                rig.received += 1
                self.send_response(204)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                """Nothing is logged."""

        server = self._stack.enter_context(HTTPServer(("127.0.0.1", 0), Hook))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._stack.callback(server.shutdown)
        channel = f'[[channel]]\nname = "hook"\nurl = "json://127.0.0.1:{server.server_port}/"'
        self.save(
            "forenote.toml", f'timezone = "UTC"\n{settings}\n{channel}\n[forecast]\nenabled = {str(forecasts).lower()}'
        )
        config = load(folder)
        self.store = self._stack.enter_context(config.open_store())
        self.service = self._stack.enter_context(Service(config, self.store, lambda: self.now))

    def save(self, name: str, text: str) -> None:
        """As a file that was finished a while ago, so that the reader does not wait for its writer."""
        (self.folder / name).write_text(text, "utf-8")
        os.utime(self.folder / name, (time.time() - 600,) * 2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
