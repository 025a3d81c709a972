import math
from pathlib import Path

import pytest

from otel_hermes.config import settings

HOME = Path("/home-of-hermes")


def read(**variables):
    complaints = []
    return settings.read(
        {f"OTEL_HERMES_{name}": value for name, value in variables.items()}, HOME, complaints.append
    ), complaints


def test_defaults():
    assert read() == (settings.Settings("arguments", None, True, HOME / "otel-hermes", "all", 2**30, {}), [])


@pytest.mark.parametrize(
    ("name", "value", "field", "expected"),
    [
        *[("LOG", word, "log", None) for word in ("off", "FALSE", "0", "None")],
        ("LOG", "~/logs", "log", "~/logs"),
        ("LOG_MAX_MB", "0.5", "log_max_bytes", 2**19),
        ("LOG_CAPTURE", " Arguments ", "log_capture", "arguments"),
        ("ENDPOINT", "http://127.0.0.1:4318/v1/traces/", "endpoint", "http://127.0.0.1:4318"),
    ],
)
def test_good_values(name, value, field, expected):
    chosen, complaints = read(**{name: value})
    assert (getattr(chosen, field), complaints) == (
        Path(expected).expanduser() if expected == "~/logs" else expected,
        [],
    )


@pytest.mark.parametrize(
    ("name", "value", "field", "safe"),
    [
        ("CAPTURE", "yes", "capture", "none"),
        ("LOG_CAPTURE", "al", "log_capture", "none"),
        ("LOG", "logs/here", "log", None),
        ("ENDPOINT", "localhost:4318", "endpoint", ""),
        ("ENDPOINT", "http://localhost:port", "endpoint", ""),
        ("MODEL_SPANS", "maybe", "model_spans", True),
        *[("LOG_MAX_MB", value, "log_max_bytes", math.inf) for value in ("1GB", "0", "-1", "nan")],
    ],
)
def test_a_bad_value_is_named_and_gets_the_safe_choice(name, value, field, safe):
    chosen, (complaint,) = read(**{name: value})
    assert getattr(chosen, field) == safe and f"OTEL_HERMES_{name}" in complaint
