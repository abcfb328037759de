"""The first settings file, and the way from the terminal to the set-up page."""

import html
import os
import sys
import threading
import webbrowser
from importlib import resources
from pathlib import Path
from string import Template

import tzlocal

from forenote.core.errors import SettingsError
from forenote.settings.config import Config, parse
from forenote.settings.private_files import write_whole

DATA_FOLDER = "data"
_LINK_FILE = "forenote-setup.html"
_EXAMPLE = """\
# A CSV or workbook, a folder or a pattern. `forenote read FILE` shows how it is understood.
# [[source]]
# name = "applications"
# kind = "file"
# path = "data/applications.csv"
# credit = "Asylum Office"   # named in every message"""


def write_starter(path: Path, sources: str = "") -> None:
    """The commented settings, with these `[[source]]` blocks."""
    starter = Template(resources.files("forenote.service").joinpath("starter.toml").read_text("utf-8"))
    text = starter.substitute(timezone=_timezone(), sources=sources.strip() or _EXAMPLE, folder=DATA_FOLDER)
    parse(path, text)
    (path.parent / DATA_FOLDER).mkdir(parents=True, exist_ok=True)
    write_whole(path, text.encode())


def offers_setup(config: Config, asked: bool) -> bool:
    """Unasked, only where there is nothing to watch and no login, so that no monitor in use gains a way in."""
    web = config.web
    if not asked:
        return not (config.sources or config.kafka or web.login) and web.enabled and web.is_private
    if any(login.role == "admin" for login in web.login):
        raise SettingsError("There is an administrator. `forenote password NAME --role admin` makes another.")
    if not (web.enabled and web.is_private):
        raise SettingsError("--setup needs a page for this machine alone. Use `forenote password NAME --role admin`.")
    return True


def open_in_browser(link: str, folder: Path) -> None:
    """Through a private file, since other users of the machine can see a program's arguments."""
    has_screen = sys.platform in ("win32", "darwin") or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if has_screen and sys.stdout.isatty():
        path = folder / _LINK_FILE
        write_whole(path, f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">'.encode())
        threading.Thread(target=webbrowser.open, args=(path.as_uri(),), daemon=True).start()
        (tidying := threading.Timer(60, path.unlink, (True,))).daemon = True
        tidying.start()


def _timezone() -> str:
    try:
        name = tzlocal.get_localzone_name()
    except (LookupError, ValueError, OSError):
        name = ""
    return f'timezone = "{name}"' if name else '# timezone = "Europe/Rome"'
