"""Finds the sentences that go on mattering: standing orders, facts about a person, and decisions.

No model is asked. Sentences are recognised by their wording, in English, German, Dutch, French,
Spanish, Portuguese, Italian, Polish, Russian, Ukrainian, Turkish, Arabic, Hindi, Chinese, Japanese
and Korean. A sentence that is missed is treated as any other.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from offturn.messages.prose import SENTENCE_END, UNSPACED


class Weight(IntEnum):
    """How much harm it does to forget a sentence. Heavier ones are kept longer."""

    NONE = 0
    DETAIL = 1
    """Work, family and tastes, and what is only perhaps an order."""
    ORDER = 2
    """Standing orders, and a person's name and home."""
    HEALTH = 3


def _any_of(words: str, anywhere: str = "") -> re.Pattern[str]:
    """Compiles a search for whole `words`, and for stems or unspaced words found `anywhere`."""
    return re.compile(rf"(?<!\w)(?:{words})(?!\w)" + (f"|{anywhere}" if anywhere else ""))


_I_AM = "i(?:'m| am)"
_OPENING = r"^\W*(?:(?:please|pls|and|also|but|just|oh|ok|okay|so|btw|actually|now)\W+){0,3}"
_FIRST_PERSON = _any_of(
    "i|my|we|our|ich|mein\\w*|wir|ik|mijn|je|j'\\w+|mon|ma|mes|yo|soy|tengo|estoy|mis?|eu|sou|tenho"
    "|estou|meu|minha|io|sono|ho|mi[oa]|jestem|mam|mój|moja|я|меня|мене|мне|мой|моя|моей|моего|ben"
    "|benim|var|أنا|انا|لدي|عندي|أعاني|मैं|मुझे|मेर\\S",
    "我|私|僕|저는|제가|나는|あります|です|있어|있습",
)
_HEALTH = _any_of(
    r"vegan\w*|vegano|végan\w*|c(?:o)?eliac|pregnant|schwanger|enceinte|embarazada|grávida|incinta"
    r"|wheelchair|rollstuhl|kosher|halal|deaf|colou?r-?blind|medications?"
    r"|insulin|pacemaker|dialysis"
    r"|(?:can't|cannot|don't|do not|never) (?:eat|drink)|(?:gluten|dairy|nut)-free|diagnosed"
    r"|blood thinners?|hearing aids?|sober|adhd",
    r"all?[eé]rg|uczul|alerj|аллерг|алерг|حساسي|एलर्जी|过敏|過敏|アレルギー|알레르기|intol[eé]ran"
    r"|unverträglich|diab[eéè]t|диабет|糖尿病|당뇨|v[eé]g[eé]tari|wegetaria|vejetaryen|вегетариан"
    r"|веган|نباتي|शाकाहारी|素食|吃素|ベジタリアン|채식|asthma|epilep|dyslexi|беремен|怀孕|妊娠",
)
_IDENTITY = _any_of(
    rf"my name(?:'s| is)|call me|my pronouns|(?:i|we)(?: \w+)? (?:live|reside)|{_I_AM} (?:now )?"
    r"(?:living|based)|(?:i|we)(?:'ve|'m|'re| have| am| are)?(?: \w+ly"
    r"| just)? (?:moved|moving|relocated)"
    r"|my (?:new )?(?:home )?(?:address|time ?zone) is|ich (?:heiße|heisse"
    r"|wohne|lebe)|wohne|nenn mich"
    r"|mein name ist|umgezogen|gezogen|ik (?:heet|woon)|verhuisd|je m'appelle|j'habite|je vis"
    r"|déménagé|appelle-moi|me llamo|mi nombre es|llámame|viv(?:o"
    r"|imos) (?:en|em|a|in)|mud(?:é|ado|ei)"
    r"|meu nome é|moro|mi chiamo|abito|trasferit[oai]|nazywam się"
    r"|mam na imię|mieszkam|przeprowadzi\w+"
    r"|меня зовут|мене звати|живу|пере[еї]ха\w+|adım|yaşıyorum|taşındım"
    r"|اسمي|[أا]عيش|[أا]سكن|انتقلت",
    "मेरा नाम|रहत\\S हू|我叫|我的名字|叫我|我.{0,3}住在|搬[到家去]|名前は"
    "|住んで|引っ越|이름은|살고 있|살아요|이사",
)
_ORDER = re.compile(
    rf"{_OPENING}(?:always|never(?! mind)|don't ever|do not ever"
    r"|under no circumstances|remember|keep in mind"
    r"|don't forget|(?:only )?(?:answer|reply|respond|speak|talk)(?: \w+){0,2} (?:in|with|only)"
    r"|stop \w+ing|keep (?:all |your )+\w+)\b"
    r"|\b(?:from now on|going forward|henceforth|for the rest of (?:this"
    r"|our)|in future|in the future,"
    r"|(?:whenever|every time|each time|any time) (?:you|i ask)|in (?:all|every) (?:of )?(?:your )?"
    r"(?:answers?|repl(?:y|ies)|responses?)|(?:must|should|to|please|you) (?:always|never)"
    r"|ab (?:jetzt|sofort|heute)|von nun an|künftig|merke? dir|vanaf nu|voortaan|onthoud|désormais"
    r"|dorénavant|à partir de maintenant|souviens-toi|retiens"
    r"|a partir de a[hg]ora|de a[hg]ora e[nm]"
    r"|recuerda|lembre|d'ora in (?:poi|avanti)|ricorda|od teraz|za?pamiętaj|отныне|впредь|запомни"
    r"|с этого момента|відтепер|запам'ятай|bundan sonra|unutma|من الآن|تذكر)\b"
    r"|अब से|याद रख|从现在|從現在|以后|以後|今后|记住|記住|今後|これからは|覚えて|앞으로|기억해"
)
_ALWAYS = _any_of(
    "always|never|immer|stets|nie|niemals|altijd|nooit|toujours|jamais|siempre|nunca|jamás|sempre"
    "|zawsze|nigdy|всегда|никогда|завжди|ніколи|her zaman|daima|hep|asla|non \\w+ mai",
    "دائم|أبدا|हमेशा|कभी|总是|總是|始终|始終|永远|永遠|一律|一直用|いつも"
    "|常に|必ず|絶対に|항상|절대",
)
_PERHAPS_ORDER = re.compile(rf"{_OPENING}(?:don't|do not|avoid|only use|use only|no more)\b")
_DETAIL = _any_of(
    rf"{_I_AM} (?:an?|\d\d?|from|married|single|retired|studying)|i (?:work|study|prefer|speak|own)"
    r"|i (?:hate|dislike|don't like)|i was born|i have (?:an?|\d|two|three|four)(?! question| few)"
    r"|my (?:\w+ )?(?:wife|husband|partner|son|daughter|kids|children|dog|cat|job|birthday|budget"
    r"|favou?rite|passport|email|phone)|ich (?:arbeite|bevorzuge|bin \w+ jahre)|meine? (?:frau|mann"
    r"|sohn|tochter|kinder)|ik werk|je (?:travaille|préfère)|m(?:a|on) (?:femme|mari|fille|fils)"
    r"|trabajo|prefiero|mi (?:espos[oa]|hij[oa])|trabalho|prefiro|lavoro|preferisco|pracuję|wolę"
    r"|работаю|працюю|предпочитаю|мо[йя] (?:жена|муж|сын|дочь)|çalışıyorum|أعمل|أفضل",
    "我是|我.{0,8}工作|我的?(?:妻子|丈夫|老婆|老公|儿子|女儿)|働いて|일하고",
)
_CHANGE = _any_of(
    "now|no longer|any ?more|instead|actually|changed?|switch(?:ed)?|moved|moving|relocated|quit"
    "|updated?|turns out|forget|(?:is|called) off|cancel\\w*|reschedul\\w*|postpon\\w*|correction"
    "|make (?:it|that)|scratch that|stopped|sold|broke up|new \\w+ is|jetzt|nicht mehr|stattdessen"
    "|verschoben|abgesagt|umgezogen|niet meer|maintenant|plutôt|ne \\w+ plus"
    "|annulé|déménagé|reporté"
    "|a[hg]ora|ya no|não \\w+ mais|cancelad[oa]|mud(?:é|ado|ei)|cambi(?:é|ado|ato)|trasferit[oa]"
    "|invece|adesso|teraz|już nie|теперь|больше не|вместо|перен[её]с\\w*|отмен\\w*"
    "|переехал\\w*|тепер"
    "|artık|الآن|انتقلت|अब",
    "现在|現在|不再|改[成为用到]|搬[到家]|取消|今は|もう|代わりに|引っ越|変更|이제|대신|이사|변경",
)
_WITHDRAWAL = re.compile(
    rf"{_OPENING}(?:(?:switch|go|change) (?:back )?to|(?:forget|ignore"
    r"|drop) (?:that|what|the|my|about)"
    r"|scratch that|use(?: \S+){1,4} (?:instead|again)|you (?:can|may) (?:now|stop))\b"
)
_CHOICE = _any_of(
    r"decid(?:ed|ing)|decision|chose|choos(?:e|ing)|opt(?:ed|ing) for|settled on|go(?:ing)? with"
    r"|instead of|rather than|root cause|ruled out|won't work|entschieden|entscheide|statt|anstatt"
    r"|gekozen|choisi|décidé|au lieu d\S+|plutôt que|decid[íi]|decidido|elegí|en (?:lugar|vez) de"
    r"|escolhi|em vez de|scelto|deciso|invece di|zamiast|wybra\w+|реш(?:ил|ила|ено)|выбра\w+|вместо"
    r"|замість|yerine|قررت|بدلا\S?",
    "决定|決定|选择|選擇|而不是|改用|ことにし|代わりに|ではなく|결정|대신",
)
_REASON = _any_of(
    "because|since|so that|otherwise|weil|denn|omdat|parce qu\\S+|porque|ya que|perché|ponieważ"
    "|потому что|так как|тому що|çünkü|لأن\\w*|क्योंकि",
    "因为|因為|由于|ため|ので|때문",
)

