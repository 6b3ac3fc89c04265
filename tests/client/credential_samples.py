"""Made-up credentials, and texts that only resemble them. Both clients are tested with them."""

import random
import string

_chance = random.Random(1)


def made(length, letters=string.ascii_letters + string.digits):
    return "".join(_chance.choices(letters, k=length))


URL_SAFE, HEX, CAPITALS = (
    string.ascii_letters + string.digits + "-_",
    "0123456789abcdef",
    string.ascii_uppercase + "234567",
)

CREDENTIALS = [
    f"my key is sk-{made(48)}.",
    f"_sk-ant-api03-{made(93, URL_SAFE)}AA_",
    f"鍵はsk-proj-{made(156, URL_SAFE)}です",
    f"sk-or-v1-{made(64, HEX)}",
    f"sk_live_{made(24)}",
    f"AKIA{made(16, CAPITALS)}",
    f"https://maps.example/?key=AIza{made(35, URL_SAFE)}",
    f"gsk_{made(52)}",
    f"`ghp_{made(36)}`",
    f"github_pat_{made(22)}_{made(59)}",
    f"glpat-{made(20)}",
    f"hf_{made(34, string.ascii_letters)}",
    f"xoxb-{made(12, string.digits)}-{made(12, string.digits)}-{made(24)}",
    f"https://api.telegram.org/bot{made(10, string.digits)}:AA{made(33, URL_SAFE)}/getMe",
    f"eyJ{made(33)}.eyJ{made(80)}.{made(43, URL_SAFE)}",
    f"-----BEGIN OPENSSH PRIVATE KEY-----\r\n{made(70)}\r\n",
    f'"-----BEGIN PRIVATE KEY-----\\n{made(64)}"',
    f"AGE-SECRET-KEY-1{made(58, CAPITALS)}",
    f'{{"version": 1, "secret": "{made(43, URL_SAFE)}"}}',
    f'{{"kty": "OKP", "d": "{made(43, URL_SAFE)}"}}',
    f"musemcp1_{made(43, URL_SAFE)}",
    f"https://muses.example/admin#link={made(43, URL_SAFE)}",
    f"export MISTRAL_API_KEY='{made(32)}'",
    f"aws_secret_access_key = {made(20)}/{made(19)}",
    f"**Private key:** 0x{made(64, HEX)}",
    f"Authorization: Bearer {made(40, HEX)}",
    "The password is Tr0ub4dor&3",
    "postgres://ada:kettle9blue@db.example/muses",
    f"Not sk-{'x' * 48} but sk-{made(48)}",
    f"napi_{made(64)}",
    f"dckr_pat_{made(27)}",
    f"dp.pt.{made(43)}",
    f"sntryu_{made(64, HEX)}",
    f"dapi{made(32, HEX)}",
    f"DD_APP_KEY={made(40, HEX)}",
    f"HEROKU_API_KEY={made(8, HEX)}-1f0c-4a2e-9b7d-{made(12, HEX)}",
    f'{{\\"token\\": \\"{made(32)}\\"}}',
    f"Authorization: Basic {made(27)}=",
    "curl -s -u ada:kettle9blue https://muses.example",
    "POSTGRES_PASSWORD=swordfishes",
    f"{made(64)}\n{made(64)}\n{made(12)}\n={made(4)}\n-----END PGP PRIVATE KEY BLOCK-----",
]

HARMLESS = [
    "I sk-etched a risk-assessment-for-the-whole-of-2026, using sk-learn-and-other-libraries.",
    f"Set OPENAI_API_KEY=sk-{'x' * 48}, or api_key='YOUR_API_KEY_0123456789abcdef'.",
    'api_key = os.environ["OPENAI_API_KEY"]; password = getpass(); secret = base64.b64decode(text)',
    "The secret is patience. My password is forgotten, and the token: gone. The bearer of bad news.",
    "A file that starts with -----BEGIN PRIVATE KEY----- must stay at home.",
    f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5{made(48)}, and my public key is {made(43, URL_SAFE)}",
    f"Commit {made(40, HEX)}, receipt {made(64, HEX)}, post_{made(24, HEX)}, wallet 0x{made(40, HEX)}",
    "postgres://user:password@localhost/db, http://127.0.0.1:8080/@ada and redis://:${PASSWORD}@cache",
    "ASIAN markets; max_tokens: 4096; Authorization: Bearer $TOKEN",
    f"toolu_{made(24)}, sha256-{made(43)}=, dist/app-{made(32, HEX)}.js, bundle-{made(32, HEX)}.min.js",
    f"https://www.notion.so/garden-{made(32, HEX)} and session-{made(8, HEX)}-1f0c-4a2e-9b7d-{made(12, HEX)}",
    f"public_key: {made(43)}, cache_key={made(32, HEX)}, pod web-7d4b9c8f6d-x2k4p, test_utf8_toBase64UrlWithoutPadding",
    "POSTGRES_PASSWORD=$DB_PASSWORD, or MYSQL_PASSWORD=changeme",
]
