"""A request reaches only the sessions of its own credential, end user and tenant."""

import json
from uuid import uuid4

import pytest

from offturn.proofs import is_unguessable
from offturn.tenancy import new_token, token_hash
from tests.support.provider import Reply
from tests.support.proxied import OPENER, OWNER, SESSION, Chat
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    "naming",
    [
        lambda person: {"user": person},
        lambda person: {"safety_identifier": person},
        lambda person: {"metadata": {"user_id": person}},
        lambda person: {"headers": {"X-OpenWebUI-User-Id": person}},
        lambda person: {"headers": {OWNER: person}},
    ],
)
def test_end_users_of_one_key_have_their_own_owner_and_keep_their_session(rig, naming):
    rig.provider.script = [Reply("Sure.")] * 4
    alice, bob = (Chat(rig, "openai", **naming(person)) for person in ("alice", "bob"))
    for chat in (alice, bob, bob, alice):
        chat.say("Hi")
    assert len(set(alice.sessions)) == len(set(bob.sessions)) == 1
    assert OWNER.lower() not in rig.last.headers
    rig.client.delete_all(owner=alice.owner)
    assert rig.listed() == {bob.session}


def test_only_the_lasting_part_of_claude_codes_user_id_counts(rig):
    def owner_for(user_id):
        chat = Chat(rig, metadata={"user_id": user_id})
        chat.say("Hi")
        return chat.owner

    ids = [{"device_id": "d1", "account_uuid": "", "session_id": str(uuid4())} for _ in range(2)]
    assert len({owner_for(json.dumps(each)) for each in ids}) == 1
    assert len({owner_for(f"user_ab_account__session_{uuid4()}") for _ in range(2)}) == 1
    assert owner_for("web_session_1") != owner_for("web_session_2")


@pytest.mark.parametrize("headers", [{}, {SESSION: "chat-1"}, {SESSION: "chat-1", OWNER: "alice"}])
def test_different_keys_never_share_a_session_or_an_owner(rig, headers):
    rig.provider.script = [Reply("Sure.")] * 4
    one, two = (Chat(rig, key=key, headers=headers) for key in ("key-one", "key-two"))
    for text in (OPENER, "More"):
        one.say(text)
        two.say(text)
    assert len({*one.sessions, *two.sessions}) == 2
    assert one.owner != two.owner
    assert rig.said(one.session) == rig.said(two.session) == one.texts


def test_naming_anothers_session_or_owner_does_not_reach_it(rig):
    gateways = str(uuid4())
    rig.client.turn(gateways, {"role": "user", "content": "Private"})
    victim = Chat(rig, headers={OWNER: "alice"})
    victim.say("Private too")
    for name in (gateways, victim.session):
        other = Chat(rig, key="key-two", headers={SESSION: name, OWNER: victim.owner})
        other.say("Mine now")
        assert other.session != name
    assert rig.said(gateways) == ["Private"]
    assert rig.said(victim.session) == victim.texts


def test_our_headers_outrank_the_clients_and_may_be_sent_back(rig):
    named = Chat(rig, headers={SESSION: "ours", "x-claude-code-session-id": "theirs"})
    named.say("Hi")
    assert named.session == "ours"
    assert SESSION.lower() not in rig.last.headers
    for chat in (Chat(rig), Chat(rig, user="bob")):
        chat.say("Hi")
        chat.headers |= {SESSION: chat.session, OWNER: chat.owner}
        chat.say("More")
        chat.say("Again")
        assert len(set(chat.sessions)) == 1
        assert rig.said(chat.session) == chat.texts


@pytest.mark.parametrize(
    ("name", "thinking"), [("8324f78d-0118-49c0-b424-34737a06d4df", None), ("chat-1", "Hm.")]
)
def test_a_random_name_or_signature_outlives_a_change_of_credential(rig, name, thinking):
    rig.provider.script = [Reply("Noted.", thinking=thinking)] * 3
    chat, owners = Chat(rig, headers={SESSION: name}), set()
    for token in range(3):
        chat.headers["x-api-key"] = f"token-{token}"
        chat.say("Plan the hedge")
        owners.add(chat.owner)
    assert (set(chat.sessions), len(owners)) == ({name}, 1)
    assert rig.said(name) == chat.texts
    other_person = chat.aside(**{OWNER: "bob", "x-api-key": "token-9"})
    other_person.say("Mine")
    assert other_person.session != name


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("3f6b1c0a-5d42-4e9b-a7c8-20d9e41b7f55", True),
        ("toolu_01Vq8ZkTn3xWbR7yHc2LmPdF", True),
        ("ses_d355a9e02ffe3q2TLhEfY8AXwK", True),
        ("call_0", False),
        ("call_000000000000000000000017", False),
        ("00000000-0000-0000-0000-000000000001", False),
        ("1323802873036935168", False),
        ("user-123-chat-456-message-789-v2", False),
        ("ConversationWithAliceAboutTaxes2026", False),
    ],
)
def test_only_a_long_random_value_proves_anything(value, expected):
    assert is_unguessable(value) is expected


def test_a_tenants_token_gives_its_own_namespace_and_a_wrong_one_is_refused(rig, service):
    chats = []
    for tenant in ("acme", "globex"):
        token = new_token()
        service.wire.ok(None, "tenant_set", name=tenant, create=True, token_hash=token_hash(token))
        chat = Chat(rig, headers={"X-Offturn-Token": token, SESSION: "t-1", OWNER: "alice"})
        eventually(lambda chat=chat, tenant=tenant: chat.aside([]).ask(tenant).post().is_success)
        chat.say(tenant)
        chats.append(chat)
    assert {(chat.session, chat.owner) for chat in chats} == {("t-1", "alice")}
    assert "x-offturn-token" not in rig.last.headers
    for tenant, chat in zip(("acme", "globex"), chats, strict=True):
        assert rig.client.for_tenant(tenant).get("t-1").messages[0] == chat.history[0]
    assert Chat(rig, headers={"X-Offturn-Token": new_token()}).ask("Hi").post().status_code == 401
    assert rig.listed() == set()
