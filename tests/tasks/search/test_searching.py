"""Promise: a search finds every active message in its scope, and nothing else."""

import json

from sqlalchemy import func, select, update

from offturn.store import tables
from offturn.tasks.jobs import scheduler
from offturn.tasks.search import indexing
from offturn.tenancy import new_token, token_hash
from tests.support.messages import assistant, user


def refs(hits):
    return [hit["ref"] for hit in hits]


def indexed(service):
    with service.service.database.read() as tx:
        return tx.execute(select(func.count()).select_from(tables.search_passages)).scalar()


def exchange(name, arguments, output):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = assistant(None, tool_calls=[{"id": "c", "type": "function", "function": function}])
    return [call, {"role": "tool", "tool_call_id": "c", "content": output}]


def test_a_hit_says_who_wrote_what_and_when(service, search):
    said = [user("I painted a sunrise", name="Ada"), assistant("Lovely")]
    service.wire.send("s", "turn", messages=said, at=1000)
    hit = {"session": "s", "ref": "m1", "role": "user", "speaker": "Ada", "at": 1000}
    hit |= {"title": None, "tenant": None}
    assert search("s", "paintings") == [{**hit, "text": "I painted a sunrise"}]


def test_words_are_found_in_any_script_and_in_identifiers(service, search):
    found_by = {
        "Your flight is PX991.": ["PX991", "px-991", "ＰＸ９９１"],
        "Take PX992 instead": ["px992"],
        "我的护照放在书房的抽屉里": ["护照", "我的护照在哪里？"],
        "来週は東京へ出張します": ["東京", "出張"],
        "京都のホテルで猫を見た": ["ホテル", "ﾎﾃﾙ", "猫"],
        "서울에서 만나요": ["서울"],
        "Встреча в Москве": ["москве"],
        "Meet at the Café Zürich": ["cafe zurich"],
        "Edit lib/errors.py and getUserName": ["errors.py", "get_user_name", "getusername"],
        "The Who": ["who"],
    }
    service.wire.send("s", "turn", messages=[user(text) for text in found_by])
    for text, queries in found_by.items():
        for query in queries:
            assert [hit["text"] for hit in search("s", query)] == [text], query


def test_other_forms_of_a_word_are_found_in_a_chat_of_many_languages(service, search):
    found_by = {
        "Я оставил запасные ключи у соседки.": "запасной ключ",
        "تركت المفاتيح في سيارتي": "السيارة",
        "والفاتورة وصلت أمس": "فاتورة",
        "Wir haben zwei Häuser gekauft.": "Haus",
        "That is all for now. Die Rechnungen liegen im Ordner.": "Wo ist die Rechnung?",
        "Les chevaux sont à l'hôtel": "cheval",
        "Me gustan estas canciones": "canción",
        "Kitapları İstanbul'da bıraktım": "kitap",
        "Asun isossa talossa": "talo",
        "Byliśmy w górach z książkami": "książka",
        "मैंने किताबों को रखा": "किताब",
        "Saya suka membaca": "baca",
    }
    service.wire.send("s", "turn", messages=[user(text) for text in found_by])
    for text, query in found_by.items():
        assert search("s", query)[0]["text"] == text, query


def test_english_is_not_stemmed_as_another_language(service, search):
    service.wire.send("s", "turn", messages=[user("The car is in the park")])
    assert search("s", "care parker") == []


def test_any_text_is_a_query(service, search):
    service.wire.send("s", "turn", messages=[user("plain \0 \ud800 words")])
    for query in ('"plain', "plain AND NOT", "plain* -x NEAR(a b)", "!plain & ':* \\", "plain\0"):
        assert refs(search("s", query)) == ["m1"], query
    for query in ("", "  ", "%", "'; --", "x" * 10_000):
        assert search("s", query) == []


def test_more_and_rarer_words_rank_higher(service, search):
    texts = ["red kite", *["filler"] * 4, "red car", *["filler"] * 4, "red bus", "blue"]
    service.wire.send("s", "turn", messages=[user(text) for text in texts])
    assert refs(search("s", "red kite")) == ["m1", "m11", "m6"]
    assert refs(search("s", "red kite", limit=1)) == ["m1"]


