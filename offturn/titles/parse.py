"""Reads a title out of a model's answer, or rejects the answer."""

import html
import json
import re

import regex

from offturn.prompt import Prompt
from offturn.redaction import REDACTED, redact
from offturn.titles.languages import is_written_in, language_of
from offturn.titles.prompts import EXAMPLE_SUBJECT, without_closing
from offturn.titles.refusals import is_refusal
from offturn.titles.settings import TitleSettings
from offturn.titles.text import clean_title, whole_phrases

_LENGTHS = {"descriptive": 80, "task": 36}
_MOST_WORDS = 12
_ANSWER_CHARS = 20_000
_TITLE_CHARS = 1000

# Models mark their reasoning in many ways: <think>, [THINK], ◁think▷, <|begin_of_thought|>.
_REASONING_NAME = r"(?:\w{1,16}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection)"
_REASONING_START = re.compile(
    rf"[<\[◁]\|?(?:(?:begin|start)_(?:of_)?)?{_REASONING_NAME}\|?[>\]▷]", re.I
)
_REASONING_END = re.compile(
    rf"[<\[◁]\|?(?:/|end_(?:of_)?){_REASONING_NAME}\|?[>\]▷]|<\|channel\|>final<\|message\|>", re.I
)
_CONTROL_TOKEN = re.compile(
    rf"{_REASONING_START.pattern}|{_REASONING_END.pattern}|<\|\w+\|>|\[/\w+\]", re.IGNORECASE
)
_FENCED = re.compile(r"```(?:json|text)?[ \t]*\r?\n(.*?)```", re.DOTALL | re.IGNORECASE)
_TITLE_VALUE = re.compile(r'"title"\s*:\s*("(?:[^"\\]|\\.)*+")', re.IGNORECASE)
_BROKEN = re.compile(r'\{|\[\s*(?:["{\[\]\d]|$)|```|.*"title"\s*:', re.IGNORECASE)
_ANNOUNCEMENT = re.compile(r".*\btitle\b.*:\W*", re.IGNORECASE)
_PREFIX = re.compile(r"#{1,6} |[-*•] |\**(?:(?:chat|session|suggested) )?title\**\s?[:：]\**", re.I)
_QUOTES = dict(zip("\"'`“‘„«「『《*", "\"'`”’“»」』》*", strict=True))
_END_PUNCTUATION = " .,;:!?…。，；：！？、؟।"

