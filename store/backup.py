"""A consistent copy of the store, made while the service runs."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from forenote.core.errors import StoreError
from forenote.store.database import Store


def back_up(store: Store, file: Path) -> None:
    file.touch(0o600)
    (_copy_sqlite if store.is_sqlite else _dump_postgresql)(store, file)


def _copy_sqlite(store: Store, draft: Path) -> None:
    try:
        with closing(sqlite3.connect(store.name)) as live, closing(sqlite3.connect(draft)) as copy:
            live.backup(copy)
            (verdict,) = copy.execute("PRAGMA quick_check").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise StoreError(f"No backup was made: {verdict}")


def _dump_postgresql(store: Store, draft: Path) -> None:
    program = shutil.which("pg_dump")
    if program is None:
        raise StoreError("A backup of PostgreSQL needs its pg_dump program on the PATH.")
    url = store.engine.url
    # The password goes by the environment: anyone can read a command line.
    secret = url.password or url.query.get("password")
    bare = url._replace(drivername="postgresql", password=None).difference_update_query(["password"])
    done = subprocess.run(
        [program, "--format=custom", "--no-password", f"--file={draft}", f"--dbname={bare.render_as_string()}"],
        env=os.environ | ({"PGPASSWORD": str(secret)} if secret else {}),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        raise StoreError(f"No backup was made: {done.stderr.strip()}")
