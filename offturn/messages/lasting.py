"""Finds the sentences that go on mattering: standing orders, facts about a person, and decisions.

No model is asked. Sentences are recognised by their wording, in English, German, Dutch, French,
Spanish, Portuguese, Italian, Polish, Russian, Ukrainian, Turkish, Arabic, Hindi, Chinese, Japanese
and Korean, and by a few words in other languages. A missed sentence is treated as any other.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from offturn.messages.prose import SENTENCE_END, UNSPACED


class Weight(IntEnum):
    """How much harm it does to forget a sentence. Heavier ones are kept longer."""

    NONE = 0
    NOTED = 1
    """A short statement that the assistant only acknowledged, whatever its words."""
    DETAIL = 2
    """Work, family and tastes, and what is only perhaps an order."""
    ORDER = 3
    """Standing orders, and a person's name and home."""
    HEALTH = 4


def _any_of(words: str, anywhere: str = "") -> re.Pattern[str]:
    """Compiles a search for whole `words`, and for stems or unspaced words found `anywhere`."""
    return re.compile(rf"(?<!\w)(?:{words})(?!\w)" + (f"|{anywhere}" if anywhere else ""))


_I_AM = "i(?:'m| am)"
_OPENING = r"^\W*(?:(?:please|pls|and|also|but|just|oh|ok|okay|so|btw|actually|now)\W+){0,3}"
_FIRST_PERSON = _any_of(
    "i|my|we|our|ich|mein\\w*|wir|ik|mijn|je|j'\\w+|mon|ma|mes|yo|soy|tengo|estoy|mis?|eu|sou|tenho"
    "|estou|meu|minha|io|sono|ho|mi[oa]|jestem|mam|mój|moja|я|меня|мене|мне|мой|моя|моей|моего|ben"
    "|benim|var|أنا|انا|لدي|عندي|أعاني|मैं|मुझे|मेर\\S|jag|jeg|mám|jsem|olen|saya|aku"
    "|(?:gives|makes) me|tôi|έχω|είμαι|אני|לי|من|دارم",
    "我|私|僕|저는|제가|나는|あります|です|있어|있습",
)
_HEALTH = _any_of(
    r"vegan\w*|vegano|végan\w*|c(?:o)?eliac|pregnant|schwanger|enceinte|embarazada|grávida|incinta"
    r"|wheelchair|rollstuhl|kosher|halal|deaf|colou?r-?blind|medications?"
    r"|insulin|pacemaker|dialysis"
    r"|(?:can't|cannot|don't|do not|never) (?:eat|drink)|(?:gluten|dairy|nut)-free|diagnosed"
    r"|blood thinners?|hearing aids?|sober|adhd|blind|screen reader|epi-?pen|chemo\w*"
    r"|i take (?:\d|\w+(?:arin|statin|formin|pril|olol|sartan|oxine|oxetine|azepam)\b)\w*",
    r"all?[eé]rg|uczul|alerj|аллерг|алерг|حساسي|एलर्जी|过敏|過敏|アレルギー|알레르기|intol[eé]ran"
    r"|unverträglich|diab[eéè]t|диабет|糖尿病|당뇨|v[eé]g[eé]tari|wegetaria|vejetaryen|вегетариан"
    r"|веган|نباتي|शाकाहारी|素食|吃素|ベジタリアン|채식|asthma|epilep|dyslexi|беремен|怀孕|妊娠"
    r"|anaph[yi]la|αλλεργ|אלרג|dị ứng|حساسی|แพ้",
)
_IDENTITY = _any_of(
    rf"my name(?:'s| is)|call me|my pronouns|{_I_AM} (?:now )?(?:living|based)"
    r"|(?:i|we)(?: \w+)? (?:live|reside)|my (?:new )?(?:home )?(?:address|time ?zone) is"
    r"|(?:i|we)(?:'ve|'m|'re| have| am| are)?(?: \w+ly| just)? (?:moved|moving|relocated)"
    r"|ich (?:heiße|heisse|lebe)|wohne|nenn mich|mein name ist|umgezogen|nach \w+ gezogen"
    r"|ik (?:heet|woon)|verhuisd|je m'appelle|j'habite|je vis|déménagé|appelle-moi|me llamo"
    r"|mi nombre es|llámame|viv(?:o|imos) (?:en|em|a|in)|mud(?:é|ado|ei)|meu nome é|moro|mi chiamo"
    r"|abito|trasferit[oai]|nazywam się|mam na imię|mieszkam|przeprowadzi\w+|меня зовут|мене звати"
    r"|живу|пере[еї]ха\w+|adım|yaşıyorum|taşındım|اسمي|[أا]عيش|[أا]سكن|انتقلت",
    r"मेरा नाम|रहत\S हू|我叫|我的名字|叫我|我.{0,3}住在|搬[到家去]|名前は|住んで|引っ越"
    r"|이름은|살고 있|살아요|이사",
)
# "Always a pleasure" and "Never heard of it" open as orders do.
_NO_VERB = (
    r"(?! (?:an?|the|mind|been|heard|seen|had|thought|knew|good|great|nice|happy|\w\w\wed)\b)"
)
_ORDER = re.compile(
    rf"{_OPENING}(?:(?:always|never){_NO_VERB}|don't ever|do not ever|under no circumstances"
    r"|remember(?! when)|keep in mind|don't forget|stop \w+ing|keep (?:all |your )+\w+"
    r"|(?:only )?(?:answer|reply|respond|speak|talk)(?: \w+){0,2} (?:in|with|only)"
    r"|no(?: \w+){1,2},? please|i want (?:all|every)|(?:réponds|répondez|parle|parlez)(?:-moi)? en"
    r"|resp(?:ond[ae]|óndeme)(?:-me)?(?: \w+)? e[nm]|háblame en"
    r"|(?:rispondi|parla)(?:mi)?(?: \w+)? in"
    r"|antworte(?: \w+){0,2} (?:auf|in)|sprich mich|(?:du|sie)ze mich|antwoord(?: \w+)? in"
    r"|odpowiadaj|отвечай(?:те)?|відповідай(?:те)?|أجب(?:ني)?)\b"
    r"|^请?(?:只|都)?用.{1,6}(?:回答|回复)|語で(?:答え|返事|話し)|어로 (?:대?답|말)"
    r"|\b(?:everything|anything) you (?:write|say|send)\b"
    r"|\b(?:from now on|going forward|henceforth|for the rest of (?:this|our)|in future"
    r"|(?:whenever|(?:every|each|any) time) (?:i ask|you (?:answer|reply|give|write|show|quote))"
    r"|in (?:all|every) (?:of )?(?:your )?(?:answers?|repl(?:y|ies)|responses?)"
    r"|(?:must|should|you to|sure to|please|(?:can|could|would|that) you) (?:always|never)"
    r"|ab (?:jetzt|sofort|heute)|von nun an|künftig|merke? dir|vanaf nu|voortaan|onthoud|désormais"
    r"|dorénavant|à partir de maintenant|souviens-toi|retiens|a partir de a[hg]ora|recuerda|lembre"
    r"|de a[hg]ora e[nm]|d'ora in (?:poi|avanti)|ricorda|od teraz|za?pamiętaj|отныне|впредь|запомни"
    r"|с этого момента|відтепер|запам'ятай|bundan sonra|unutma|من الآن|تذكر)\b"
    r"|^in the future,|अब से|याद रख|从现在|從現在|^以[后後]|今[后後]|记住|記住"
    r"|これからは|覚えて|앞으로|기억해"
)
# In these languages the word alone has to do, as an imperative cannot be told without a grammar.
_ALWAYS = _any_of(
    r"immer|stets|niemals|nie wieder|(?:bitte|antworte|benutze|verwende|nutze) (?:\w+ )?nie|altijd"
    r"|nooit|toujours|jamais|siempre|nunca|jamás|sempre|non \w+ mai|zawsze|nigdy|всегда|никогда"
    r"|завжди|ніколи|her zaman|daima|asla|all?tid|aldrig?|aina|vždy(?:cky)?|mindig|mereu"
    r"|întotdeauna|selalu|luôn|πάντα|ποτέ|תמיד|همیشه",
    "دائم|أبدا|हमेशा|कभी (?:नहीं|मत)|总是|總是|始终|始終|永远|永遠|一律|一直用"
    "|いつも|常に|必ず|絶対に|항상|절대",
)
_PERHAPS_ORDER = re.compile(
    rf"{_OPENING}(?:don't|do not|avoid|only use|use only|no more)\b|\b(?:always|never)\W*$"
)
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
    "|make (?:it|that)|scratch that|stopped|sold|broke up|new \\w+ is|(?:my|our) new"
    "|pushed (?:\\w+ )?back|brought (?:\\w+ )?forward|delayed|extended|traded|replaced|swapped"
    "|upgraded|resigned|fell through|(?:raised|lowered) (?:it|the|my|our)|can only do"
    "|(?:just|have|'ve) (?:started|joined|left)|pindah|flyttat|flyttet|jetzt|nicht mehr|stattdessen"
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
    r"decided|decision|chose|opt(?:ed|ing) for|settled on|go(?:ing)? with|root cause|ruled out"
    r"|entschieden|entscheide|gekozen|choisis?|décidé|decid[íi]|decidido|elegí|escolhi|scelto|deciso"
    r"|wybra\w+|реш(?:ил|ила|ено)|выб[ри]\w+|قررت",
    "决定|決定|选择|選擇|改用|ことにし|결정",
)
_ALTERNATIVE = _any_of(
    r"instead of|rather than|statt|anstatt|au lieu d\S+|plutôt que|en (?:lugar|vez) de|em vez de"
    r"|invece di|zamiast|вместо|замість|yerine|بدلا\S?",
    "而不是|代わりに|ではなく|대신",
)
_REASON = _any_of(
    r"because|since|so that|otherwise|weil|denn|omdat|parce qu\S+|porque|ya que|perché|ponieważ"
    r"|потому что|так как|тому що|çünkü|لأن\w*|क्योंकि",
    "因为|因為|由于|ため|ので|때문",
)

