"""What of a setting may go to disk."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_hermes.config import masking
from otel_hermes.config.environment import Environment


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("OTEL_HERMES_CAPTURE", "all", "all"),
        ("OTEL_HERMES_LOG", "~/logs", "~/logs"),
        ("OTEL_TRACES_SAMPLER_ARG", "0.1", "0.1"),
        ("OTEL_HERMES_ENDPOINT", "http://[::1]:4318/", "http://[::1]:4318"),
        ("OTEL_HERMES_ENDPOINT", "me:pass@host:4317", "host:4317"),
        (
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
            "https://host/key/v1/traces",
            "https://host/[REDACTED]/v1/traces",
        ),
        ("OTEL_HERMES_ENDPOINT", "https://host?key=1", "https://host/[REDACTED]"),
        ("OTEL_HERMES_HEADERS", "x-tenant=acme", "[REDACTED]"),
        ("OTEL_RESOURCE_ATTRIBUTES", "licence=abc", "[REDACTED]"),
        ("OTEL_VENDORS_OWN", "abc", "[REDACTED]"),
    ],
)
def test_for_disk(tmp_path, name, value, shown):
    assert masking.for_disk(name, value, Environment(tmp_path, {})) == shown


@given(
    st.text("/:?#@=&%ab \n", max_size=6),
    st.sampled_from(
        ["me:{}@host", "{}@host", "host/{}", "host/{}/v1/traces", "host/v1/traces?k={}", "host#{}"]
    ),
    st.sampled_from(["", "https://"]),
    st.text("/:?#@=&%ab \n", max_size=6),
)
def test_no_secret_in_an_address_survives(before, shape, scheme, after):
    url = scheme + shape.format(f"{before}S3CRET{after}")
    assert "S3CRET" not in masking.address(url)
    assert "S3CRET" not in masking.without_parts_of(url, f"no answer from {url}")
    assert "S3CR" not in masking.without_parts_of(url, url[: url.index("S3CRET") + 5])
