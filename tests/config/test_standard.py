from operator import attrgetter
from pathlib import Path

import pytest

from otel_hermes.config import standard, targets
from otel_hermes.config.environment import Environment


def read(name, value, field):
    variables, complaints = {"OTEL_TRACES_SAMPLER": "traceidratio", f"OTEL_{name}": value}, []
    return attrgetter(field)(
        standard.tracing(Environment(Path("/"), variables), complaints.append)
    ), complaints


@pytest.mark.parametrize(
    ("name", "value", "field", "expected"),
    [
        ("EXPORTER_OTLP_TIMEOUT", "", "connection.timeout_s", 10),
        ("EXPORTER_OTLP_TIMEOUT", "2.5", "connection.timeout_s", 2.5),
        ("EXPORTER_OTLP_TRACES_TIMEOUT", "30000", "connection.timeout_s", 30),
        ("EXPORTER_OTLP_COMPRESSION", " GZIP ", "connection.compression", "gzip"),
        ("EXPORTER_OTLP_INSECURE", "True", "connection.insecure", True),
        ("EXPORTER_OTLP_CERTIFICATE", "~/ca.pem", "connection.certificate", "~/ca.pem"),
        ("TRACES_SAMPLER_ARG", "0.25", "sampled_share", 0.25),
        ("SPAN_EVENT_COUNT_LIMIT", "0", "max_events", 0),
        ("BSP_MAX_QUEUE_SIZE", "4", "batch_size", 4),
    ],
)
def test_good_values(name, value, field, expected):
    assert read(name, value, field) == (str(Path(value).expanduser()) if "~" in value else expected, [])


@pytest.mark.parametrize(
    ("name", "value", "field", "default"),
    [
        *[
            ("EXPORTER_OTLP_TIMEOUT", value, "connection.timeout_s", 10)
            for value in ("10s", "0", "-1", "nan")
        ],
        ("EXPORTER_OTLP_COMPRESSION", "zstd", "connection.compression", "none"),
        ("TRACES_SAMPLER", "xray", "sampler", "parentbased_always_on"),
        *[("TRACES_SAMPLER_ARG", value, "sampled_share", 1) for value in ("10%", "2")],
        ("ATTRIBUTE_VALUE_LENGTH_LIMIT", "-1", "max_value_length", None),
        *[("BSP_MAX_QUEUE_SIZE", value, "queue_size", 10_000) for value in ("0", "1e3", "9" * 30)],
    ],
)
def test_a_bad_value_is_named_and_gets_the_default(name, value, field, default):
    chosen, (complaint,) = read(name, value, field)
    assert chosen == default and f"OTEL_{name}=" in complaint


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://bob:secret@host:1/a?key=secret", "https://host:1/a"),
        ("https://host/a?to=me@here&key=secret", "https://host/a"),
        ("https://host?to=me@here&key=secret", "https://host"),
        ("https://bob:sec?r@t@host/a#secret", "https://host/a"),
        ("bob:secret@host:1", "host:1"),
    ],
)
def test_an_address_is_shown_without_credentials(url, shown):
    target = targets.Target("traces", url, grpc=False, headers=(("key", "secret"),))
    assert str(target) == shown and "secret" not in repr(target)
