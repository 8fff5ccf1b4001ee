"""Only an answer that is a title becomes one."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offturn.titles.parse import parse_title
from offturn.titles.prompts import EXAMPLES, suggestion_prompt, title_prompt
from offturn.titles.settings import TitleSettings
from offturn.titles.text import clean_title
from tests.support.messages import user
from tests.support.provider import titled


def parse(answer, style="descriptive", ask="Can I deduct a home office?"):
    settings = TitleSettings(title_style=style)
    return parse_title(answer, settings, prompt=title_prompt(ask, settings))


@pytest.mark.parametrize(
    "answer",
    [
        '{"title": "Tax question"}',
        '\ufeff{"title": "Tax\\nquestion\\u202e\\ud800", "why": "short"}',
        '```json\n{"title": "Tax question"}\n```',
        'Sure! {"Title": "Tax question", "why": "it is ab',
        "Tax question\n\nIt names the goal.",
        "Here is a short title:\r\n\r\n**Tax question**",
        "```\nTax question\n```",
        "<think>hm</think>Tax question",
        '<THINKING>{"title": "Draft"}</THINKING>{"title": "Tax question"}',
        "[THINK]They ask\nabout tax.[/THINK]Tax question",
        "◁think▷hm◁/think▷Tax question",
        "<seed:think>hm</seed:think>Tax question",
        "<|begin_of_thought|>hm<|end_of_thought|>\nTax question",
        "<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>Tax question",
        "Tax question\n<reflection>It is short.</reflection>",
        "hm, so\n</think>\nTax question",
        "# Title: “Tax question.”",
        "**Title:** `Tax question`!",
        titled("'Tax question?'"),
        titled("「Tax question」。"),
    ],
)
def test_a_title_is_found_and_unwrapped(answer):
    assert parse(answer) == "Tax question"


@pytest.mark.parametrize(
    "title",
    [
        ".NET migration",
        "Port C# to C++",
        "I/O error in __init__.py",
        "Nginx 502 after certbot renewal",
        '"Dune" versus "Emma"',
        "Postgres vs. MySQL for St. Louis office",
        "No sound after update",
        "Cannot connect to Wi-Fi",
        "Hello world in Rust",
        "[BUG] Login fails",
        "Escape &amp; in HTML",
        "東京でおすすめのラーメン屋さんを探す",
        "วิธีต่ออายุหนังสือเดินทางในกรุงเทพ",
    ],
)
def test_a_good_title_survives_unchanged(title):
    assert parse(titled(title)) == parse(title) == title


@pytest.mark.parametrize(
    "answer",
    [
        *('{"title": "Tune Red', "{", '{"name":"x"}', '{"title": null}', '{"title": ["a"]}', "[]"),
        *("", "<think>hm", titled(" ... "), titled("Title"), "```python\nprint(1)\n```"),
        *("[THINK]They ask about tax", titled("[THINK]Tax[/THINK]"), "[PLAN]hm[/PLAN]Tax question"),
        "I'm sorry, but I can't help with that.",
        titled("I cannot assist with that request"),
        "Sure, here is how",
        "Yes, you can deduct it",
        "You can deduct it",
        "The capital of Australia is Canberra.",
        "Follow these steps:\n1. Measure the room",
        "Measure the office. Then file form 8829",
        "抱歉，我无法回答",
        titled("Hello, I'm glad I'm here!"),
        titled("Can you help me with some questions?"),
        titled("17 times 23 is 329"),
        titled("Your office counts as a deduction"),
        titled("Deduction for [Company Name]"),
        "one two three four five six seven eight nine ten eleven twelve thirteen",
        "这是一个非常长的回答它没有空格但是显然不是一个合适的标题",
        *map(titled, EXAMPLES.values()),
        titled("Kumquat care for a home office"),
        titled("3 to 7 words"),
        titled("sk-ant-" + "api03-abcdefghijklmnop"),
    ],
)
def test_anything_else_is_rejected(answer):
    assert parse(answer) is None


def test_a_title_may_be_what_the_ask_is_really_about():
    example = EXAMPLES["descriptive"]
    assert parse(titled(example), ask="My kumquat has outgrown its pot") == example
    assert parse(titled("Hide <think> tags"), ask="Strip <think> in replies") == "Hide <think> tags"
    assert parse(titled("I Will Survive"), ask='Chords for "I will survive"') == "I Will Survive"


def test_a_credential_in_the_models_title_is_hidden():
    assert parse(titled("Rotate sk-ant-" + "api03-abcdefghij")) == "Rotate [redacted]"


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Plan the Oslo winter holiday in February", "Plan the Oslo winter holiday"),
        ("Write unit tests for the legacy payment importer", "Write unit tests"),
        ("Fix login: the session cookie expires too early", "Fix login"),
        ("Sort the invoices based on their due dates", "Sort the invoices"),
        ("Reduce the number of slow database queries", None),
        ("Explain how to configure reverse proxy caching", None),
        ("Compare synchronous and asynchronous replication", None),
        ("z" * 99, None),
    ],
)
def test_a_long_task_title_loses_whole_phrases_or_is_rejected(written, kept):
    assert parse(titled(written), "task") == kept


@pytest.mark.parametrize(
    ("ask", "own", "english"),
    [
        ("Как настроить nginx для сайта?", "Настройка nginx", "Nginx site setup"),
        ("nginx 怎么配置反向代理", "配置 nginx 反向代理", "Configure nginx proxy"),
        ("Viết một bài thơ về biển", "Thơ về biển", "Sea poem"),
        ("Wie kündige ich meine Wohnung?", "Wohnung kündigen", "Ending a lease"),
        ("¿Cómo hago una tortilla de patatas?", "Receta de tortilla", "Potato tortilla recipe"),
        ("Quel est le meilleur vin pour le poisson ?", "Accord vin et poisson", "Best fish wine"),
    ],
)
def test_a_title_must_be_in_the_asks_language_unless_another_is_set(ask, own, english):
    assert (parse(titled(own), ask=ask), parse(titled(english), ask=ask)) == (own, None)
    settings = TitleSettings(title_language="English")
    assert parse_title(titled(english), settings, prompt=title_prompt(ask, settings)) == english


@pytest.mark.parametrize(
    "answer", ["Fix DNS", '```json\n{"title": "Fix DNS"}\n```', '{"title": "Fix DNS", "n": 1}']
)
def test_the_task_style_takes_only_an_object_with_one_key(answer):
    assert parse(answer, "task") is None
    assert parse(titled('"Title: Fix DNS."'), "task") == "Fix DNS"


def test_a_suggestion_loses_the_escapes_that_its_prompt_added():
    settings = TitleSettings()
    prompt = suggestion_prompt([user("Sort a List<T>")], settings)
    assert parse_title(titled("Sort List&lt;T&gt;"), settings, prompt=prompt) == "Sort List<T>"


PIECES = ['{"title": "', '"}', '"', "\\", "<think>", "</think>", "```", "\n", "Title:", "*", " "]


@given(st.lists(st.sampled_from(PIECES) | st.text(st.characters())).map("".join))
def test_any_answer_gives_a_clean_title_or_none(answer):
    title = parse(answer)
    assert title is None or (0 < len(title) <= 80 and clean_title(title) == title)


@pytest.mark.parametrize("style", ["descriptive", "task"])
@pytest.mark.parametrize("copied", ["...", "A short title for it", "Do not answer that"])
def test_the_prompts_closing_is_no_title(copied, style):
    assert parse(titled(copied), style) is None