def test_a_query_that_names_a_speaker_or_a_month_prefers_their_messages(service, search):
    march, june = 1_772_600_000, 1_780_600_000
    for name, at in (("Ada", march), ("Bob", june), ("Cy", june + 40 * 86_400)):
        said = [user("budget", name=name), *[assistant("filler")] * 4]
        service.wire.send("s", "turn", messages=said, at=at)
    for query, first in {
        "budget": "m11",
        "the budget in March": "m1",
        "Bob's budget": "m6",
    }.items():
        assert refs(search("s", query))[0] == first


def test_compacted_messages_are_found(service, search):
    said = [each for n in range(30) for each in (user(f"ask{n} " * 30), assistant("Done."))]
    service.wire.send("s", "turn", messages=said)
    token = service.wire.begin("s", "compact")
    service.run_jobs()
    assert "m1" in service.wire.reply(token)["source_ids"]
    assert refs(search("s", "ask0")) == ["m1"]


def test_undone_and_replaced_text_is_never_found(service, search):
    wire = service.wire
    wire.send("s", "turn", owner="o", messages=[user("keep pear"), assistant("Ok"), user("pear")])
    assert len(search("s", "pear")) == 2
    wire.send("s", "rewind")
    wire.ok("s", "turn", messages=[user("plum")])
    assert refs(search(None, "pear plum", owner="o")) == ["m4", "m1"]
    wire.send("s", "sync", messages=[user("fig")])
    assert refs(search("s", "pear plum fig")) == ["m5"]
    assert indexed(service) == 1


def test_erased_text_leaves_the_index_at_once(service, search):
    service.wire.send("s", "turn", messages=[user("pear"), assistant("plum"), user("fig")])
    assert search("s", "plum")
    service.wire.ok("s", "erase", message_ids=["m2"])
    assert sorted(refs(search("s", "pear plum fig erased"))) == ["m1", "m3"]
    assert indexed(service) == 2


def test_delete_empties_the_index(service, search):
    service.wire.send("s", "turn", owner="o", messages=[user("secret")])
    assert search("s", "secret")
    service.wire.ok("s", "delete")
    assert indexed(service) == 0
    assert service.wire.refused("s", "search", query="secret")["code"] == "not_found"
    service.wire.ok("s", "turn", owner="o", messages=[user("fresh")])
    assert refs(search(None, "secret fresh", owner="o")) == ["m2"]


def test_a_search_stays_within_its_session_or_owner(service, search):
    def sessions(session, **fields):
        return sorted(hit["session"] for hit in search(session, "tulip", **fields))

    for session, owner in (("a", "ann"), ("b", "ann"), ("c", "bob"), ("ann", None)):
        service.wire.ok(session, "turn", owner=owner, messages=[user("tulip")])
    assert (sessions("a"), sessions("ann")) == (["a"], ["ann"])
    assert sessions(None, owner="ann") == ["a", "b"]
    service.wire.ok("b", "configure", new_owner="bob")
    assert sessions(None, owner="ann") == ["a"]
    assert sessions(None, owner="bob") == ["b", "c"]
    assert service.wire.refused("a", "search", query="x", owner="bob")["code"] == "not_found"
    assert service.wire.refused(None, "search", query="x")["code"] == "invalid"


def test_all_of_a_tenants_sessions_are_searched_and_no_others(service, search):
    def found(**fields):
        hits = search(None, "tulip", all_owners=True, **fields)
        return sorted((hit["tenant"] or "", hit["session"], hit["title"]) for hit in hits)

    wire = service.wire
    wire.ok(None, "tenant_set", name="acme", create=True, token_hash=token_hash(new_token()))
    for session, fields in (("a", {"owner": "o"}), ("b", {}), ("a", {"tenant": "acme"})):
        wire.ok(session, "turn", messages=[user("tulip")], **fields)
    wire.ok("b", "rename", title="Bulbs")
    own, acmes = [("", "a", None), ("", "b", "Bulbs")], [("acme", "a", None)]
    assert found(all_tenants=True) == own + acmes
    assert (found(), found(tenant="acme", all_tenants=True)) == (own, acmes)


def test_a_search_of_all_sessions_says_while_indexing_is_behind(service):
    def search():
        reply = service.wire.ok(None, "search", query="tulip", all_owners=True)
        return reply["indexing"], [hit["session"] for hit in reply["hits"]]

    service.wire.ok("oldest", "turn", owner="o", messages=[user("tulip")])
    service.advance(60)
    for number in range(indexing.STEP_SESSIONS):
        service.wire.send(f"s{number}", "turn", owner=f"o{number}", messages=[user("rose")])
    service.take_in()
    assert search() == (True, [])
    assert search() == (False, ["oldest"])


