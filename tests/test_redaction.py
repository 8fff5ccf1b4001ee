"""No automatic title and no prompt of ours shows a secret, and identifiers are left alone."""

import random
import string

import pytest

from offturn.redaction import redact
from offturn.titles import derive_title
from offturn.titles.prompts import title_input


def noise(length, alphabet=string.ascii_letters + string.digits, seed=1):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def leaks(secret, shown):
    return any(secret[at : at + 5] in shown for at in range(len(secret) - 4))


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("Why is sk-ant-api03-{} refused?", noise(90)),
        ("Use sk-{} now", noise(20, string.ascii_lowercase)),
        ("The nightly job fails with sk-proj-{}", noise(60)),
        ("Rotate ghp_{}", noise(36)),
        ("Rotate AKIA{}", noise(16, string.ascii_uppercase)),
        ("xoxb-{} stopped working", noise(30, string.digits)),
        ("Bot 123456789:AA{} is silent", noise(33)),
        ("Decode eyJhbGciOiJIUzI1NiJ9.{}", f"{noise(30)}.{noise(43, seed=2)}"),
        ("Is {} valid?", noise(32, "0123456789abcdef")),
        ("Is {} valid?", noise(40, string.ascii_letters + string.digits + "+/")),
        ("密钥{}无效", noise(32)),
        ("Open postgres://app:{}@db/shop", "tr0ub@dor"),
        ("curl -H 'Authorization: Bearer {}'", "abcdefgh12345678"),
        ("curl -u ana:{} it fails", "tangerine"),
        ("mysql -u root -p{} hangs", "tangerine"),
        ("DB_PASSWORD={} is ignored", "tangerine"),
        ('Parse {{"password": "{}"}} for me', "correct horse battery"),
        ("My password is {}, log me in", "tangerine"),
        ("Log in with password {} for me", "hunter22"),
        ("Log in with pw: {}", "Hunter2zz"),
        ("Charge the card {} again", "4111.1111.1111.1111"),
        ("**Password:** {}", "tangerine"),
        ("Password:\n{}", "tangerine9"),
        ("api_key: {} gives 401", "123e4567-e89b-12d3-a456-426614174000"),
        ("Мой пароль: {}", "tangerine9"),
        ("Пароль от почты {} не подходит", "qwerty123"),
        ("Мой пароль — {}", "солнышко2024"),
        ("كلمة المرور هي {} ولا أستطيع الدخول", "Tangerine9!"),
        ("كلمة السر الخاصة بي: {}", "tangerine"),
        ("رمز عبور من {} است", "tangerine9"),
        ("הסיסמה שלי היא {}", "tangerine9"),
        ("मेरा पासवर्ड {} है", "tangerine9"),
        ("Şifrem {} ama giremiyorum", "tangerine9"),
        ("Moje hasło to {}", "tangerine"),
        ("Mon mot de passe du wifi est {}", "tangerine9"),
        ("Mật khẩu của tôi là {}", "tangerine9"),
        ("제 비밀번호는 {}입니다", "tangerine9"),
        ("我的密码是{}，登录不了", "tangerine9"),
        ("我的密码{}登录不了", "tangerine9"),
        ("รหัสผ่านของฉันคือ {}", "tangerine9"),
        ("The password for the router is {}.", "tangerine"),
        ("My PIN is {}", "482913"),
        ("Refund card {} please", "4111 1111 1111 1111"),
        ("Refund {} 123 12/29", "5555-5555-5555-4444"),
        ("Amex {} was declined", "3782 822463 10005"),
        ("卡号{}被拒", "4012888888881881"),
        ("بطاقتي {}", "٤١١١ ١١١١ ١١١١ ١١١١"),
        ("Is {} mistyped?", "4111 1111 1111 1112"),
        ("Pay {} from here", "BE68 5390 0754 7034"),
        ("Pay {}, thanks", "DE89370400440532013000"),
        ("pay {} now", "gb82 west 1234 5698 7654 32"),
        (
            "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----\nIs it ok?",
            "abcdefg",
        ),
        ("Check -----BEGIN PRIVATE KEY----- {}", "abcdefg"),
    ],
)
def test_no_part_of_a_credential_is_shown(template, secret):
    ask = template.format(secret)
    assert not leaks(secret, derive_title(ask))
    assert not leaks(secret, title_input(ask))


def test_a_key_that_straddles_the_end_of_the_input_is_hidden():
    assert not leaks(noise(40), title_input("word " * 198 + noise(40)))


@pytest.mark.parametrize("letters", [string.ascii_letters, string.ascii_lowercase])
def test_nearly_every_random_key_is_hidden_without_a_label(letters):
    keys = [noise(32, letters + string.digits, seed) for seed in range(1000)]
    assert sum(key in title_input(f"Try {key}") for key in keys) <= 10


@pytest.mark.parametrize(
    "ask",
    [
        "Revert PAY-812 rounding",
        "Revert 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "Order 123e4567-e89b-12d3-a456-426614174000 is late",
        "AbstractSingletonProxyFactoryBean2 throws",
        "Open src/main/java/com/acme/OAuth2ClientConfig.java",
        "Tune Qwen2.5-Coder-32B-Instruct-Q4_K_M.gguf with sk-learn",
        "My password is wrong, and the token is expired",
        "Forgot password: what now?",
        "Password reset emails bounce",
        "Password reset fails on Windows11",
        "Mein Passwort ist falsch",
        "Я забыл пароль от почты, что делать?",
        "نسيت كلمة المرور الخاصة بي",
        "忘记密码怎么办？",
        "Compare 2021 2022 2023 2024 at 1767160000000 and 0.4111111111111111",
        "Ban user 1189234567890123456 and call +49 170 1234 5678",
        "Why does sorted(rows, key=lambda r: r.id) fail with max_tokens=100?",
        "docker run -u 1000:1000 fails on http://localhost:8080/a",
        "Is 99999999000000019999999900000001999 prime?",
    ],
)
def test_identifiers_and_talk_about_credentials_stay(ask):
    assert title_input(ask) == ask


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("ANTHROPIC_API_KEY=sk-ant-api03-{}", noise(90)),
        ("DB_PASSWORD={}", "tangerine"),
        ("  password: {}", "tangerine"),
        ('"{{\\"password\\": \\"{}\\"}}"', "correct horse"),
        ("AWS_SECRET_ACCESS_KEY={}", noise(40)),
        ('{{"card": "{}"}}', "4111111111111111"),
        ('{{"iban": "{}"}}', "DE89370400440532013000"),
    ],
)
def test_strict_redaction_hides_what_is_surely_a_secret(template, secret):
    assert not leaks(secret, redact(template.format(secret), strict=True))


@pytest.mark.parametrize(
    "output",
    [
        f"tool_use_id toolu_01{noise(22)}",
        "9fceb02d0ae598e95dc970b74767f19372d61af8 Mend the parser",
        "def log_in(user: str, password: str) -> None:",
        'password = os.environ["DB_PASSWORD"]',
        "token = self.next_token()",
        "connect(password=password, secret=settings.secret)",
        "PASSWORD=${DB_PASSWORD}",
        "1024 2048 4096 8193",
    ],
)
def test_strict_redaction_leaves_ids_and_code(output):
    assert redact(output, strict=True) == output
