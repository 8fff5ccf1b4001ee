"""What is kept from one call to the next changes no hash and no body."""

import json

from hypothesis import given
from hypothesis import strategies as st

from offturn.interceptor.incremental import Incremental
from offturn.messages import parse
from offturn.messages.formats.http.requests import ModelRequest
from tests.support.messages import assistant, system, user

MESSAGES = [
    parse(each)
    for each in (user("Hi"), assistant("Grüß Gott"), user("Go", meta={"id": 1}), user("\ud83d"))
]
CHANGES = st.tuples(st.integers(0, 3), st.lists(st.sampled_from(MESSAGES), min_size=1, max_size=4))


@given(st.lists(CHANGES, max_size=12), st.booleans())
def test_any_run_of_histories_gives_what_a_fresh_start_would(changes, has_prompt):
    incremental, messages = Incremental(), []
    for undone, added in changes:
        messages = messages[: max(0, len(messages) - undone)] + added
        history, preamble = [each.raw for each in messages], [system("Be brief")] * has_prompt
        request = ModelRequest("openai", {"model": "gpt-5", "messages": []}, preamble, history)
        assert json.loads(incremental.body(request, history)) == request.with_history(history)
        assert incremental.checked(request, messages) == Incremental().checked(request, messages)
