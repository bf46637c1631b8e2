import json
import random
import string

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pond_common.credential_rules import HINT
from pond_common.secrets import find_secrets, mask_json, mask_opening, mask_secrets
from support.environment import CORPUS, needs_shared

generator = random.Random(7)


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(generator.choices(alphabet, k=length))


KEY_LINES = "\n".join(made_up(64) for _ in range(4))
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
TOKENS = {
    "anthropic": f"sk-ant-api03-{made_up(40)}_{made_up(52)}AA",
    "aws-access-key": "AKIA" + made_up(16, string.ascii_uppercase + "234567"),
    "github": "ghp_" + made_up(36),
    "gitlab": "glpat-" + made_up(20),
    "google-api-key": "AIza" + made_up(35),
    "groq": "gsk_" + made_up(52, string.ascii_uppercase),
    "hugging-face": "hf_" + made_up(34, string.ascii_letters),
    "jwt": f"eyJ{made_up(20)}.eyJ{made_up(60)}.{made_up(43)}",
    "openai": "sk-proj-" + made_up(100),
    "pond": f"pond_{made_up(12, '0123456789abcdef')}_{made_up(48, '0123456789abcdef')}",
    "private-key": f"{BEGIN}\n{KEY_LINES}\n{END}",
    "secret-key": "sk-" + made_up(48),
    "sendgrid": f"SG.{made_up(22)}.{made_up(43)}",
    "slack": f"xoxb-{made_up(12, string.digits)}-{made_up(13, string.digits)}-{made_up(24)}",
    "stripe": "sk_live_" + made_up(24),
}
SURROUNDINGS = [
    "{}",
    "({}), so",
    "it is {}.",
    "`{}`",
    "KEY={}\nNEXT=1",
    "\n-{}\n",
    "键是{}。",
    "\x1b[1m{}\x1b[0m",
]


@pytest.mark.parametrize("rule", TOKENS)
def test_a_token_is_found_whatever_surrounds_it(rule):
    for surrounding in SURROUNDINGS:
        text = surrounding.format(TOKENS[rule])
        assert mask_secrets(text) == surrounding.format(f"[masked:{rule}]")
        assert json.loads(mask_secrets(json.dumps(text))) == mask_secrets(text)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgres://app:{}@db.internal/main", made_up(14)),
        ("export DB_PASSWORD={}\n", "correcthorsebattery"),
        ("password: {}", "Tr0ub4dor&3"),
        ("my password is {}.", "hunter2hunter2"),
        ("mysql --password {} -h db", "s3cr3tw0rd"),
        ('{{"password": "{}"}}', "a(b;c)d,e9"),
        ("aws_secret_access_key = {}", made_up(20) + "/" + made_up(19)),
        ('const apiKey = "{}";', made_up(32, "0123456789abcdef")),
        ("curl -H 'Authorization: Bearer {}'", made_up(30) + "7"),
        ("Authorization: Basic {}", made_up(22) + "=="),
        ("AccountName=a;AccountKey={};", made_up(86) + "=="),
        ("https://hooks.slack.com/services/{}", f"T{made_up(8)}/B{made_up(8)}/{made_up(24)}"),
        ('os.environ["API_KEY"] = "{}"', made_up(31) + "7"),
        ("ENV['DB_PASSWORD'] = '{}'", "correcthorse"),
        ('api_key: str = "{}"', made_up(31) + "7"),
        ('password: Optional[str] = "{}"', "correcthorse"),
        ('var apiKey string = "{}"', made_up(31) + "7"),
        ("define('DB_PASSWORD', '{}');", "correcthorse"),
        ('props.put("password", "{}")', "Tr0ub4dor!x"),
        ('headers.set("x-api-key", "{}")', made_up(31) + "7"),
        ("- name: DB_PASSWORD\n  value: {}\n", made_up(15) + "7"),
        ('{{"name": "API_TOKEN", "value": "{}"}}', made_up(31) + "7"),
        ('<add key="ApiKey" value="{}" />', made_up(31) + "7"),
        ("ENV API_TOKEN {}", made_up(31) + "7"),
        ("ENV DB_PASSWORD {}\n", made_up(15) + "7"),
        ("<password>{}</password>", made_up(15) + "7"),
        ("<apiKey>{}</apiKey>", made_up(31) + "7"),
        ("Server=x;Pwd={};Encrypt=yes", "correcthorse"),
        ("aws configure set aws_secret_access_key {}", made_up(20) + "/7" + made_up(18)),
        ("tool config set api_key {}", made_up(31) + "7"),
        ("CREATE USER a WITH PASSWORD '{}';", "correcthorse"),
        ("create user a identified by '{}';", "correcthorse"),
        ("machine x.test\n  login me\n  password {}\n", "correcthorse"),
        ("password {}", made_up(19) + "7"),
        ("curl -X POST \\\n  -su 'admin:{}' https://x.test", "correcthorse"),
        ("mysqldump -u root -p{} db", "correcthorse"),
        ("sshpass -p '{}' ssh x", "correcthorse"),
        ("docker login -u me -p {} r.test", "correcthorse"),
        ("redis-cli -h x -a {}; ls", "correcthorse"),
        ("Cookie: theme=dark; session={}; lang=en", made_up(39) + "7"),
        ("curl x.test -b 'a={}'", f"{made_up(19)}7; b=1; sid={made_up(30)}"),
        ("MY_KEY_{}", TOKENS["github"]),
        ("postgres://app:{}@db/x", f"p@{made_up(14)}"),
        ("postgres://app:{}@db?user=a@b", made_up(14)),
        ("{}\n[output cut]", f"{BEGIN}\n{KEY_LINES}"),
    ],
)
def test_a_value_is_known_by_where_it_stands(template, secret):
    text = template.format(secret)
    assert [text[start:end] for _, start, end in find_secrets(text)] == [secret]
    assert pc.match_substring_regex(pa.array([text, json.dumps(text)]), HINT).to_pylist() == [True, True]
    assert json.loads(mask_secrets(json.dumps(text))) == mask_secrets(text)


