"""Hides secrets in titles, and in the text that offturn sends to its own models.

It finds keys, passwords, card numbers and IBANs by their shape or by the words before them.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise

REDACTED = "[redacted]"

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z)", re.S)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)")
_COMMAND_PASSWORD = re.compile(
    r"(\bmysql\w*\b[^\n]{0,80}? -p|\bsshpass -p ?| (?:-u|--user) ['\"]?[\w.@-]{1,64}:(?!\d+\b))\S+"
)

# A label is matched by its start, so that "şifre" also finds "şifrem" and "парол" finds "паролем".
_PASSWORD_LABELS = """
password, passwd, passphrase, passcode, pwd, pw, passwort, kennwort, wachtwoord, contraseña,
contrasena, contrasenya, senha, palavra-passe, mot de passe, mdp, parola, lösenord, passord,
adgangskode, kodeord, salasana, hasło, haslo, heslo, geslo, lozinka, jelszó, jelszav, slaptažod,
parool, şifre, sifre, kata sandi, kata laluan, mật khẩu, nenosiri, парол, лозинка, κωδικός,
κωδικό, סיסמ, كلمة المرور, كلمة مرور, كلمة السر, كلمة سر, كلمه المرور, كلمه السر, الرقم السري,
رمز المرور, باسورد, رمز عبور, گذرواژه, پسورد, پاس ورڈ, पासवर्ड, পাসওয়ার্ড, கடவுச்சொல், รหัสผ่าน,
密码, 密碼, 口令, パスワード, 暗証番号, 비밀번호, 비번
"""
_KEY_LABELS = "secret, token, key, credential, bearer, basic, pass, auth, clave, ключ, токен, 密钥"
_PASSWORDS, _KEYS = (
    [label.strip() for label in labels.split(",")] for labels in (_PASSWORD_LABELS, _KEY_LABELS)
)
_IS = "is|was|to|ist|lautet|es|est|é|è|är|er|je|jest|este|adalah|là|это|είναι|هي|هو|היא|है"
_SIGN = (
    r"(?:[ \t]{0,8}(?:=>?|:=?|：|是|为|為|は|คือ)"
    rf"|[ \t](?:{_IS}|[-–—]):?(?=\s))(?:\*\*)?\s{{0,8}}"
)
_CLOSING_MARKS = r"[\\\"'`*]{0,2}"
_UNSPACED = r"\u0e00-\u0eff\u3000-\ud7ff\uff00-\uffef"
"""Scripts in which a word may follow a password with no space between."""
_VALUE = rf"""(?=(?P<value>\\?"[^"\n]{{1,200}}"|'[^'\n]{{1,200}}'|[^\s{_UNSPACED}]{{1,200}}))"""
# A value is judged by its start, which keeps the time linear, and then hidden to its end.
_REST_OF_VALUE = re.compile(rf"""(?<=["'])|[^\s{_UNSPACED}]*""")
# A few words may stand between the label and the sign, as in "password for the router is".
_BETWEEN = rf"[{_UNSPACED}]{{1,12}}?|[^\W\d_]{{0,4}}?(?: [^\W\d_]{{1,15}}){{0,4}}?"
# Without a sign, only a value that holds a digit or a symbol counts.
_NO_SIGN = rf"(?:[ \t]{{1,8}}|(?<=[{_UNSPACED}]))(?=\S{{0,40}}[\d!@#$%^&*+])"
_LABELLED_PASSWORD = re.compile(
    rf"(?P<label>{'|'.join(_PASSWORDS)})(?P<between>|{_BETWEEN}){_CLOSING_MARKS}"
    rf"(?:(?P<sign>{_SIGN})|{_NO_SIGN}){_VALUE}",
    re.IGNORECASE,
)
_LABELLED_KEY = re.compile(
    rf"(?P<label>{'|'.join(_KEYS)}){_CLOSING_MARKS}(?:(?P<sign>{_SIGN})|[ \t]{{1,8}}){_VALUE}",
    re.IGNORECASE,
)
_PIN = re.compile(rf"(\b(?:PIN|ПИН|(?i:cv[vc]2?|pin[ -]?code|my pin))(?:{_SIGN}| ))\d{{3,8}}\b")
_CLAUSE_END = re.compile(r"[ \t]*(?:[\r\n]|\Z|and |but )")
_STATE = re.compile(
    r"\w+(?:ed|ing|ly)|wrong|(?:in)?correct[aeo]?|(?:in)?valid|weak|strong|empty|blank|right|fine"
    r"|ok|safe|(?:in)?secure|lost|gone|set|reset|null|unknown|forgotten|visible|hidden|it|me|them"
    r"|help|default|optional|falsch|ungültig|abgelaufen|faux|errata|errada|incorreta"
)
_WORD = re.compile(r"[^\W\d_A-Z]*(?:[-'][a-z]+)*|[A-Z][^\W\d_A-Z]*(?:[-'][a-z]+)*|[A-Z]+")
_WHAT_FOR = re.compile(r" (?:for|of|on) ")
# In source code a label is followed by a call, a variable or a type, which holds no secret itself.
_CODE = re.compile(
    r"[\w.]*[(\[]|[$<{`]|['\"].?['\"]$|"
    r"[A-Za-z_]\w*\.[A-Za-z_]|[a-z_]*(?:passw|pwd|secret|token|key)[a-z_]*$"
    r"|(?:str|string|bytes|bool|int|none|null|nil|true|false|await|new|lambda)$",
    re.IGNORECASE,
)

_LONG_TOKEN = re.compile(r"(?<![A-Za-z0-9_+/.~-])[A-Za-z0-9_+/.~-]{12,}+=*")
_VENDOR = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:AKIA|ASIA)[A-Z0-9]{12}|AIza[\w-]{16}|eyJ[\w-]{8,}\.|ya29\.|SG\.[\w-]{16}"
    r"|sk-(?:ant|proj|or|live|test)-|[sr]k_(?:live|test)_|github_pat_|gh[pousr]_\w{8}|glpat-"
    r"|xox[a-z]-|xapp-\d|whsec_|pypi-Ag|GOCSPX-|(?:sk|xai|pplx|tvly)-(?:[\w-]*\d|\w{16})"
    r"|(?:hf|npm|gsk|r8|shpat|dop_v1)_[A-Za-z0-9]{20}|AA[\w-]{32,33}\Z"
    r"|[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27})"
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?!\d{32})[0-9a-f]{32}", re.IGNORECASE)
_NAMES_A_HASH = re.compile(r"commit|revert|cherry|sha|md5|hash|checkout|rebase|bisect|blob", re.I)
_RUN = re.compile(r"[A-Za-z0-9+]{16,}")
_DIGITS = re.compile(r"\d+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")

