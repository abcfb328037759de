"""The store as it is installed: dead hosts, restricted logins, other encodings and network shares."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from forenote.core.errors import StoreError
from forenote.ingest.sources.sql import sqlite_uri
from forenote.store import database, sources
from forenote.store.database import Store, is_on_network_share
from tests.support.needs import ROOT

MOUNTS = """/dev/sda1 / ext4 rw 0 0
//files/unit /mnt/unit\\040drive cifs rw 0 0
files:/home /home nfs4 rw 0 0
/dev/sdb1 /home/ana/local ext4 rw 0 0
"""


@pytest.mark.usefixtures("postgres_server")
def test_the_standby_takes_over_when_the_leaders_network_is_cut():
    """With a tenth of the real wait. `python -m tests.store.cut_network 0` under unshare waits it all."""
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("network namespaces need Linux, iproute2 and root")
    command = ["unshare", "--net", sys.executable, "-m", "tests.store.cut_network", "4"]
    seconds = float(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    assert seconds - 4 + database.SILENCE_SECONDS < 120


def test_a_login_that_cannot_create_tables_is_told_what_to_ask_for(postgres_server, postgres_url):
    name = postgres_url.rpartition("/")[2]
    postgres_server.execute(
        f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2'; REVOKE ALL ON SCHEMA public FROM PUBLIC", name
    )
    url = postgres_url.replace(f"forenote:{postgres_server.password}", f"{name}:hunter2")
    for grant in ("SELECT 1", f"GRANT USAGE ON SCHEMA public TO {name}"):
        postgres_server.execute(grant, name)
        with pytest.raises(StoreError, match="may not create") as caught:
            Store(url)
    assert "hunter2" not in str(caught.value)
    postgres_server.execute(str(caught.value).partition("run there: ")[2], name)
    Store(url).close()


@pytest.mark.parametrize("encoding", ["UTF8", "SQL_ASCII"])
def test_any_letter_is_kept_whatever_the_clients_default_encoding(postgres_server, monkeypatch, encoding):
    postgres_server.execute(f"CREATE DATABASE in_{encoding} ENCODING '{encoding}' TEMPLATE template0")
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with Store(postgres_server.url(f"in_{encoding.lower()}")) as store, store.write() as connection:
        sources.save(connection, "Λέσβος", credit="Łódź")
        assert sources.credits(connection) == {"Λέσβος": "Łódź"}


def test_a_new_database_that_lacks_letters_is_refused(postgres_server):
    postgres_server.execute("CREATE DATABASE western ENCODING 'WIN1252' TEMPLATE template0")
    with pytest.raises(StoreError, match="ENCODING 'UTF8'"):
        Store(postgres_server.url("western"))


@pytest.mark.parametrize(
    ("path", "shared"),
    [
        (PureWindowsPath(r"\\files\unit\forenote.db"), True),
        (PureWindowsPath(r"\\?\UNC\files\unit\forenote.db"), True),
        (PureWindowsPath(r"\\?\C:\unit\forenote.db"), False),
        (PureWindowsPath(r"C:\unit\forenote.db"), False),
        (PurePosixPath("/mnt/unit drive/forenote.db"), True),
        (PurePosixPath("/home/ana/forenote.db"), True),
        (PurePosixPath("/home/ana/local/forenote.db"), False),
        (PurePosixPath("/homely/forenote.db"), False),
    ],
    ids=str,
)
def test_network_shares_are_known(path, shared):
    assert is_on_network_share(path, MOUNTS) is shared


def test_a_store_on_a_network_share_is_refused_with_the_way_out(tmp_path, monkeypatch):
    (tmp_path / "mounts").write_text(f"files:/unit {tmp_path.resolve()} nfs4 rw 0 0\n")
    monkeypatch.setattr(database, "_MOUNTS", tmp_path / "mounts")
    with pytest.raises(StoreError, match=r"network share.*\[database\]"):
        Store(tmp_path / "forenote.db")
    assert not (tmp_path / "forenote.db").exists()


def test_the_sql_source_names_a_windows_share_as_sqlite_needs(tmp_path):
    assert sqlite_uri(PureWindowsPath(r"\\files\unit\in take#1.db")) == "file:////files/unit/in%20take%231.db"
    assert sqlite_uri(PureWindowsPath(r"C:\unit\intake.db")) == "file:///C:/unit/intake.db"
    sqlite3.connect(tmp_path / "in take#1.db").close()
    with closing(
        sqlite3.connect(sqlite_uri(PurePosixPath(f"/{tmp_path}/in take#1.db")) + "?mode=ro", uri=True)
    ) as opened:
        assert opened.execute("SELECT 1").fetchone() == (1,)