_ACKNOWLEDGES = re.compile(
    r"\W*(?:noted|understood|got it|will do|i(?:'ll| will) (?:remember|keep))\b"
)
_BARE_REPLY, _LEAST_BYTES = 30, 15

_PASTED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_STEM = re.compile(rf"(?=([{UNSPACED}]{{2}}))|\b([^\W{UNSPACED}]{{5}})")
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
    if _HEALTH.search(stated) and (is_personal or (len(stated) < 30 and stated.count(" ") < 3)):
        return Weight.HEALTH
    is_request = re.match(r"(?:can|could|would|will) you\b", text)
    if _ORDER.search(text if is_request else stated) or _IDENTITY.search(stated):
        return Weight.ORDER
    if _ALWAYS.search(stated):
        return Weight.DETAIL if is_personal else Weight.ORDER
    return Weight.DETAIL if _DETAIL.search(stated) or _PERHAPS_ORDER.search(stated) else Weight.NONE


def is_only_noted(said: str, reply: str) -> bool:
    """Returns true if a short statement got a bare acknowledgement, in any language.

    It asked for nothing that could be answered at once, so it was meant for later.
    """
    is_statement = not any(mark in said for mark in "?？؟")
    is_bare = len(reply) <= _BARE_REPLY or bool(_ACKNOWLEDGES.match(_folded(reply[:40])))
    # A word or two, such as "Thanks!", state nothing. Unspaced scripts say more in a character.
    return is_statement and is_bare and _LEAST_BYTES <= len(said.encode(errors="replace")) <= 400