_REPLY = re.compile(
    r"i['’](?:m|d|ll|ve)\b|i (?:am|can|cannot|could|do|don|have|will|won|would|need|must|think)\b"
    r"|i (?:apologi[sz]e|understand|see)\b|(?:my )?apologies\b|unfortunately\b|let me\b"
    r"|(?:sorry|sure|certainly|absolutely|of course|yes|no|okay|ok|great question)(?:[,.!]|$)"
    r"|(?:hello|hi|thanks|thank you)(?:[.!]|, (?:i|how|there)\b|$)"
    r"|as an? (?:ai|language model)\b|can you help me with (?:some|something|a question)\b"
    r"|here(?: is| are|['’]s)\b|(?:unable to|can['’]?t|cannot) (?:help|assist|comply)\b"
    r"|please (?:provide|specify|clarify)\b|how (?:can|may) i (?:help|assist) you"
    r"|you (?:can|should|need|could|must|will)\b|to \w+ [^,]+, |it (?:is|looks|seems)\b"
    r"|the (?:answer|user|title) (?:is|wants|asks)\b|lo siento|no puedo ayudar|claro[,!]|désolé"
    r"|je ne peux|bien sûr|es tut mir leid|ich kann|desculpe|não posso|mi dispiace|извините"
    r"|к сожалению|я не могу|конечно[,!]|很?抱歉|对不起|我无法|我不能|当然[，！可]|好的[，！]"
    r"|申し訳|죄송",
    re.IGNORECASE,
)
_STATEMENT = re.compile(r"(?:The|There|This|That|An?) .*\b(?:is|are|was|were|means)\b.*[.!]")
_TWO_SENTENCES = re.compile(r"[a-z]{5}[.!] [A-Z]\w* |[。！]\w")
# A result, a blank to fill in and "Your" show an answer, unless the ask has them too.
_SIGNS_OF_ANSWER = re.compile(r" (?:is|equals|=) (-?\d+)|\[[A-Z][a-z]+(?: [A-Za-z]+)+\]|^Your ")
_ROLE_TAG = re.compile("</?(?:title|user|assistant)>")
_PLACEHOLDERS = {"title", "untitled", "string", "null", "none", "n a", "new chat", "chat title"}
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
# These scripts have no spaces, so each is given with how many characters count as a word.
_UNSPACED = (
    (regex.compile(r"\p{Han}"), 2),
    (regex.compile(r"[\p{Hiragana}\p{Katakana}ー]"), 4),
    (regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"), 5),
)


def parse_title(answer: str, settings: TitleSettings, *, prompt: Prompt) -> str | None:
    """Returns the title, fit to store, or None if the answer is not one."""
    style = settings.title_style
    answer = answer[:_ANSWER_CHARS].lstrip("\ufeff")
    found = _only_title(answer) if style == "task" else _find_title(answer)
    if not isinstance(found, str):
        return None
    prompt = without_closing(prompt)
    if prompt.user.endswith(("</user>", "</assistant>")):  # A suggestion's input was escaped.
        found = re.sub("&(?:amp|lt|gt);", lambda entity: html.unescape(entity[0]), found)
    written = clean_title(found[:_TITLE_CHARS])
    title = redact(_unwrap(written))
    if _is_reply(title, written, prompt) or _is_empty(title) or _is_copied(title, prompt):
        return None
    if any(token[0] not in prompt.user for token in _CONTROL_TOKEN.finditer(title)):
        return None
    if is_refusal(title, prompt.user, translated=settings.title_language is not None):
        return None
    if style == "descriptive" and _word_count(title) > _MOST_WORDS:
        return None
    language = None if settings.title_language else language_of(_ROLE_TAG.sub("", prompt.user))
    if language and not is_written_in(title, language, prompt.user):
        return None
    return whole_phrases(title, _LENGTHS[style])


def _load(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _only_title(answer: str) -> object:
    fields = _load(answer)
    return fields["title"] if isinstance(fields, dict) and fields.keys() == {"title"} else None


def _find_title(answer: str) -> object:
    if isinstance(fields := _load(answer), dict) and "title" in fields:
        return fields["title"]
    answer = _without_reasoning(answer).strip()
    if value := _TITLE_VALUE.search(answer):
        return _load(value[1])
    if fenced := _FENCED.match(answer):
        answer = fenced[1]
    lines = [line.strip() for line in answer.splitlines() if line.strip()]
    if lines and _ANNOUNCEMENT.fullmatch(lines[0][:200]):
        del lines[0]
    if not lines or _BROKEN.match(lines[0]) or lines[0].endswith(":"):
        return None
    return lines[0]


def _without_reasoning(answer: str) -> str:
    """Keeps the last text outside reasoning. Some chat templates put its start in the prompt."""
    *earlier, last = _REASONING_END.split(answer)
    before = _REASONING_START.split(earlier[0]) if earlier else []
    kept = _REASONING_START.split(last)[0]
    return before[0] if len(before) > 1 and not kept.strip() else kept


def _unwrap(title: str) -> str:
    """Removes a "Title:" prefix, enclosing quotes and end punctuation."""
    previous = None
    while title != previous:
        previous = title
        if prefix := _PREFIX.match(title):
            title = title[prefix.end() :]
        title = title.strip().rstrip(_END_PUNCTUATION)
        # The outer marks of '"Dune" versus "Emma"' are no pair.
        if closing := _QUOTES.get(title[:1]):
            inside = title.lstrip(title[0]).rstrip(closing)
            if title.endswith(closing) and not re.search(rf"{re.escape(closing)}(?!\w)", inside):
                title = inside
    return title


def _words(text: str) -> str:
    return " ".join(_WORD.findall(text.casefold()))


def _is_reply(title: str, written: str, prompt: Prompt) -> bool:
    # A song called "I Will Survive" is a fair title when the ask names it.
    quoted = f'"{title}"'.casefold() in prompt.user.casefold()
    if quoted:
        return False
    if _REPLY.match(title) or _STATEMENT.fullmatch(written) or _TWO_SENTENCES.search(title):
        return True
    asked = prompt.user.casefold()
    signs = (sign[sign.lastindex or 0] for sign in _SIGNS_OF_ANSWER.finditer(title))
    return any(sign.casefold() not in asked for sign in signs)


def _is_empty(title: str) -> bool:
    words = _words(title.replace(REDACTED, ""))
    return not words or words in _PLACEHOLDERS


def _is_copied(title: str, prompt: Prompt) -> bool:
    """Whether it repeats the prompt's example or instructions, as small models do."""
    words, asked = _words(title), _words(prompt.user)
    if EXAMPLE_SUBJECT in words:
        return EXAMPLE_SUBJECT not in asked
    return words.count(" ") >= 2 and words in _words(prompt.system) and words not in asked


def _word_count(title: str) -> float:
    count = 0.0
    for script, per_word in _UNSPACED:
        title, characters = script.subn(" ", title)
        count += characters / per_word
    return count + sum(1 for word in title.split() if _WORD.search(word))
