"""Every context follows the providers' rules, and resuming gives what rendering afresh would."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from offturn.context import count_messages
from offturn.context.history import Compaction, History
from offturn.context.render.layout import BLANK_ASK
from offturn.context.render.render import ACKNOWLEDGEMENT, render
from offturn.messages.formats.marks import place_cache_marks
from tests.support import sdk_shapes, validator
from tests.support.messages import (
    FORMATS,
    assistant,
    calls,
    image,
    output_message,
    reasoning_item,
    results,
    server_call,
    server_result,
    text,
    user,
)
from tests.support.rendering import as_context, entries, served

ADDITION = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "refunds"}}
BY_CODE = {"caller": {"type": "code_execution_20260120", "tool_id": "s"}}


def system(content, **more):
    return {"role": "system", "content": content, **more}


def use(id, **more):
    return {"type": "tool_use", "id": id, "name": "lookup", "input": {}, **more}


@pytest.mark.parametrize(
    "message",
    [
        system([ADDITION]),
        system("Answer in French.", clear_at="next_user_message"),
        {"role": "system", "output_config": {"effort": "low"}},
    ],
)
def test_a_system_message_that_only_anthropic_has_keeps_its_place(message):
    history = [user("Refund?"), message, assistant("Yes"), user("Thanks")]
    context = served(history, "anthropic", system="Be brief.")
    assert (context["system"], context["messages"]) == ("Be brief.", history)


def test_a_plain_system_message_keeps_its_place_only_if_its_format_was_declared():
    history = [user("Hi"), system("Be kind."), assistant("Hello")]
    assert served(history, "anthropic", declared="anthropic")["messages"] == history
    assert served(history, "anthropic")["system"] == "Be kind."


def test_an_added_tool_outlasts_a_compaction_and_still_follows_a_user_message():
    passing = system("Only now.", clear_at="next_user_message")
    history = [user("1"), system([ADDITION]), passing, assistant("1"), user("2"), assistant("2")]
    compaction = Compaction(upto=6, summary="Two asks.", last_user=5)
    messages = served([*history, user("3")], "anthropic", compaction=compaction)["messages"]
    assert messages[1:] == [system([ADDITION]), assistant(ACKNOWLEDGEMENT), user("3")]


def test_system_messages_that_a_trim_brings_together_are_joined_behind_a_user_message():
    turns = [[user(n), system([ADDITION]), assistant(n)] for n in "123"]
    history = [message for turn in turns for message in turn]
    messages = served([*history, user("4")], "anthropic", compaction=Compaction(upto=6))["messages"]
    assert system([ADDITION, ADDITION]) in messages
    opening = served([*history, user("4")], "anthropic", compaction=Compaction(upto=1))["messages"]
    assert [each["role"] for each in opening[:3]] == ["user", "system", "assistant"]


def test_what_precedes_anthropics_own_compaction_is_served_but_not_counted():
    compacted = assistant([{"type": "compaction", "content": "A long file."}, text("Read.")])
    active = History(entries=entries([user("word " * 5000), compacted, user("Next")]))
    rendered = render(active, "anthropic")
    assert len(rendered.messages) == 3
    assert rendered.estimate < 50


def test_geminis_stale_signature_gives_way_to_the_one_that_it_takes_instead():
    (asking,) = calls("openai", "a")
    asking["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln" * 500}}
    history = [user("1"), user("2"), asking, *results("openai", a="x")]
    assert served(history, "openai")["messages"] == history
    assert count_messages([asking]) > 400
    (call,) = served(history, "openai", compaction=Compaction(upto=1))["messages"][1]["tool_calls"]
    assert call["extra_content"]["google"]["thought_signature"].startswith("skip_")


@pytest.mark.parametrize("format", ["openai", "anthropic"])
@pytest.mark.parametrize(
    "compaction",
    [
        Compaction(upto=4, summary="Two asks."),
        Compaction(upto=3, summary="Two asks.", pinned=[3]),
        Compaction(upto=4, opening=[1]),
        Compaction(upto=3, opening=[1, 2]),
    ],
)
def test_a_compaction_leaves_roles_alternating(format, compaction):
    history = [each for n in "123" for each in (user(n), assistant(n))]
    validator.check_alternates(served([*history, user("4")], format, compaction=compaction))


def test_a_released_compaction_is_served_as_it_was():
    compaction = Compaction(upto=2, summary="One ask.", alternates=False)
    context = served([user("1"), assistant("1"), user("2")], "anthropic", compaction=compaction)
    assert [each["role"] for each in context["messages"]] == ["user", "user"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("blank", [" \n", None, [], [text("")]])
def test_a_blank_ask_never_leaves_the_assistant_last(format, blank):
    history = [user("Hi"), assistant("Hello"), user(blank)]
    first = served(history, format)
    assert first["messages"][-1] == user(BLANK_ASK)
    assert validator.begins_with(served([*history, assistant("Yes?"), user("Go")], format), first)


def test_a_pending_server_call_is_served_only_while_its_turn_can_go_on():
    reply = assistant([text("Running"), server_call("s", "code_execution"), use("a", **BY_CODE)])
    history = [user("Go"), reply, *results("anthropic", a="1")]
    assert served(history, "anthropic")["messages"] == history
    interrupted = served([*history, user("Stop")], "anthropic")
    assert interrupted["messages"][1] == assistant([text("Running"), use("a")])
    assert "provider's own tools" in interrupted["unconverted"][0]


def test_a_server_result_whose_call_was_compacted_is_left_out():
    history = [
        user("Go"),
        assistant([server_call("s")]),
        assistant([server_result("s"), text("6")]),
    ]
    compaction = Compaction(upto=2, pinned=[1])
    messages = served(history, "anthropic", compaction=compaction)["messages"]
    assert messages == [user("Go"), assistant([text("6")])]


def test_a_result_that_goes_to_code_takes_no_cache_mark():
    reply = assistant([server_call("s", "code_execution"), use("a", **BY_CODE)])
    _, marked = place_cache_marks(None, [user("Go"), reply, *results("anthropic", a="1")])
    assert marked[2:] == results("anthropic", a="1")
    assert "cache_control" not in marked[1]["content"][1]


@pytest.mark.parametrize(
    "call",
    [
        assistant([use("a", toolset_name="browser")]),
        {"type": "custom_tool_call", "call_id": "a", "name": "patch", "input": "x"},
        {"type": "computer_call", "call_id": "a", "id": "c", "action": {"type": "screenshot"}},
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "local_shell_call", "call_id": "a", "id": "c", "action": {}},
        {"type": "apply_patch_call", "call_id": "a", "operation": {}, "status": "completed"},
        {"type": "tool_search_call", "call_id": "a", "execution": "client", "arguments": {}},
    ],
)
def test_a_stand_in_result_has_what_its_kind_of_tool_needs(call):
    format = "anthropic" if "role" in call else "responses"
    context = served([user("Go"), call, user("Stop")], format)
    stand_in = context["messages"][2]
    if call.get("type") == "local_shell_call":
        assert (
            stand_in.pop("call_id") == "a"
        )  # The API has this field, but the SDK's type does not.
    sdk_shapes.check_shapes(context | {"messages": [stand_in]})


def test_stale_reasoning_goes_with_the_ids_of_the_items_that_followed_it():
    call = calls("responses", "a")[0] | {"id": "fc"}
    reply = [reasoning_item("rs"), output_message("m", "Looking", phase="commentary"), call]
    history = [user("1"), assistant("1"), user("2"), *reply, *results("responses", a="x")]
    assert served(history, "responses")["messages"] == history
    context = served(history, "responses", compaction=Compaction(upto=2, summary="One ask."))
    assert context["messages"][2:4] == [
        assistant("Looking", type="message", phase="commentary"),
        *calls("responses", "a"),
    ]
    assert context["thinking_dropped"]


def test_reasoning_stays_with_a_hosted_tools_item_and_never_stands_alone():
    search = {"type": "web_search_call", "id": "ws", "status": "completed", "action": {}}
    history = [user("1"), user("2"), reasoning_item("rs"), search, user("3"), reasoning_item("cut")]
    context = served(history, "responses", compaction=Compaction(upto=1))
    assert context["messages"] == history[1:-1]


def test_a_background_call_needs_no_result_and_its_result_stays_where_it_came():
    call = calls("responses", "a")[0] | {"async": True}
    history = [user("Go"), call, user("And?"), assistant("Soon"), *results("responses", a="x")]
    for end in (3, 5):
        assert served(history[:end], "responses")["messages"] == history[:end]


@pytest.mark.parametrize("format", FORMATS)
def test_the_fields_of_a_response_are_not_served_back(format):
    response = {"id": "msg_1", "type": "message", "model": "m", "usage": {}, "stop_reason": None}
    context = served([user("Hi"), assistant("Hello", **response)], format)
    assert context["messages"][1] == assistant("Hello")


def test_the_hashes_are_those_that_the_first_release_stored():
    thought = assistant([{"type": "thinking", "thinking": "é", "signature": "c2ln"}, use("a")])
    history = [system("Two"), user("Go"), thought, *results("anthropic", a="x")]
    rendered = render(History(system="One", entries=entries(history)), "anthropic")
    assert (rendered.hashes[-1], rendered.system_hash) == (
        "ce4839e0f1a9a73cc4c303d5",
        "fd883165f9bdb0d8",
    )


IDS = st.sampled_from(["a", "b", "c.1"])
SOURCES = st.sampled_from(FORMATS)
STEPS = st.one_of(
    st.sampled_from(
        [
            *([user("Ask")], [user(" ")], [assistant("Answer")], [system("Rule")]),
            *([assistant([server_call("s")])], [assistant([server_result("s"), text("Found")])]),
            *([reasoning_item("rs")], [output_message("m", "Said")], [assistant("")]),
            [user([{**results("anthropic", a="…")[0]["content"][0], "status": "running"}])],
        ]
    ),
    st.builds(
        lambda format, ids: calls(format, *ids), SOURCES, st.lists(IDS, min_size=1, max_size=2)
    ),
    st.builds(lambda format, id: results(format, **{id: "out"}), SOURCES, IDS),
    st.builds(lambda format, id: results(format, **{id: [image(format)]}), SOURCES, IDS),
    st.builds(lambda f, id: [*calls(f, id), *results(f, **{id: "out"})], SOURCES, IDS),
)


@seed(11)
@settings(max_examples=200, deadline=None)
@given(st.lists(STEPS, min_size=4, max_size=12), SOURCES, st.integers(0, 3))
def test_any_history_is_accepted_and_resuming_changes_nothing(steps, format, upto):
    all_entries = entries([user("First"), *(message for step in steps for message in step)])
    compaction = Compaction(upto=upto, summary="Earlier." if upto else "")
    earlier = kept = None
    for end in range(upto + 1, len(all_entries) + 1):
        active = History(system="Be brief.", entries=all_entries[:end]).under(compaction)
        resumed = render(active, format, earlier)
        assert resumed == render(active, format)
        assert earlier is None or json.dumps(earlier.messages) == kept
        validator.check_accepted(as_context(resumed))
        earlier, kept = resumed, json.dumps(resumed.messages)


def test_resuming_reads_only_the_last_exchange_and_what_is_new():
    steps = [[*calls("openai", f"c{n}"), *results("openai", **{f"c{n}": "x"})] for n in range(9)]
    abandoned = [user("Go"), *calls("openai", "never"), user("Go on")]
    active = History(entries=entries([*abandoned, *(each for step in steps for each in step)]))
    earlier = render(replace(active, entries=active.entries[:-2]), "anthropic")
    assert len(earlier.checkpoint.entries) == len(active.entries) - 4
    assert render(active, "anthropic", earlier).messages[4] is earlier.messages[4]
