"""A history's trace outlives its session, and goes after the retention period."""

from offturn.store import bookmarks

DAY, KEY = 86_400, "a" * 32


def test_a_trace_keeps_a_key_closed_until_it_is_pruned(manual, database_url):
    rig = manual(database_url)

    def stays_open(session):
        rig.wire.ok(session, "turn", messages=[], system="Hi")
        rig.service.database.write(lambda tx: bookmarks.move(tx, session, [KEY], now=10 * DAY))
        found = rig.service.database.write(lambda tx: bookmarks.ending_with(tx, [KEY]))
        rig.wire.ok(session, "delete")
        return found == {KEY: session}

    def prune(day):
        rig.service.database.write(lambda tx: bookmarks.prune_traces(tx, before=day * DAY, limit=9))

    assert stays_open("first")
    prune(10)
    assert not stays_open("second")
    prune(11)
    assert stays_open("third")