def test_undone_text_is_not_found_while_the_index_is_behind(service, search):
    service.wire.send("s", "turn", messages=[user("tulip"), assistant("Yes"), user("tulip")])
    assert len(search("s", "tulip")) == 2
    service.wire.ok("s", "rewind")
    service.advance(60)
    for number in range(indexing.STEP_SESSIONS):
        service.wire.send(f"s{number}", "turn", messages=[user("rose")])
    service.take_in()
    assert refs(search(None, "tulip", all_owners=True, limit=1)) == ["m1"]


def test_an_old_passage_with_all_the_words_is_found_among_many_with_one(service, search):
    said = [user("red kite"), *[user("red"), user("kite")] * 1000]
    service.wire.send("s", "turn", messages=said)
    assert refs(search("s", "red kite", limit=1)) == ["m1"]


def test_an_earlier_releases_index_is_built_again_in_the_background(service, search):
    service.wire.send("s", "turn", messages=[user("Запасные ключи")])
    assert search("s", "ключи")

    def as_released(tx):
        tx.execute(update(tables.search_progress).values(version=None))
        tx.execute(update(tables.search_passages).values(words=0))

    service.service.database.write(as_released)
    service.advance(60)
    list(scheduler.periodic_tasks(service.service))
    with service.service.database.read() as tx:
        assert tx.execute(select(tables.search_passages.c.words)).scalars().all() == [2]


def test_a_fork_is_found_and_outlives_its_source(service, search):
    service.wire.send("a", "turn", owner="o", messages=[user("tulip"), assistant("Yes")])
    assert search("a", "tulip")
    service.wire.ok("b", "fork", source="a", owner="o")
    assert sorted(hit["session"] for hit in search(None, "tulip", owner="o")) == ["a", "b"]
    service.wire.ok("a", "delete")
    assert [hit["session"] for hit in search(None, "tulip", owner="o")] == ["b"]


def test_a_long_result_gives_its_best_passage_once(service, search):
    log = "\n".join(f"step {n} {'failed E4417' if n == 400 else 'passed'}" for n in range(900))
    service.wire.send("s", "turn", messages=[user("Go"), *exchange("run", {"cmd": "a\nmake"}, log)])
    (hit,) = search("s", "step E4417")
    assert (hit["ref"], hit["role"]) == ("m3", "tool")
    assert "\nstep 400 failed E4417\n" in hit["text"]
    assert len(hit["text"]) < 810
    assert refs(search("s", "make")) == ["m2"]


def test_a_models_own_searches_are_not_found(service, search):
    call, result = exchange("mcp__offturn__search_history", {"query": "tulip"}, "m1 user: tulip")
    service.wire.send("s", "turn", messages=[user("tulip"), call])
    assert refs(search("s", "tulip")) == ["m1"]
    service.wire.send("s", "turn", messages=[result])
    assert refs(search("s", "tulip")) == ["m1"]


def test_a_search_waits_while_a_job_indexes_a_large_backlog(service, search):
    lines = [f"{n} {'-' * 200}" for n in range(3 * indexing.STEP_CHARACTERS // 200)]
    service.wire.send("s", "turn", messages=[assistant("\n".join(lines)), user("the end")])
    last = str(len(lines) - 1)
    assert sorted(refs(search("s", f"{last} end"))) == ["m1", "m2"]
    assert indexed(service) == len(lines) // 3 + 1 + (len(lines) % 3 > 0)
    for number in range(3 * indexing.STEP_SESSIONS):
        service.wire.send(f"s{number}", "turn", owner="o", messages=[user("tulip")])
    service.take_in()
    assert len(search(None, "tulip", owner="o", limit=100)) == 3 * indexing.STEP_SESSIONS


def test_a_turn_indexes_nothing_and_idle_sessions_are_indexed_in_the_background(service):
    for number in range(20):
        service.wire.ok(f"s{number}", "turn", messages=[user("tulip"), assistant("rose")])
    list(scheduler.periodic_tasks(service.service))
    assert indexed(service) == 0
    service.advance(60)
    list(scheduler.periodic_tasks(service.service))
    assert indexed(service) == 40
