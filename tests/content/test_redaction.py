"""Planted secrets reach neither a span nor a log line, and no value breaks either."""

import json
import string
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from support.recorder import outlets
from support.secret_forms import HARMLESS, PARTS, PASSWORDS, SHAPES, TOKENS

from otel_hermes.content import bounds, secrets
from otel_hermes.content.cleaning import Cleaner, needs_nothing
from otel_hermes.content.redaction import Redactor, redactor_for
from otel_hermes.content.rules import MARK
from otel_hermes.log import parsing
from otel_hermes.model.calls import LoggedCall

FROM_ENVIRONMENT = 'correct "horse" bättery'
VARIABLES = {"DB_PASSWORD": FROM_ENVIRONMENT, "OPENAI_API_KEY": "ollama"}
REDACTOR = redactor_for(VARIABLES)
PLANTS = [*SHAPES, *PARTS, *TOKENS, *PASSWORDS]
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
@settings(max_examples=600)
@given(plant=st.sampled_from(PLANTS), secret=SECRETS, before=FILLER, after=FILLER, depth=st.integers(0, 3))
def test_planted_secrets_reach_neither_outlet(plant, secret, before, after, depth):
    text = f"{before}\n{plant.replace('§', secret)}\n{after}"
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
@pytest.mark.parametrize(
    ("value", "hidden"),
    [
        ("abc", MARK),
        ("Bearer abc123", MARK),
        (123456, MARK),
        (["abc"], [MARK]),
        ({"a": "hunter2", "user": "bob", "timeout": 5}, {"a": MARK, "user": "bob", "timeout": 5}),
    ],
)
def test_values_under_secret_keys(key, value, hidden):
    original = {"outer": [{key: value, "kept": 1}]}
    cleaner = Cleaner(REDACTOR, 1000)
    assert cleaner.field("args", original) == {"outer": [{key: hidden, "kept": 1}]}
    assert cleaner.redacted == ["args"] and original["outer"][0][key] == value


@pytest.mark.parametrize(
    "value", [0.25, 3, True, None, "", "/run/secrets/db", "${DB}", "<yours>", {"ttl": 5000}]
)
def test_other_values_under_secret_keys_stay(value):
    cleaner = Cleaner(REDACTOR, 1000)
    assert cleaner.field("args", {"password": value}) == {"password": value} and not cleaner.redacted


@given(
    key=st.sampled_from(
        ["pass", "bearer", "password", "auth", "STRIPE_KEY", "page_token", "path", "max_tokens"]
    ),
    value=st.recursive(
        st.sampled_from(["hunter2lamp", "Zq7madeUp4Xw9k", "/etc/a/b", "$KEY", 5, 0.25, 123456, None]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "user", "pin"]), inner),
        max_leaves=5,
    ),
)
def test_a_dict_and_its_json_hide_the_same(key, value):
    mappings = [{key: value}, {"apiVersion": "v1", "kind": "Secret", "data": {"a": value}}]
    for mapping in mappings + [{"name": key, "value": value}] * isinstance(value, str):
        assert json.loads(clean(json.dumps(mapping))) == clean(mapping)


def test_a_short_value_is_a_secret_only_under_a_telling_name():
    values = {"password": "pw", "api_key": "k", "token": "if"}
    cleaned = Cleaner(redactor_for({}), 1000).field("", values)
    assert cleaned == {"password": "[REDACTED]", "api_key": "[REDACTED]", "token": "if"}


@pytest.mark.parametrize(
    "cut",
    [
        "\n...\n</persisted-output>",
        "\n\n[Truncated: tool",
        "\n\n[...truncated SOUL.md",
        "\\n\\n... [OUTPUT TRUNCATED",
    ],
)
def test_what_hermes_cut_leaves_of_a_variables_value(cut):
    value = "".join(f"Wq{n}K" for n in range(20))
    cleaner = Cleaner(redactor_for({"SHOP_API_KEY": value}), 1000)
    for length in range(8, len(value) + 1):
        assert cleaner.field("", f"é {value[:length]}{cut}") == f"é {MARK}{cut}"
    assert cleaner.field("", other := f"{value[:12]} is another{cut}") == other


def test_a_variable_that_holds_a_path_is_no_secret():
    redactor = redactor_for({"GOOGLE_APPLICATION_CREDENTIALS": "/etc/shop/a.json", "PWD": "/shopping"})
    text = "cp /etc/shop/a.json /shopping"
    assert Cleaner(redactor, 1000).field("", text) == text


def test_each_rule_has_a_name_and_finds_a_planted_secret():
    secret = "Zq7" + "a1B2" * 8
    texts = [plant.replace("§", secret) for plant in PLANTS]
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


@given(plant=st.sampled_from(PLANTS), secret=SECRETS, limit=st.integers(60, 300), offset=st.integers(0, 120))
def test_a_cut_exposes_no_part_of_a_secret(plant, secret, limit, offset):
    text = "x" * offset + "\n" + plant.replace("§", secret) + "\n" + "y " * 200
    for value in (text, {"a": text}, json.dumps({"a": text})):
        assert secret[:3] not in json.dumps(clean(value, limit))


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


@given(st.lists(VALUES | TEXT.map(lambda text: text.replace("§", "Zq7" * 11)), max_size=4))
def test_the_quick_check_passes_only_what_needs_no_cleaning(values):
    assert not needs_nothing(list(values), REDACTOR) or [clean(value) for value in values] == values


@given(VALUES, st.integers(48, 400))
def test_any_value_can_be_bounded(value, limit):
    assert bounds.json_size(bounds.fit(clean(value), limit)) <= limit


@settings(max_examples=60)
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

    unit = "".join(parts).replace("§", "Zq7madeUp4Xw9k")
    assert steps(unit * 64) <= 5 * steps(unit * 16)