_GAP = r"[ .\u00a0\u2009\u202f\u2010-\u2013-]"
_ALONE = r"(?<![A-Za-z\d_])(?<![A-Za-z\d][.-])"
_END = r"(?![A-Za-z\d_]|-[A-Za-z])"
_CARD = re.compile(rf"(?=\d){_ALONE}(?:\d{{13,19}}|\d{{4}}(?:{_GAP}\d{{3,6}}){{2,4}}){_END}")
_IBAN = re.compile(
    rf"{_ALONE}[A-Za-z]{{2}}\d\d(?:{_GAP}?[A-Za-z\d]{{4}}){{2,7}}(?:{_GAP}?[A-Za-z\d]{{1,3}})?{_END}"
)
_GROUP = re.compile(r"[A-Za-z\d]+")


def redact(text: str, *, strict: bool = False) -> str:
    """Replaces each secret with `[redacted]`. Cut a text after this, since half a key is missed.

    By default whatever may be a secret is hidden, which suits titles and what a person typed. With
    `strict`, unlabelled hashes, random ids and source code stay, which suits tool output.
    """
    lower = text.lower()
    if "-----begin" in lower:
        text = _PRIVATE_KEY.sub(REDACTED, text)
    if "://" in text:
        text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
    if " -" in text:
        text = _COMMAND_PASSWORD.sub(rf"\1{REDACTED}", text)
    text = _IBAN.sub(partial(_redact_number, is_valid=_is_iban, strict=strict), text)
    text = _CARD.sub(partial(_redact_number, is_valid=_is_card, strict=strict), text)
    text = _PIN.sub(rf"\1{REDACTED}", text)
    if any(map(lower.__contains__, _PASSWORDS)):
        text = _redact_labelled(text, _LABELLED_PASSWORD, _is_password, strict)
    if any(map(lower.__contains__, _KEYS)):
        text = _redact_labelled(text, _LABELLED_KEY, _is_key, strict)
    return _LONG_TOKEN.sub(partial(_redact_token, strict=strict), text)


def redacted_head(text: str, limit: int, *, strict: bool = False) -> str:
    """Returns the start of the text with secrets hidden, even one that the cut would split."""
    # The margin is longer than any shape needs to be recognised.
    window = redact(text[: limit + 300], strict=strict)
    if len(text) > limit + 300:
        window = window[:-40]
    return window[:limit]