_PASTED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_STEM = re.compile(rf"(?=([{UNSPACED}]{{2}}))|\b([^\W{UNSPACED}]{{4,5}})")
_READ_CHARACTERS = 20_000
_LONGEST_SENTENCE = 400


def sentences(text: str) -> Iterator[str]:
    """Yields the sentences that may be their writer's own: no code, and none of great length."""
    if len(text) > 2 * _READ_CHARACTERS:
        text = f"{text[:_READ_CHARACTERS]}\n{text[-_READ_CHARACTERS:]}"
    found = SENTENCE_END.split(_PASTED.sub("\n", text))
    return (each for each in dict.fromkeys(found) if 0 < len(each) <= _LONGEST_SENTENCE)


def weight_of(sentence: str) -> Weight:
    """Returns how much a person's sentence goes on mattering after it has been answered."""
    text = _folded(sentence)
    stated = _stated(text)
    is_personal = bool(_FIRST_PERSON.search(stated))
    if _HEALTH.search(stated) and (is_personal or len(stated) < 40):
        return Weight.HEALTH
    is_request = re.match(r"(?:can|could|would|will) you\b", text)
    if _ORDER.search(text if is_request else stated) or _IDENTITY.search(stated):
        return Weight.ORDER
    if _ALWAYS.search(stated) and not is_personal and "never mind" not in stated:
        # English orders open with the word. In its other sentences it mostly tells a story.
        return Weight.DETAIL if re.search("always|never", stated) else Weight.ORDER
    return Weight.DETAIL if _DETAIL.search(stated) or _PERHAPS_ORDER.match(stated) else Weight.NONE


