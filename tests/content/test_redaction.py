"""Planted secrets reach neither a span nor a log line, and no value breaks either."""

import json
import string
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from support.recorder import outlets

from otel_hermes.content import bounds, secrets
from otel_hermes.content.cleaning import Cleaner, needs_nothing
from otel_hermes.content.redaction import Redactor, redactor_for
from otel_hermes.log import parsing
from otel_hermes.model.calls import LoggedCall

FROM_ENVIRONMENT = 'correct "horse" bättery'
VARIABLES = {"DB_PASSWORD": FROM_ENVIRONMENT, "OPENAI_API_KEY": "ollama"}
REDACTOR = redactor_for(VARIABLES)
#: `@` stands for the secret; `\0` for a real `@`.
PLANTS = [
    "sk-@",
    "sk-ant-api03-@",
    "ghp_@",
    "github_pat_@",
    "xoxb-@",
    "glpat-@",
    "AIza@",
    "hf_@",
    "sk_live_@",
    "eyJhbGciOiJIUzI1NiJ9.@.@",
    "123456789:AA@",
    "https://hooks.slack.com/services/T0/B0/@",
    "Authorization: Basic @",
    "curl -H 'Authorization: Bearer @'",
    "Cookie: a=@; b=@",
    "X-Api-Key: @",
    "postgres://admin:@\0db/x",
    "https://@\0example.test",
    "https://x.test/?a=1&access_token=@&b=2",
    "curl -u me:@ x",
    "-----BEGIN RSA PRIVATE KEY-----\n@\n@\n-----END RSA PRIVATE KEY-----",
    "token=-----BEGIN PRIVATE KEY-----\n@",
    '{"password": "a \\"b\\" @"}',
    '{"credentials": {"user": "]", "x": ["@"]}}',
    "{'client_secret': '@'}",
    '{"accessToken":\n  "@"}',
    "export MY_SERVICE_KEY=@",
    "PASSWORD='two words @'",
    "password: @",
    "db.password = @",
    "Server=x;Password=@;Port=1",
    "--password @",
    "--api-key=@",
    'os.environ["API_KEY"] = "@"',
    "password=p$(@",
    '{"user": "bob", "pass": "@"}',
    'Cookie: sid="@"; b=@',
    'Authorization: OAuth a="1", oauth_signature="@"',
    "curl -uadmin:1234@",
    "postgres:\\/\\/user:@\0host",
    "postgres://user:p/@\0host",
    'password: str = "@"',
    'password = """@"""',
    'password = b"@"',
    "apiKey = `@`",
    "password: |\n  @\n  @",
    "password:\n  @",
    "<password>@</password>",
    "Server=x;Pwd=@;",
    "password=Tr0ub4dor(3)@",
    "PASSWORD=$ecr3t@",
    "password: correct horse @",
    '{"name": "DB_PASSWORD", "value": "@"}',
    '[["Authorization", "Basic @"]]',
    "client-key-data: @",
]
HARMLESS = [
    "max_tokens=4096 and token_count: 17",
    '{"max_tokens": 5, "tokenizer": "bpe", "author": "x", "password": null, "has_secret": true}',
    "token = lexer.next()\nself.token = token\ndef login(password: str, token=None): ...",
    "client = Client(api_key=api_key, password=args.password)",
    "task-0123456789abcdef0123 and disk-usage-report-for-december",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b at http://localhost:8080/a@b",
    "export TOKEN=$OTHER; echo $PWD; run ollama",
    '{"output": "Enter password: ", "exit_code": 0}',
    '{"next_page_token": "AAA111", "url": "/items?pageToken=AAA111", "pass": 12, "fail": 0}',
    "if not password:\n    return\ndocker run -u 1000:1000 x; Basic Authentication",
]
SECRETS = st.text(string.ascii_letters + string.digits, min_size=32, max_size=48).map(
    lambda tail: f"Zq7{tail}9Xw"
)
FILLER = st.text(string.ascii_lowercase + " \n.é", max_size=40)
TEXT = st.text(st.characters() | st.sampled_from('\ud800\udfff"\\\x00'), max_size=20) | st.sampled_from(
    PLANTS + HARMLESS
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | TEXT
    | st.binary()
    | st.builds(object)
    | st.datetimes(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(TEXT | st.integers() | st.binary(), inner)
    ),
    max_leaves=12,
)


def clean(value, limit=1 << 20):
    return Cleaner(REDACTOR, limit).field("x", value)


def outputs(name="tool", args=None, result=None, error=""):
    """The bytes of a call's log line and of its span's batch."""
    record = LoggedCall(
        name=name,
        args=args,
        result=result,
        started_at=1.0,
        ended_at=2.0,
        call_id=name,
        error=error,
        meta={"run_id": "r", "seq": 0, "turn": 1},
        duration_ms=1000.0,
        outcome="error",
        error_type="tool_error",
        raw_arguments=error,
    )
    line, span = outlets(record, "all", **VARIABLES)
    return line, encode_spans([span]).SerializeToString()


def pieces(secret):
    return [secret[i : i + 6] for i in (0, len(secret) - 6)]


@pytest.mark.slow
@pytest.mark.parametrize("plant", PLANTS)
@settings(max_examples=20)
@given(secret=SECRETS, before=FILLER, after=FILLER, depth=st.integers(0, 3))
def test_planted_secrets_reach_neither_outlet(plant, secret, before, after, depth):
    text = f"{before}\n{plant.replace('@', secret).replace(chr(0), '@')}\n{after}"
    for _ in range(depth):
        text = json.dumps({"output": text, "n": 1})
    for output in outputs(args={"command": text, text: 1}, result=text, error=text):
        assert not any(piece.encode() in output for piece in pieces(secret))
    if depth:
        assert json.loads(clean(text))["n"] == 1


