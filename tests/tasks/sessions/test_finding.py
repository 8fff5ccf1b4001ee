"""An operator finds a session among all owners', and reads it from its end."""

from tests.support.wire import assistant, user


def test_pages_go_backwards_past_undone_messages_and_can_start_at_a_turn(manual, database_url):
    wire = manual(database_url).wire
    wire.ok("s", "turn", messages=[user("One"), assistant("1"), user("Oops"), assistant("?")])
    wire.ok("s", "rewind")
    wire.ok("s", "turn", messages=[user("Two"), assistant("2"), user("Three"), assistant("3")])
    last = wire.ok("s", "get", backwards=True, limit=3)
    first = wire.ok("s", "get", backwards=True, limit=3, cursor=last["next_cursor"])
    assert (first["message_ids"], last["message_ids"]) == (["m1", "m2", "m5"], ["m6", "m7", "m8"])
    assert first["next_cursor"] is None
    assert wire.ok("s", "get", turn=-1)["message_ids"] == ["m7", "m8"]
    assert wire.refused("s", "get", turn=3)["code"] == "nothing_to_undo"


def test_ids_and_other_owners_are_searched_only_on_request(manual, database_url):
    wire = manual(database_url).wire
    assert wire.ok(None, "search", query="ferry", all_owners=True)["hits"] == []
    for session, owner in (("Chat-A", "ann"), ("Chat-B", "bo"), ("loose", None)):
        wire.ok(session, "turn", owner=owner, messages=[user("Hi"), assistant("Take the ferry.")])
    assert wire.ok(None, "list", search="chat-a")["sessions"] == []
    (found,) = wire.ok(None, "list", search="chat-a", search_ids=True)["sessions"]
    assert found["session"] == "Chat-A"

    def holders(**scope):
        hits = wire.ok(None, "search", query="ferry", all_owners=True, **scope)["hits"]
        return sorted(each["session"] for each in hits)

    assert holders() == ["Chat-A", "Chat-B", "loose"]
    assert holders(owner="bo") == ["Chat-B"]
    assert wire.refused(None, "search", query="ferry")["code"] == "invalid"