@pytest.mark.parametrize(
    "text",
    [
        "password = request.form.get('password')",
        "password: string;",
        "fields = ('password', 'password2'); other = ['password', 'username', 'token', 'created_at']",
        "the password hashing uses the password pbkdf2_sha256 hasher, on a machine with login and password fields",
        "docker run mysql -p3306:3306 && mysql -u root -p mydb && mkdir -pv src; find mysql -print",
        "curl -u $USER:$TOKEN https://x.test | sort -u a:bcdef; curl -u user:password x.test",
        "cd x;PWD=/home/me; OLDPWD=somewhere",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: db-credentials",
        "login <user> <password>optional; Cookie: theme=solarized-dark-high-contrast",
        "DB_PASSWORD=${DB_PASSWORD}",
        '"password": "your_password_here"',
        "token = tokens.next_token_v2(position1)",
        "api_key = os.environ.OPENAI_API_KEY_2",
        "ANTHROPIC_API_KEY=sk-ant-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "pip install sk-learn-compatible-estimators-v2",
        "hf_hub_download_with_retries_and_backoff_enabled",
        "postgres://user:password@localhost:5432/db",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        f"if line == '{BEGIN}': start()",
        f"{made_up(30)}_sk-{made_up(60)}",
    ],
)
def test_code_and_placeholders_are_left_alone(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    "title",
    [
        "Why the token is expired...",
        "Rename hf_hub_download",
        "Fix pond_get_session",
        "Open http://localhost:3000",
        "Send a Bearer token",
        "Set api_key = settings.api_key",
    ],
)
def test_a_title_that_ends_in_plain_words_is_left_alone(title):
    assert mask_opening(title) == title


def test_a_finding_says_whether_its_shape_or_only_its_place_marks_it():
    assert [found.by_shape for found in find_secrets(f"KEY={TOKENS['github']} DB_PASSWORD=default")] == [True, False]


def test_a_json_member_is_judged_with_its_key():
    value = {"env": [{"client_secret": made_up(31) + "7", "id": "abc"}], "count": 3}
    assert mask_json(value) == {"env": [{"client_secret": "[masked:assigned-secret]", "id": "abc"}], "count": 3}


@given(st.lists(st.sampled_from([*TOKENS.values(), "token=", "password: ", '"', " ", "\ud800"]) | st.text(max_size=4)))
def test_findings_are_ordered_and_never_overlap(pieces):
    text = "".join(pieces)
    edges = [edge for _, start, end in find_secrets(text) for edge in (start, end)]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)


@needs_shared
def test_real_sessions_raise_no_alarm():
    files = [path for path in CORPUS.rglob("*.jsonl") if path.is_file()]
    assert len(files) > 100
    assert [(path.name, found) for path in files for found in find_secrets(path.read_text(errors="replace"))] == []