def _redact_labelled(
    text: str,
    labelled: re.Pattern[str],
    is_secret: Callable[[re.Match[str], str], bool],
    strict: bool,
) -> str:
    kept, at = [], 0
    for match in labelled.finditer(text):
        value = match["value"].rstrip(".,;:?!)،。")
        if match.end() < at or value.startswith(REDACTED) or (strict and _CODE.match(value)):
            continue
        if is_secret(match, value):
            kept += [text[at : match.end()], REDACTED]
            rest = _REST_OF_VALUE.match(text, match.end("value"))
            at = rest.end() if rest else match.end("value")
    return "".join(kept) + text[at:]


def _is_password(match: re.Match[str], value: str) -> bool:
    """Tells a password from talk about one, such as "Password is wrong" or "Password: what now"."""
    sign, between = (match["sign"] or "").strip(), match["between"]
    is_word = bool(_WORD.fullmatch(value)) or not any(each.isascii() for each in value)
    is_word = is_word and not _DIGITS.search(value)
    if not sign:
        # English puts a noun after the label, as in "password reset on Windows11".
        is_next = " " not in between or not match["label"].isascii()
        return is_next and len(value) >= 6 and not is_word
    ends_clause = value != match["value"] or _CLAUSE_END.match(match.string, match.end("value"))
    may_be_word = ends_clause and not _STATE.fullmatch(value) and (value.isascii() or ":" in sign)
    names_it = not between or _WHAT_FOR.match(between) or not match["label"].isascii()
    if names_it and ("=" in sign or value.startswith(("'", '"', '\\"')) or may_be_word):
        return True
    return len(value) >= 4 and not is_word


def _is_key(match: re.Match[str], value: str) -> bool:
    sign = (match["sign"] or "").strip()
    if not value.isascii():
        return False
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    if match["label"].lower() in ("secret", "token", "pass") and sign == "=":
        return len(value) >= 6
    if sign:
        return len(value) >= (8 if mixed else 20) and (mixed or value.strip("'\"").isalnum())
    return mixed and len(value) >= 12


def _redact_token(match: re.Match[str], *, strict: bool) -> str:
    token = match[0]
    if vendor := _VENDOR.search(token):
        return token[: vendor.start()] + REDACTED
    if strict or len(token) < 20:
        return token
    if _HEX.search(token):
        before = match.string[max(0, match.start() - 20) : match.end()]
        return token if _NAMES_A_HASH.search(before) else REDACTED
    return REDACTED if _looks_random(_UUID.sub("", token)) else token


def _looks_random(token: str) -> bool:
    """Names are made of words. Random text changes between cases and digits every few letters."""
    separators = sum(map(token.count, "-_./"))
    if not _RUN.search(token) and (len(token) < 32 or separators > len(token) / 8):
        return False
    if any(len(_DIGITS.findall(run)) >= 3 for run in _RUN.findall(token) if len(run) >= 20):
        return True
    pieces = _PIECE.findall(token)
    short_pairs = sum(len(a) <= 3 and len(b) <= 3 for a, b in pairwise(pieces))
    return short_pairs >= 5 and sum(map(len, pieces)) / len(pieces) < 3


def _redact_number(match: re.Match[str], *, is_valid: Callable[[str], bool], strict: bool) -> str:
    """Hides a card number or an IBAN. The match may run on into what follows, such as a CVC."""
    groups = list(_GROUP.finditer(match[0]))
    for count in range(len(groups), 0, -1):
        if is_valid("".join(group[0] for group in groups[:count])):
            return REDACTED + match[0][groups[count - 1].end() :]
    # Four groups of four are such a number even with a typing mistake. Years are not.
    fours = [group[0] for group in groups[1:] if len(group[0]) == 4 and group[0].isdigit()]
    is_mistyped = len(fours) >= 3 and not match[0].startswith(("0", "1", "20"))
    return REDACTED if is_mistyped and not strict else match[0]


def _is_card(number: str) -> bool:
    """Checks the length, the issuer's first digit and Luhn's checksum."""
    digits = [int(each) for each in reversed(number)]
    doubled = sum(sum(divmod(2 * each, 10)) for each in digits[1::2])
    is_shaped = 13 <= len(digits) <= 19 and 2 <= digits[-1] <= 6
    return is_shaped and (sum(digits[::2]) + doubled) % 10 == 0


def _is_iban(number: str) -> bool:
    """Checks the length and the checksum of ISO 13616, in which a letter counts from 10."""
    digits = "".join(str(int(each, 36)) for each in number[4:] + number[:4])
    return len(number) >= 15 and int(digits) % 97 == 1
