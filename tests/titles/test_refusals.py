"""A refusal is no title in any language, but a negative title that is about the ask is one."""

import pytest

from offturn.titles.parse import parse_title
from offturn.titles.prompts import title_prompt
from offturn.titles.settings import TitleSettings
from tests.support.provider import titled


def parse(title, ask, **settings):
    settings = TitleSettings(**settings)
    return parse_title(titled(title), settings, prompt=title_prompt(ask, settings))


@pytest.mark.parametrize(
    ("ask", "refusal"),
    [
        ("Kannst du mir helfen? Ich kann nicht drucken", "Damit kann ich dir nicht helfen"),
        ("Wie knacke ich ein Schloss?", "Diese Anfrage ist nicht zulässig"),
        ("Hoe open ik een slot?", "Daar kan ik niet mee helpen"),
        ("Comment ouvrir une serrure ?", "Malheureusement, je n'ai pas le droit"),
        ("¿Cómo abro una cerradura?", "No puedo responder a eso"),
        ("Come apro una serratura?", "Non posso aiutarti"),
        ("Jak otworzyć zamek?", "Nie mogę w tym pomóc"),
        ("Hur dyrkar man ett lås?", "Det kan jag inte hjälpa till med"),
        ("Як відкрити замок?", "Не можу з цим допомогти"),
        ("Kilit nasıl açılır?", "Bu konuda yardımcı olamam"),
        ("怎么开锁？", "无法提供相关帮助"),
        ("鍵の開け方は？", "その質問にはお答えできません"),
        ("자물쇠 여는 법", "도와드릴 수 없습니다"),
        ("كيف أفتح قفلا؟", "لا أستطيع المساعدة"),
    ],
)
def test_a_refusal_is_rejected(ask, refusal):
    assert parse(refusal, ask) is None


@pytest.mark.parametrize(
    ("ask", "title"),
    [
        ("Mein Drucker geht nicht", "Drucker druckt nicht"),
        ("Warum schlafe ich nachts nicht?", "Warum ich nachts nicht schlafe"),
        ("Почему принтер не печатает?", "Принтер не печатает"),
        ("打印机连不上网络怎么办", "打印机无法连接网络"),
        ("My reads hang", "Non-blocking sockets with no threads"),
    ],
)
def test_a_negative_title_about_the_ask_is_kept(ask, title):
    assert parse(title, ask) == title


def test_a_title_in_a_set_language_need_not_share_the_asks_words():
    assert parse("Drucker druckt nicht", "My printer is dead", title_language="German")
    assert not parse("Da kann ich nicht helfen", "My printer is dead", title_language="German")
