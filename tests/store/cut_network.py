"""Cuts a leader off from PostgreSQL, and prints how many seconds pass until the standby leads and the leader knows.

It must run in a network namespace of its own, as `unshare --net` gives. The leader gets a second one, and the two are
joined by a pair of virtual interfaces, so nothing here touches the machine's network.
"""

import subprocess
import sys
import time

from forenote.store import DBAPIError, database, messages
from forenote.store.database import Store
from forenote.store.leadership import Leadership
from tests.support.postgres import Postgres

SERVER, LEADER = "192.0.2.1", "192.0.2.2"


def ip(*commands):
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


def lead():
    print("apart", flush=True)
    url = input()
    ip(f"address add {LEADER}/24 dev leader", "link set leader up")
    store = Store(url)
    leadership, writing = Leadership(store), store.engine.connect()
    messages.lock(writing)  # It dies in the middle of a round.
    print(leadership.held(), flush=True)
    input()
    ip("link set leader down")
    print("cut", flush=True)
    try:
        leadership.held()
    except DBAPIError:
        print("knows", flush=True)
    input()  # It stays alive, so that only the silence can free its locks.


def stand_by():
    ip("link set lo up")
    server = Postgres()
    with (server.folder / "data/postgresql.conf").open("a") as file:
        file.write("listen_addresses='*'\n")
    with (server.folder / "data/pg_hba.conf").open("a") as file:
        file.write(f"host all all {LEADER}/32 scram-sha-256\n")
    command = ["unshare", "--net", sys.executable, "-m", __spec__.name, sys.argv[1], "lead"]
    with server, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as leader:

        def ask(line):
            print(line, file=leader.stdin, flush=True)
            return leader.stdout.readline().strip()

        try:
            url = server.new_database()
            assert leader.stdout.readline() == "apart\n"
            ip(f"link add server type veth peer name leader netns {leader.pid}")
            ip(f"address add {SERVER}/24 dev server", "link set server up")
            assert ask(url.replace("127.0.0.1", SERVER)) == "True"
            standby = Leadership(store := Store(url))
            assert not standby.held()
            assert ask("") == "cut"
            began = time.monotonic()
            while not standby.held():
                assert time.monotonic() - began < 120
                time.sleep(0.1)
            with store.write() as connection:
                messages.lock(connection)
            assert leader.stdout.readline() == "knows\n"
            print(round(time.monotonic() - began, 1))
        finally:
            leader.kill()


if __name__ == "__main__":
    database.SILENCE_SECONDS = int(sys.argv[1]) or database.SILENCE_SECONDS
    lead() if sys.argv[2:] else stand_by()
