"""Tells an ask's language, so that a model is told it by name and its title can be checked.

A small model that is only told to use "the user's language" mostly writes English.
"""

from typing import NamedTuple

import regex


class Language(NamedTuple):
    name: str | None
    """Its name in English. This is None if only the script is known."""
    script: str
    """The letters in which it is written, for use in a character class."""


_LATIN, _CYRILLIC, _ARABIC = r"\p{Latin}", r"\p{Cyrillic}", r"\p{Arabic}"
_KANA = r"\p{Hiragana}\p{Katakana}"
_OWN_SCRIPTS = ("Armenian", "Bengali", "Georgian", "Greek", "Hebrew", "Tamil", "Telugu", "Thai")
# Each script has patterns that tell its languages apart. The first that is found decides.
_SCRIPTS: dict[str, dict[str | None, str]] = {
    rf"\p{{Han}}{_KANA}": {"Japanese": f"[{_KANA}]", "Chinese": ""},
    _CYRILLIC: {"Ukrainian": "[їєґ]", None: "[іјљњћђўәқңү]|ъ[^еёюя]", "Russian": ""},
    _ARABIC: {"Urdu": "[ٹڈڑںے]", "Persian": "[پچژگکی]", "Arabic": ""},
    r"\p{Hangul}": {"Korean": ""},
    r"\p{Devanagari}": {"Hindi": "है|का|के|की"},
    **{rf"\p{{{name}}}": {name: ""} for name in _OWN_SCRIPTS},
}
# Languages in Latin letters are told apart by their common words.
_COMMON_WORDS = {
    "English": "a an and are can for from how i in is it me my of on that the this to what why with"
    " write you your",
    "German": "auf das dem den der die ein eine einen einer für ich in ist kann mein meine mir mit"
    " nicht schreibe sind und von warum was welche wie zu zum",
    "French": "au avec ce comment dans de des du en est et faire je l la le les moi mon ne pas pour"
    " pourquoi que quel quelle qui sur tu un une vous",
    "Spanish": "a como con cuál cómo de del el en es la las los me mi para por puedes que qué"
    " sobre un una y",
    "Portuguese": "a com como da de do dos e em eu me meu no não o os para por qual que sobre"
    " um uma você é",
    "Italian": "a che come con del della di e gli i il in la le mi mio non per perché scrivi sono"
    " un una è",
    "Dutch": "de een en het hoe ik in is je met mijn niet op van voor waarom wat zijn",
    "Polish": "co czy dla dlaczego do i jak jest mi na napisz nie o się to w z że",
    "Czech": "a co do jak jaký je jsem jsou mi na napiš pro proč se to v že",
    "Swedish": "att det en ett för hur i jag kan med min och om på som vad varför är",
    "Turkish": "bana bir bu daha hakkında ile için mi mı nasıl ne neden nedir ve yaz",
    "Hungarian": "a az egy hogy hogyan is mi miért mit nem van és írj",
    "Finnish": "että ja kirjoita kuinka miksi mikä minä miten mitä on ovat",
    "Romanian": "care ce cu cum de despre este la mi nu o pe pentru să un în și",
    "Indonesian": "apa bagaimana buatkan dan dari dengan di ini itu saya tidak untuk yang",
}
_WORDS = {name: frozenset(words.split()) for name, words in _COMMON_WORDS.items()}
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_CODE = regex.compile(r"```.*?(?:```|\Z)|`[^`\n]*`|\S*[/=_<>{}]\S*", regex.DOTALL)
_ACCENTED = regex.compile(r"[\p{Latin}--a-zA-Z]", regex.VERSION1)
_VIETNAMESE = regex.compile("[ơư\u1ea0-\u1ef9]")
_READ_CHARACTERS = 400
_FEWEST_LETTERS = 4
_STEM_LETTERS = 5


def language_of(text: str) -> Language | None:
    """Returns the language in which a text begins, or None if that is English or is unclear."""
    text = text.lower()
    opening = _CODE.sub(lambda code: "" if code[0].isascii() else code[0], text)[:_READ_CHARACTERS]
    if len(_VIETNAMESE.findall(opening)) > 1 and not _opens_in_english(opening, _VIETNAMESE):
        return Language("Vietnamese", _LATIN)
    for script, languages in _SCRIPTS.items():
        letter = regex.compile(f"[{script}]")
        if len(letter.findall(opening)) >= _FEWEST_LETTERS:
            names = (name for name, signs in languages.items() if regex.search(signs, text))
            return (
                None if _opens_in_english(opening, letter) else Language(next(names, None), script)
            )
    words = set(_WORD.findall(opening))
    votes = {name: len(words & common) for name, common in _WORDS.items()}
    first, second, *_ = sorted(votes, key=votes.__getitem__, reverse=True)
    # Names such as "Rio de Janeiro" give an English text a few foreign words.
    if votes[first] >= votes["English"] + 2:
        return Language(first if votes[first] > votes[second] else None, _LATIN)
    is_accented = len(_ACCENTED.findall(opening)) >= _FEWEST_LETTERS and votes["English"] < 2
    return Language(None, _LATIN) if is_accented else None


def _opens_in_english(text: str, foreign_letter: regex.Pattern[str]) -> bool:
    """Whether it is an English request about a foreign text, which it then quotes."""
    before = foreign_letter.split(text, maxsplit=1)[0]
    return len(_WORDS["English"].intersection(_WORD.findall(before))) > 1


def is_written_in(title: str, language: Language, ask: str) -> bool:
    """Whether a title is in the ask's language. Words that it copies from the ask fit any."""
    ask, words = ask.lower(), _WORD.findall(title.lower())
    asked = set(_WORD.findall(ask))
    if language.script != _LATIN:
        return bool(regex.search(f"[{language.script}]", title)) or asked.issuperset(words)
    own = set(words) - asked
    common = _WORDS.get(language.name or "", frozenset())
    if own & (_WORDS["English"] - common):
        return False
    shared = sum(word[:_STEM_LETTERS] in ask or word in common for word in words)
    return bool(_ACCENTED.search(title)) or 2 * shared > len(words)
