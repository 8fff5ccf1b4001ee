"""Wording that many asks share, and that would fill a title without telling it from the others.

These lists are mostly English. A line in another language is simply kept from its start.
"""

import re

from offturn.titles._greetings import without_greeting

_TASK_NOUNS = frozenset(
    """issue problem task question description ticket request objective goal assignment exercise
    puzzle riddle prompt challenge statement""".split()  # noqa: SIM905
)
_FILLER = _TASK_NOUNS | frozenset(
    """a about an and answer any are as assist assistance at background be below bit can consider
    context could d details do following for from get give given got great have having hello help
    here hi hope hoping i if in input instructions is it just kindly like ll look m me my need note
    of ok okay on one overview please pls pr quick re read role s see small so solve some something
    summary system take text thank thanks that the there these this to user ve want was we well
    will with wondering would you your
    вопрос задача задание условие контекст помоги мне пожалуйста реши задачу у меня есть
    pregunta tarea problema tengo una un ayuda frage aufgabe ich habe eine tâche j ai une
    问题 题目 任务 背景 要求 質問 問題 질문 문제""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W\d_]+")
_SENTENCE_END = re.compile(r"(?<=[^\W\d][^\W\d][.!?]) |(?<=[。！？])")
_ROLE = re.compile(
    r"(?:(?:imagine|pretend|suppose|assume)(?: that)? )?you(?: are|['’]re) (?:an?|the|my|now|expert)\b"
    r"|(?:(?:i want you to|you will|please) )?act (?:as|like)\b|you (?:will|always|never|have) "
    r"|(?:представь,? что )?ты\b[ ,—-]+(?:опытн|профессионал|эксперт)|eres una? |tu es une? "
    r"|du bist eine? |você é uma? |你是一[位名个]|假设你是|あなたは.{0,20}です",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(
    r"(?:(?:please|pls|kindly|ok|okay|so|alright|well|now|пожалуйста|por favor|bitte),? "
    r"|(?:can|could|would|will) (?:you|u) (?!not\b|be\b|rather\b)"
    r"|i(?: would|['’]d) (?:like|love) (?:you |for you )?to (?!be\b)"
    r"|i (?:just )?(?:want|need|wish) (?:you )?to (?!be\b)"
    r"|i(?: am|['’]?m| was) (?:looking|hoping|trying|wanting) to "
    r"|i(?: am|['’]?m| was) (?:hoping|wondering)(?: if)? you (?:can|could) "
    r"|i (?:need|could use) (?:some |your )?(?:help|assistance) (?:with |to )?"
    r"|(?:help|assist) me (?:with |to )?|your (?:task|goal|job) is to "
    r"|(?:请你?|麻烦你?)?帮我|请问)+",
    re.IGNORECASE,
)


def is_filler(text: str) -> bool:
    words = _WORD.findall(text.lower())
    return bool(words) and _FILLER.issuperset(words)


def introduces_task(line: str) -> bool:
    """Whether the line ends like "Here is the issue:", so that the next one names the subject."""
    last = _SENTENCE_END.split(line)[-1]
    return is_filler(last) and (last == line or not _TASK_NOUNS.isdisjoint(_WORD.findall(last)))


def to_the_point(line: str) -> str:
    """The line from where its subject starts, or "" if it has none."""
    rest = without_greeting(line)
    while rest:
        sentence, *later = _SENTENCE_END.split(rest, maxsplit=1)
        if not (is_filler(sentence) or (later and _ROLE.match(sentence))):
            break
        rest = "".join(later).lstrip()
    if lead_in := _LEAD_IN.match(rest):
        rest = rest[lead_in.end() :]
    first = rest.partition(" ")[0]
    if line[0].isupper() and first.isalpha() and first.islower():
        return rest[0].upper() + rest[1:]
    return rest


def sets_a_role(line: str) -> bool:
    return bool(_ROLE.match(line))