def may_change(sentence: str) -> bool:
    """Returns true if the sentence says that something is no longer as it was."""
    return bool(_CHANGE.search(_stated(_folded(sentence))))


def withdraws_order(sentence: str) -> bool:
    """Returns true if a short sentence takes back an order, as "Switch to imperial" does."""
    return len(sentence) < 80 and bool(_WITHDRAWAL.match(_folded(sentence)))


def stems(text: str) -> set[str]:
    """Returns the beginnings of a text's longer words, by which two texts share a subject."""
    return {pair or word for pair, word in _STEM.findall(_CHANGE.sub(" ", _folded(text)))}


def is_decision(sentence: str, *, at_work: bool) -> bool:
    """Returns true if an assistant's sentence states a choice or, `at_work`, gives a reason."""
    text = _stated(_folded(sentence))
    return bool(_CHOICE.search(text) or (at_work and _REASON.search(text)))


def _stated(sentence: str) -> str:
    """Drops a closing question: "I'm vegan, what can I cook?" states a fact, "Am I?" none."""
    if not sentence.endswith(("?", "？", "؟")):
        return sentence
    return sentence[: max(0, *map(sentence.rfind, ",，、،:;—–"))]


def _folded(text: str) -> str:
    return text.lower().replace("’", "'").strip()
