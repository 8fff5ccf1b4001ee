"""Standing orders, facts about a person and decisions are known by their wording."""

import pytest

from offturn.messages.lasting import Weight, is_decision, may_change, sentences, weight_of

WEIGHED = {
    Weight.HEALTH: [
        *("Shellfish gives me anaphylaxis.", "I take warfarin.", "Έχω αλλεργία στα φιστίκια."),
        *("I am allergic to peanuts.", "I’m vegan, what can I cook?", "My son has asthma."),
        *("Ich bin allergisch gegen Nüsse.", "Je suis diabétique.", "Soy alérgica al marisco."),
        *("У меня аллергия на арахис.", "我对花生过敏。", "ピーナッツアレルギーがあります。"),
    ],
    Weight.ORDER: [
        *("No emojis, please.", "Réponds-moi en français.", "Отвечай только по-русски."),
        *("请用中文回答。", "Svara alltid på svenska.", "I want all prices in euros."),
        *("Always answer in metric.", "Oh, and please NEVER use emoji", "Reply only in German."),
        *("From now on, be brief.", "Can you always cite a source?", "Call me Sam."),
        *("I live in Berlin.", "I moved, now Lisbon.", "Antworte immer auf Deutsch."),
        *(
            "Responde siempre en métrico.",
            "Réponds toujours en français.",
            "Всегда отвечай кратко.",
        ),
        *(
            "以后请用中文回答。",
            "常にメートル法で答えてください。",
            "항상 한국어로 답해줘",
            "أجب دائمًا بالعربية",
        ),
    ],
    Weight.DETAIL: ["I work as a nurse.", "My daughter is six.", "Don't touch the lock file."],
    Weight.NONE: [
        *("What causes allergies?", "Do cats always land on their feet?", "Never mind."),
        *("I always wondered about that.", "Fix the sort order.", "Wie spät ist es?"),
        *("Always a pleasure.", "Never heard of it.", "Nie wiem.", "Tell me about nut allergies."),
    ],
}


@pytest.mark.parametrize(("weight", "said"), [(w, s) for w in WEIGHED for s in WEIGHED[w]])
def test_a_sentence_is_weighed_by_the_harm_of_forgetting_it(weight, said):
    assert weight_of(said) is weight


def test_pasted_code_holds_no_orders():
    assert list(sentences("See this.\n```\n# Never call twice.\n```\nWhy?")) == [
        "See this.",
        "Why?",
    ]


@pytest.mark.parametrize(
    ("said", "is_one"),
    [
        ("I chose Decimal.", True),
        ("Ich nehme SQLite statt Redis.", True),
        ("I will use a queue, because the API is slow.", True),
        ("It takes a function instead of a colour.", False),
        ("Let me read the next file.", False),
        ("What have you decided?", False),
    ],
)
def test_a_decision_is_a_choice_or_a_reason_for_the_assistants_own_step(said, is_one):
    assert is_decision(said) is is_one


@pytest.mark.parametrize(
    "said", ["We pushed it back to April.", "Traded it in for a van.", "Hello from our new flat!"]
)
def test_a_change_need_not_say_now(said):
    assert may_change(said)
