"""Openings that say nothing about what the person wants."""

import re

import regex

_GREETINGS = """
hi, hello, hey, heya, hiya, howdy, yo, sup, wassup, what's up, greetings, gm, morning, evening,
good morning, good afternoon, good evening, good day, how are you, how are you doing, how r u,
how are you today, how's it going, are you there, you there, anyone there, anyone here, /start,
hope you are well, hope you're well, hope you're doing well, hola, buenas, buenos días,
buenos dias, buenas tardes, buenas noches, qué tal, que tal, cómo estás, como estas, olá, ola, oi,
bom dia, boa tarde, boa noite, tudo bem, bonjour, bonsoir, salut, coucou, ça va, ca va,
comment ça va, hallo, guten tag, guten morgen, guten abend, moin, servus, grüezi, wie geht's,
wie geht es dir, ciao, salve, buongiorno, buonasera, come stai, hoi, goedemorgen, goedendag, hej,
hei, moi, terve, cześć, czesc, dzień dobry, witam, siema, ahoj, dobrý den, szia, bună, zdravo,
merhaba, selam, nasılsın, günaydın, γεια, γεια σου, γεια σας, καλημέρα, привет, приветствую,
здравствуй, здравствуйте, добрый день, добрый вечер, доброе утро, как дела, привіт, вітаю,
добрий день, здравей, שלום, היי, مرحبا, مرحباً, أهلا, اهلا, السلام عليكم, صباح الخير, كيف حالك, سلام,
درود, salam, assalamualaikum, नमस्ते, नमस्कार, namaste, নমস্কার, হ্যালো, வணக்கம்,
สวัสดี, สวัสดีครับ, สวัสดีค่ะ,
xin chào, chào, halo, hai, selamat pagi, selamat siang, apa kabar, kumusta, jambo, habari, 你好,
您好, 你好吗, 你好啊, 你好呀, 大家好, 嗨, 哈喽, 哈囉, 在吗, 在嗎, 早上好, 早安, 下午好, 晚上好,
こんにちは, こんばんは, おはよう, おはようございます, はじめまして, もしもし, やあ,
안녕, 안녕하세요, 안녕하십니까, 반갑습니다
"""
_ADDRESSEES = """
there, again, all, everyone, everybody, folks, guys, team, friend, my friend, buddy, mate, man, bro,
sir, dear, bot, chat, ai, assistant, claude, chatgpt, gpt, gemini, codex, hermes, amigo, a todos,
à tous, zusammen, всем, друг, бот, bạn
"""
_LONGEST = 60
_NO_LETTER = regex.compile(r"[^\p{L}\p{M}\p{N}/]|\ufe0f")
_REPEAT = re.compile(r"(.)\1+")
_CLAUSE = re.compile(r"[^!?.,:;—！？。，、،؟]{1,30}[!?.,:;—！？。，、،؟]+\s*")


def _letters(text: str) -> str:
    """Makes "Heyyy there!! 👋" the same as "hey there"."""
    return _REPEAT.sub(lambda run: run[1], _NO_LETTER.sub("", text.casefold()))


def _any_of(phrases: str) -> str:
    return "|".join(re.escape(_letters(phrase)) for phrase in phrases.split(","))


_GREETING = re.compile(rf"(?:всем)?(?:(?:{_any_of(_GREETINGS)})(?:{_any_of(_ADDRESSEES)})?){{1,4}}")


def is_greeting(ask: str) -> bool:
    """Whether the ask is a greeting and nothing more."""
    if len(ask) > _LONGEST:
        return False
    letters = _letters(ask)
    return bool(_GREETING.fullmatch(letters)) if letters else "👋" in ask


def without_greeting(line: str) -> str:
    while (clause := _CLAUSE.match(line)) and is_greeting(clause[0]):
        line = line[clause.end() :]
    return line
