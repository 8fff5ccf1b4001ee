"""Promise: old and new workers serve side by side, and a release can be rolled back.

The next release is made up. It is this one with a further migration, which only adds.
"""

import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg

from offturn import Client
from offturn.store import schema
from tests.support.messages import user
from tests.support.waiting import eventually

NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "{new:04}", "{old:04}"

def upgrade():
    for table in ("messages", "sessions", "receipts"):
        op.add_column(table, sa.Column("mood", sa.Text(), nullable=False, server_default="calm"))
    op.create_table("moods", sa.Column("name", sa.Text(), primary_key=True))
"""
NEXT_WORKER = """
import pathlib, sys
from offturn.store import schema
from offturn.__main__ import run

schema.MIGRATIONS, sys.argv = pathlib.Path(sys.argv[1]), ["offturn", "worker"]
run()
"""


def test_an_upgrade_and_a_rollback_under_load_lose_nothing(cluster, stack, tmp_path):
    folder, old = shutil.copytree(schema.MIGRATIONS, tmp_path / "next"), schema.latest()
    migration = NEXT_MIGRATION.format(old=old, new=old + 1)
    (folder / f"versions/{old + 1:04}_moods.py").write_text(migration)
    service, stop, sent = cluster(1), threading.Event(), [0] * 8
    client = stack.enter_context(Client(service.url, prefix=service.prefix, timeout=120))

    def chat(number):
        while not stop.wait(0.02):
            client.turn(f"s{number}", [user(f"Message {sent[number]}")])
            sent[number] += 1

    def all_go_on():
        before = sent.copy()
        eventually(lambda: all(now > then + 2 for now, then in zip(sent, before, strict=True)), 60)

    with ThreadPoolExecutor(len(sent)) as pool:
        chats = [pool.submit(chat, number) for number in range(len(sent))]
        try:
            for command in ((sys.executable, "-c", NEXT_WORKER, folder), service.command):
                previous, service.command = service.workers[-1], command
                service.start()
                all_go_on()
                previous.terminate()
                assert previous.wait(60) == 0
                all_go_on()
        finally:
            stop.set()
    assert [each.exception() for each in chats] == [None] * len(chats)
    for number, count in enumerate(sent):
        stored = client.export(f"s{number}").messages
        assert stored == [user(f"Message {each}") for each in range(count)]
    with psycopg.connect(service.environment["OFFTURN_DATABASE_URL"]) as connection:
        moods = connection.execute("SELECT mood, count(*) FROM messages GROUP BY mood").fetchall()
    assert moods == [("calm", sum(sent))]
