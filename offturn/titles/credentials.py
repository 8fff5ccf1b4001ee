"""Finds credentials by their shape or by the words before them.

A title is shown to a whole channel, so a doubtful token is hidden.
"""

import re
from itertools import pairwise

REDACTED = "[redacted]"

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z)", re.S)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)")
_COMMAND_PASSWORD = re.compile(
    r"(\bmysql\w*\b[^\n]{0,80}? -p|\bsshpass -p ?| (?:-u|--user) ['\"]?[\w.@-]{1,64}:(?!\d+\b))\S+"
)
_PASSWORD_WORDS = (
    *("password", "passwd", "passphrase", "passcode", "pwd", "passwort", "contraseña", "senha"),
    *("mot de passe", "пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
_KEY_WORDS = ("secret", "token", "key", "credential", "bearer", "basic", "pass", "auth", "密钥")
_LABELLED = re.compile(
    rf"(?P<label>(?:(?P<password>{'|'.join(_PASSWORD_WORDS)})|{'|'.join(_KEY_WORDS)})[\"'`*]{{0,2}}"
    r"(?:(?P<assigned>[ \t]{0,8}(?:=>?|:=?|：|是|は)|[ \t](?:is|was|to|ist|es|est):?(?=\s))"
    r"(?:\*\*)?\s{0,8}|[ \t]{1,8}))"
    r"(?=(?P<value>\"[^\"\n]{1,200}\"|'[^'\n]{1,200}'|[!-~]++))",
    re.IGNORECASE,
)
_LONG_TOKEN = re.compile(r"(?<![A-Za-z0-9_+/.~-])[A-Za-z0-9_+/.~-]{12,}+=*")
_VENDOR = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:AKIA|ASIA)[A-Z0-9]{12}|AIza[\w-]{16}|eyJ[\w-]{8,}\.|ya29\.|SG\.[\w-]{16}"
    r"|sk-(?:ant|proj|or|live|test)-|[sr]k_(?:live|test)_|github_pat_|gh[pousr]_\w{8}|glpat-"
    r"|xox[a-z]-|xapp-\d|whsec_|pypi-Ag|GOCSPX-|(?:sk|xai|pplx|tvly)-(?:[\w-]*\d|\w{16})"
    r"|(?:hf|npm|gsk|r8|shpat|dop_v1)_[A-Za-z0-9]{20}|AA[\w-]{32,33}\Z)"
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"(?!\d{32})[0-9a-f]{32}", re.IGNORECASE)
_NAMES_A_HASH = re.compile(r"commit|revert|cherry|sha|md5|hash|checkout|rebase|bisect|blob", re.I)
_RUN = re.compile(r"[A-Za-z0-9+]{16,}")
_DIGITS = re.compile(r"\d+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_CLAUSE_END = re.compile(r"[ \t]*(?:[\r\n]|\Z|and |but )")
_STATE = re.compile(
    r"\w+(?:ed|ing|ly)|wrong|(?:in)?correct|(?:in)?valid|weak|strong|empty|blank|right|fine|ok|safe"
    r"|(?:in)?secure|lost|gone|set|reset|null|unknown|forgotten|visible|hidden|it|me|them|help"
    r"|default"
)
_WORD = re.compile(r"[A-Za-z][a-z]*(?:[-'][a-z]+)*|[A-Z]+")


def redact(text: str) -> str:
    """Hides credentials. Shorten a text after this, since half a key no longer looks like one."""
    lower = text.lower()
    if "-----begin" in lower:
        text = _PRIVATE_KEY.sub(REDACTED, text)
    if "://" in text:
        text = _URL_PASSWORD.sub(rf"\1{REDACTED}", text)
    if " -" in text:
        text = _COMMAND_PASSWORD.sub(rf"\1{REDACTED}", text)
    if any(map(lower.__contains__, _PASSWORD_WORDS + _KEY_WORDS)):
        text = _redact_labelled(text)
    return _LONG_TOKEN.sub(_redact_token, text)


def redacted_head(text: str, limit: int) -> str:
    """Returns the start of the text with credentials hidden, even one that the cut would split."""
    # The margin is longer than any shape needs to be recognised.
    window = redact(text[: limit + 300])
    if len(text) > limit + 300:
        window = window[:-20]
    return window[:limit]


def _redact_labelled(text: str) -> str:
    kept, at = [], 0
    for match in _LABELLED.finditer(text):
        if match.end() >= at and _is_secret(match):
            kept += [text[at : match.end()], REDACTED]
            at = match.end("value")
    return "".join(kept) + text[at:]


def _is_secret(match: re.Match[str]) -> bool:
    value: str = match["value"].rstrip(".,;:?!)")
    if value.startswith(REDACTED):
        return False
    sign = (match["assigned"] or "").strip()
    quoted = value.startswith(("'", '"'))
    if match["password"]:
        # "Password is wrong" and "Forgot password: what now" hold none.
        ends_clause = value != match["value"] or _CLAUSE_END.match(match.string, match.end("value"))
        if "=" in sign or (sign and (quoted or (ends_clause and not _STATE.fullmatch(value)))):
            return True
        return len(value) >= (4 if sign else 6) and not _WORD.fullmatch(value)
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    if match["label"].lower().startswith(("secret", "token", "pass")) and sign == "=":
        return len(value) >= 6
    if sign:
        return len(value) >= (8 if mixed else 20) and (mixed or value.strip("'\"").isalnum())
    return mixed and len(value) >= 12


def _redact_token(match: re.Match[str]) -> str:
    token = match[0]
    if vendor := _VENDOR.search(token):
        return token[: vendor.start()] + REDACTED
    if len(token) < 20:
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