def may_change(sentence: str) -> bool:
    """Returns true if the sentence says that something is no longer as it was."""
    return bool(_CHANGE.search(_stated(_folded(sentence))))


def withdraws_order(sentence: str) -> bool:
    """Returns true if a short sentence takes back an order, as "Switch to imperial" does."""
    return len(sentence) < 80 and bool(_WITHDRAWAL.match(_folded(sentence)))


def stems(text: str) -> set[str]:
    """Returns the beginnings of a text's longer words, by which two texts share a subject."""
    return {pair or word for pair, word in _STEM.findall(_CHANGE.sub(" ", _folded(text)))}


def is_decision(sentence: str) -> bool:
    """Returns true if an assistant's sentence states its choice, or what it does and why."""
    text = _stated(_folded(sentence))
    signs = sum(bool(each.search(text)) for each in (_FIRST_PERSON, _ALTERNATIVE, _REASON))
    return signs > 1 or bool(_CHOICE.search(text))


def _stated(sentence: str) -> str:
    """Drops a closing question: "I'm vegan, what can I cook?" states a fact, "Am I?" none."""
    if not sentence.endswith(("?", "？", "؟")):
        return sentence
    return sentence[: max(0, *map(sentence.rfind, ",，、،:;—–"))]


def _folded(text: str) -> str:
    return text.lower().replace("’", "'").strip()