@given(
    depth=st.integers(0, 2), ascii_only=st.booleans(), lead=st.sampled_from(["", "x", "PASSWORD=", "token: "])
)
def test_values_of_secret_variables(depth, ascii_only, lead):
    text = lead + FROM_ENVIRONMENT
    for _ in range(depth):
        text = json.dumps([text], ensure_ascii=ascii_only)
    assert not any(word in clean(text) for word in ("correct", "horse", "ttery"))


@pytest.mark.parametrize(
    "key", ["password", "X-Api-Key", "github_token", "accessToken", "Authorization", "STRIPE_KEY"]
)
@pytest.mark.parametrize("value", ["abc", 1234, ["abc"], {"a": "b"}])
def test_values_under_secret_keys(key, value):
    original = {"outer": [{key: value, "kept": 1}]}
    cleaner = Cleaner(REDACTOR, 1000)
    assert cleaner.field("args", original) == {"outer": [{key: "[REDACTED]", "kept": 1}]}
    assert cleaner.redacted == ["args"] and original["outer"][0][key] == value


@pytest.mark.parametrize(
    "key", ["pass", "bearer", "password", "STRIPE_KEY", "page_token", "path", "max_tokens"]
)
def test_a_dict_and_its_json_hide_the_same(key):
    for value in ({key: "hunter2secret"}, {"name": key, "value": "hunter2secret"}):
        assert json.loads(clean(json.dumps(value))) == clean(value)


def test_each_rule_has_a_name_and_finds_a_planted_secret():
    secret = "Zq7" + "a1B2" * 8
    plants = [*PLANTS, "password=hunter"]
    texts = [plant.replace("@", secret).replace("\0", "@") for plant in plants]
    finding = {
        rule.name
        for rule in secrets.RULES
        if any(Cleaner(Redactor([rule]), 1000).field("", text) != text for text in texts)
    }
    assert sorted(finding) == sorted(rule.name for rule in secrets.RULES)


def test_what_hermes_left_of_a_token():
    assert clean("key sk-pro...WXYZ") == "key [REDACTED]"


def test_a_huge_secret_variable():
    value = "".join(f"{n:08x}" for n in range(20_000))
    assert (
        Cleaner(redactor_for({"VAULT_SECRET_ID": value}), 1000).field("", f"a {value} b") == "a [REDACTED] b"
    )


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_is_left_alone(text):
    assert clean(text) == text and clean(json.dumps([text])) == json.dumps([text])


@given(plant=st.sampled_from(PLANTS), secret=SECRETS, limit=st.integers(60, 300), offset=st.integers(0, 120))
def test_a_cut_exposes_no_part_of_a_secret(plant, secret, limit, offset):
    text = "x" * offset + " " + plant.replace("@", secret).replace("\0", "@") + " y" * 200
    for value in (text, {"a": text}, json.dumps({"a": text})):
        assert secret[:3] not in json.dumps(clean(value, limit))


@given(plant=st.sampled_from(PLANTS), secret=SECRETS)
def test_redacting_twice_changes_nothing(plant, secret):
    once = clean(json.dumps({"a": plant.replace("@", secret).replace("\0", "@")}))
    assert clean(once) == once


@given(name=TEXT, args=VALUES, result=TEXT, error=TEXT)
def test_no_value_breaks_a_line_or_a_batch(name, args, result, error):
    line, batch = outputs(name, args, result, error)
    assert line.count(b"\n") == 1 and json.loads(line.decode(), parse_constant=pytest.fail)["v"] == 1
    assert len(parsing.parse(line)[0]) == 1 and b"execute_tool" in batch


@given(
    st.lists(
        st.sampled_from(
            ["password", "token", '"', "'", "\\", ":", "=", " ", "{", "[", "abc123", "://", "@", "\n"]
        )
    )
)
def test_json_stays_json(parts):
    text = json.dumps({"a": "".join(parts), "b": ["it's", "".join(parts)]})
    assert set(json.loads(clean(text))) == {"a", "b"}


@given(st.lists(VALUES | TEXT.map(lambda text: text.replace("@", "Zq7" * 11)), max_size=4))
def test_the_quick_check_passes_only_what_needs_no_cleaning(values):
    assert not needs_nothing(list(values), REDACTOR) or [clean(value) for value in values] == values


@given(VALUES, st.integers(48, 400))
def test_any_value_can_be_bounded(value, limit):
    assert bounds.json_size(bounds.fit(clean(value), limit)) <= limit


@given(
    st.lists(
        st.sampled_from([*PLANTS, "\\", '"', "token=$", "password='", "-----BEGIN PRIVATE KEY-----"]),
        min_size=1,
        max_size=3,
    )
)
def test_work_grows_linearly(parts):
    """Counts steps, not time. The benchmark times the same kinds of text."""

    def steps(text):
        count = 0

        def tick(*_):
            nonlocal count
            count += 1

        clean(text)
        sys.setprofile(tick)
        try:
            clean(text)
        finally:
            sys.setprofile(None)
        return count

    unit = "".join(parts)
    assert steps(unit * 64) <= 5 * steps(unit * 16)
