"""Promise: `recall_from: owner` reads the named owner's other sessions, while they are theirs."""

import pytest
from sqlalchemy import select

from offturn.store import tables
from offturn.tenancy import new_token, token_hash
from tests.support.messages import assistant, user

FACT, ASK = "My passport is in the walnut desk.", "Where is my passport?"


@pytest.fixture
def wire(service):
    service.wire.ok("old", "turn", owner="ana", messages=[user(FACT), assistant("Noted.")], at=1000)
    return service.wire


def context(wire, session="new", *, recall_from="owner", owner="ana", **fields):
    wire.ok(session, "configure", owner=owner, settings={"recall_from": recall_from}, **fields)
    wire.ok(session, "turn", messages=[user(ASK)], **fields)
    return wire.ok(session, "context", **fields)["messages"][-1]["content"]


def test_another_session_is_quoted_without_a_ref_and_its_text_is_not_copied(service, wire):
    assert f"\nThu 1970-01-01\n(another chat) user: {FACT}\n" in context(wire)
    with service.service.database.read() as tx:
        assert "walnut" not in str(tx.execute(select(tables.views)).all())


def test_a_change_in_a_third_session_follows_the_statement(wire):
    wire.ok("later", "turn", owner="ana", messages=[user("I emptied the walnut desk.")], at=99_000)
    text = context(wire)
    assert text.index(FACT) < text.index("Fri 1970-01-02") < text.index("emptied")


def test_nothing_is_quoted_by_default_or_across_owners_or_tenants(wire):
    wire.ok(None, "tenant_set", name="acme", create=True, token_hash=token_hash(new_token()))
    assert context(wire, "a", recall_from="session") == ASK
    assert context(wire, "b", owner="bob") == ASK
    assert context(wire, "c", owner=None) == ASK
    assert context(wire, "d", tenant="acme") == ASK


@pytest.mark.parametrize("inferred", ["old", "new"])
def test_an_owner_that_was_only_inferred_does_not_count(service, wire, inferred):
    def infer(tx):
        tx.lock([inferred], now=0)
        tx.sessions[inferred].owner_is_inferred = True

    wire.ok("new", "configure", owner="ana", settings={})
    service.service.database.write(infer)
    assert context(wire, owner=None) == ASK


def test_a_quotation_stays_while_its_source_goes_on(wire):
    first = context(wire)
    wire.ok("old", "turn", messages=[user("And my visa?")])
    wire.ok("new", "turn", messages=[assistant("At home."), user("Thanks")])
    assert wire.ok("new", "context")["messages"][0]["content"] == first


@pytest.mark.parametrize(
    ("type", "fields"),
    [
        ("delete", {}),
        ("rewind", {}),
        ("erase", {"message_ids": ["m1"]}),
        ("configure", {"new_owner": "bob"}),
    ],
)
def test_a_quotation_goes_with_its_source(wire, type, fields):
    assert FACT in context(wire)
    wire.ok("new", "turn", messages=[assistant("At home."), user("Thanks")])
    wire.ok("old", type, **fields)
    assert FACT not in str(wire.ok("new", "context")["messages"])


def test_the_models_search_reads_what_recall_reads(wire, search):
    context(wire)
    assert search("new", "walnut") == []
    assert [hit["session"] for hit in search("new", "walnut", like_recall=True)] == ["old"]
    wire.ok("new", "configure", settings={"recall_from": "session"})
    assert search("new", "walnut", like_recall=True) == []
