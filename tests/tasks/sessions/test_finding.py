"""An operator finds a session among all owners', and reads it from its end."""

from tests.support.messages import assistant, user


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


def ids(wire, **fields):
    """Reads a list in pages of two."""
    found, cursor = [], None
    while True:
        page = wire.ok(None, "list", limit=2, cursor=cursor, **fields)
        found += [each["session"] for each in page["sessions"]]
        if not (cursor := page["next_cursor"]):
            return found


def test_an_id_is_found_in_any_letter_case_and_the_exact_one_comes_first(manual, database_url):
    wire = manual(database_url).wire
    odd = ["ÄRGER-1", "Жук", "a*[b]?", "^.+\\d$", "50%_off"]
    for session in ["chat-1", "chat-10", "chat-11", "CHAT-1", "chat-12", *odd]:
        wire.ok(session, "rename", title="Title")
    found = ids(wire, search=" Chat-1 ", search_ids=True)
    assert found == ["CHAT-1", "chat-1", "chat-12", "chat-11", "chat-10"]
    for search, session in zip(["ärger", "жУК", "*[B]?", "^.+\\", "%_"], odd, strict=True):
        assert ids(wire, search=search, search_ids=True) == [session]


def test_an_owner_is_found_by_a_part_of_the_name_and_exactly_if_that_exists(manual, database_url):
    wire = manual(database_url).wire
    for session, owner in enumerate(["Östen@Example.com", "ada", "Adam", "ada", None]):
        wire.ok(session, "rename", title=f"Title {session}", owner=owner)
    assert ids(wire, owner_search="östen@") == ids(wire, search="ÖSTEN", search_ids=True) == ["0"]
    assert ids(wire, owner_search="ADA") == ["3", "2", "1"]
    assert ids(wire, owner_search="ada") == ["3", "1"]
    assert wire.ok(None, "list", owner_search="ada")["owners"] == ["ada", "Adam"]


def test_a_list_keeps_to_its_tenant_whose_name_is_no_part_of_an_id(manual, database_url):
    wire = manual(database_url).wire
    wire.ok(None, "tenant_set", name="acme", create=True, token_hash="0" * 64)
    for tenant, session in [(None, "t-0"), *(("acme", f"t-{n}") for n in (1, 10, 11))]:
        wire.ok(session, "rename", title=session, owner=f"ann-{session}", tenant=tenant)
    assert ids(wire) == ids(wire, search="t-", search_ids=True) == ["t-0"]
    assert ids(wire, tenant="acme", search="T-1", search_ids=True) == ["t-1", "t-11", "t-10"]
    assert ids(wire, tenant="acme", search="acme", search_ids=True) == []
    assert wire.ok(None, "list", owner_search="ann")["owners"] == ["ann-t-0"]
    assert wire.ok(None, "list", owner_search="t-10", tenant="acme")["owners"] == ["ann-t-10"]
