"""A redaction takes the secret and nothing else, however a tool shows it."""

import base64
import itertools
import json
import random
import string
import subprocess
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.secret_forms import HARMLESS, MARGINS, PARTS, PASSWORDS, SHAPES, TOKENS, shown

from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.redaction import redactor_for
from otel_hermes.content.rules import MARK

REDACTOR = redactor_for({})
GENERATED = "Zq7a1B2c3D4e5F6g7H8i9J0kLmNoPq9Xw"
WAYS = [*itertools.product(MARGINS, (0, 1, 2)), ("none", 3), ("none", 0, "\r\n"), ("read_file", 1, "\r\n")]
EVERY_FORM = [*SHAPES, *PARTS, *TOKENS, *PASSWORDS, *HARMLESS]
ALPHANUMERIC = string.ascii_letters + string.digits
GENERATORS = [
    lambda chance: "".join(chance.choices(ALPHANUMERIC, k=chance.choice([20, 40, 400]))),
    lambda chance: chance.randbytes(16).hex(),
    lambda chance: base64.b64encode(chance.randbytes(30)).decode(),
    lambda chance: str(uuid.UUID(int=chance.getrandbits(128))),
]
#: Slices of the forms, which leave quotes and brackets open.
SCRAPS = st.builds(
    lambda form, start, length: form[start : start + length].replace("§", GENERATED),
    st.sampled_from(EVERY_FORM),
    st.integers(0, 12),
    st.integers(1, 90),
)


def clean(text):
    return Cleaner(REDACTOR, 1 << 20).field("", text)


@pytest.mark.parametrize("form", [*TOKENS, *PASSWORDS])
def test_exactly_the_secret_goes(form):
    secrets = [GENERATED] if form in TOKENS else [GENERATED, "hunter22", "Summer2024!"]
    for way, secret in zip(WAYS, itertools.cycle(secrets), strict=False):
        text = shown(form, *way)
        assert clean(text.replace("§", secret)) == text.replace("§", MARK)


@pytest.mark.parametrize("form", [*SHAPES, *PARTS])
def test_no_part_of_the_secret_stays_and_the_next_lines_do(form):
    for way in WAYS:
        cleaned = clean(shown(f"{form}\nnext\nlast line", *way).replace("§", GENERATED))
        assert GENERATED[:4] not in cleaned and GENERATED[-4:] not in cleaned
        assert "next" in cleaned and "last line" in cleaned


@pytest.mark.parametrize("text", HARMLESS)
def test_what_is_no_secret_stays(text):
    for way in WAYS:
        assert clean(shown(text, *way)) == shown(text, *way)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("password: §", "swordfish"),
        ("password: §", "123456"),
        ("password: §", "this is my secret"),
        ("password: § # old", "correct horse battery staple"),
        ("password = §", "my_secret_pass"),
        ("api_key = §", "supersecretvalue"),
        ("secret_key_base: §", "changeme"),
        ('SECRET_KEY = "§"', "you will never guess"),
        ('SESSION_KEY = "§"', "letmein"),
        ("TOKEN=§", "swordfish"),
        ("AWS_SECRET_ACCESS_KEY=§", "/K7MDENG/bPxRfiCYzq7Kd"),
        ("password: §", "pässwörd"),
        ("aws ssm put-parameter --name /db --value § --type SecureString", GENERATED * 40),
    ],
)
def test_a_secret_that_reads_like_something_else(form, secret):
    assert clean(form.replace("§", secret)) == form.replace("§", MARK)


@settings(max_examples=600)
@given(st.sampled_from(PASSWORDS), st.sampled_from(WAYS), st.sampled_from(GENERATORS), st.integers())
def test_any_generated_secret_goes(form, way, generate, seed):
    secret = generate(random.Random(seed))
    if "://" in form or "/§@" in form or "§@tcp" in form:
        secret = secret.replace("/", "_")  # as an address requires
    cleaned = clean(shown(form, *way).replace("§", secret))
    assert secret[:8] not in cleaned and secret[-8:] not in cleaned


@settings(max_examples=400)
@given(st.lists(SCRAPS, max_size=6), st.sampled_from(["", " ", "\n"]), st.sampled_from(WAYS))
def test_redacting_twice_changes_nothing(scraps, between, way):
    once = clean(shown(between.join(scraps), *way))
    assert clean(once) == once
    assert not way[1] or json.loads(once)["n"] == 1


@given(
    st.sampled_from(["password", '"token"', "API_KEY", '"auth"', "'secret'", "--password"]),
    st.sampled_from([": ", "=", " = ", " "]),
    st.sampled_from(['"', "'", "`", '"""', "{", "[", '{"a": "', "(", "<<EOT"]),
    st.sampled_from(["", "x", GENERATED]),
    st.sampled_from(WAYS),
)
def test_what_never_ends_stops_at_its_line(name, sign, opener, value, way):
    after = ["and it's all here", 'echo "next" [1] {2}', "the end"]
    cleaned = clean(shown("\n".join([name + sign + opener + value, *after]), *way))
    for _ in range(way[1]):
        cleaned = json.loads(cleaned)["output"]
    assert all(line in cleaned for line in after)


def test_a_value_that_a_diff_puts_in_place_of_a_reference():
    diff = (
        " - name: DB_PASSWORD\n-  valueFrom:\n-    secretKeyRef: db\n+  value: §\n - name: B\n+  value: kept"
    )
    assert clean(diff.replace("§", "hunter22")) == diff.replace("§", MARK)


def test_a_real_diff_and_grep(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    for name, secret, timeout in (("old", "hunter22", 5), ("new", GENERATED, 50)):
        (folder := tmp_path / name).mkdir()
        auth = {"timeout": timeout, **dict.fromkeys("abcdef", 1)}
        (folder / "a.json").write_text(json.dumps({"auth": auth}, indent=2))
        (folder / "b.yml").write_text(f"env:\n- name: DB_PASSWORD\n  value: {secret}\nport: {timeout}\n")
    for output in (
        run("git", "diff", "--no-index", "--no-color", "old", "new"),
        run("git", "grep", "--no-index", "--no-color", "-n", "-A1", "-e", "auth", "-e", "PASSWORD"),
    ):
        assert '"auth": {' in output and "hunter22" in output and GENERATED in output
        expected = output.replace("hunter22", MARK).replace(GENERATED, MARK)
        assert json.loads(clean(json.dumps({"output": output}))) == {"output": expected}
