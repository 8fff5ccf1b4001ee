"""Wording that many asks share, and that would fill a title without telling it from the others.

These lists are mostly English. A line in another language is simply kept from its start.
"""

import re

from offturn.titles.greetings import without_greeting

_TASK_NOUNS = """
issue problem task question description ticket request objective goal assignment exercise puzzle
riddle prompt challenge statement
"""
_OTHER_FILLER = """
a about an and answer any are as assist assistance at background based be below bit can code
consider context could d data details do example file following for from get give given got great
have having hello help here hi hope hoping i if in input instructions is it just kindly like ll
look m me my need note of off ok okay on one overview please pls pr quick re read role s script see
small snippet so solve some something summary system take text thank thanks that the there these
this to user ve want was we well will with wondering would you your
вопрос задача задание условие контекст помоги мне пожалуйста реши задачу у меня есть вот мой код
pregunta tarea problema tengo una un ayuda frage aufgabe ich habe eine tâche j ai une
问题 题目 任务 背景 要求 描述 题目描述 题目背景 問題 質問 질문 문제
"""
_TASKS = frozenset(_TASK_NOUNS.split())
_FILLER = _TASKS.union(_OTHER_FILLER.split())
# A long number is a word, since "issue 4521" names something and "question 5" does not.
_WORD = re.compile(r"[^\W\d]+|\d{3,}")
_SENTENCE_END = re.compile(r"[^\W\d]{2}[.!?] |[。！？]")
_TASK_FOLLOWS = re.compile(rf"\b(?:following|this) (?:{'|'.join(sorted(_TASKS))}):$", re.IGNORECASE)
_PREAMBLE = re.compile(
    r"(?:(?:imagine|pretend|suppose|assume)(?: that)? )?you(?: are|['’]re) (?:an?|the|my|expert) "
    r"|you are now an? "
    r"|(?:(?:i want you to|you will|please) )?act (?:as|like) |you (?:always|never|will use) "
    r"|take a deep breath|(?:let['’]s )?think (?:step.by.step|carefully)[.!]"
    r"|(?:answer|reply|respond) (?:\w+ ){0,3}(?:briefly|concisely|short)\b"
    r"|(?:представь,? что )?ты[ —-]+(?:опытн|профессионал|эксперт)|eres una? |tu es une? "
    r"|du bist eine? |você é uma? |你是一[位名个]|假设你是|あなたは.{0,20}です",
    re.IGNORECASE,
)
_LEAD_IN = re.compile(
    r"(?:(?:please|pls|kindly|пожалуйста|por favor|bitte),? |(?:ok|okay|so|alright|well|now), "
    r"|(?:can|could|would|will) (?:you|u) (?!not\b|be\b|rather\b)"
    r"|i(?: would|['’]d) (?:like|love) (?:you |for you )?to (?!be\b)(?:know )?"
    r"|i (?:just )?(?:want|need|wish) (?:you )?to (?!be\b)(?:know )?"
    r"|i(?: am|['’]?m| was) (?:looking|hoping|trying|wanting) to "
    r"|i(?: am|['’]?m| was) (?:hoping|wondering)(?: if)? you (?:can|could) "
    r"|i(?: am|['’]?m) (?:reaching out|writing|contacting you) (?:because|about|regarding) "
    r"|i (?:need|could use) (?:some |your )?(?:help|assistance) (?:with |to )?"
    r"|(?:help|assist) me (?:with |to )?|(?:your|the) (?:task|goal|job) is to "
    r"|you are tasked with |(?:请你?|麻烦你?)?帮我|请问)+",
    re.IGNORECASE,
)


def is_filler(text: str) -> bool:
    """Whether every word is one that any ask might hold, as in "I have a question"."""
    words = _WORD.findall(text.lower())
    return bool(words) and _FILLER.issuperset(words)


def is_preamble(text: str) -> bool:
    """Whether it starts by giving the model a role or a manner."""
    return bool(_PREAMBLE.match(text))


def introduces_subject(line: str) -> bool:
    """Whether a line that ends in a colon, like "Here is the issue:", leaves the subject unsaid."""
    last = _SENTENCE_END.split(line)[-1]
    if is_filler(last):
        return last == line or not _TASKS.isdisjoint(_WORD.findall(last))
    return last == line and bool(_TASK_FOLLOWS.search(line))


def to_the_point(line: str) -> str:
    """Returns the line from where its subject starts, or "" if it has none."""
    rest = without_greeting(line)
    while rest:
        end = _SENTENCE_END.search(rest)
        sentence, later = (rest[: end.end()], rest[end.end() :]) if end else (rest, "")
        if not (is_filler(sentence[:120]) or (later and is_preamble(sentence))):
            break
        rest = later.lstrip()
    if lead_in := _LEAD_IN.match(rest):
        rest = rest[lead_in.end() :]
    first = rest.partition(" ")[0]
    if line[0].isupper() and first.isalpha() and first.islower():
        return rest[0].upper() + rest[1:]
    return rest
