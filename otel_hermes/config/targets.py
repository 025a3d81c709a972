"""Which OTLP endpoint the variables name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from otel_hermes.base import guard
from otel_hermes.config.environment import Environment

Signal = Literal["traces", "metrics"]


def without_credentials(text: str) -> str:
    """Also in an address that lacks its scheme, where a URL parser sees none."""
    return re.sub(r"""[^\s/'"]*@""", "", text)


@dataclass(frozen=True)
class Target:
    signal: Signal
    url: str
    grpc: bool
    headers: str = field(repr=False)
    #: True for OTEL_HERMES_ENDPOINT, which must never get the standard variables' headers.
    own: bool

    def __str__(self) -> str:
        """The address without credentials."""
        shown = without_credentials(self.url).partition("?")[0]
        return f"{shown} (gRPC)" if self.grpc else shown


def target_for(environment: Environment, signal: Signal) -> Target | None:
    """Where a process with no provider of its own sends this signal."""
    choose = standard_target if environment.settings.endpoint is None else own_target
    return choose(environment, signal)


def own_target(environment: Environment, signal: Signal) -> Target | None:
    base, variables = environment.settings.endpoint, environment.variables
    if not base or switched_off_by(variables, signal):
        return None
    grpc = _is_grpc(variables, signal)
    return Target(
        signal, base if grpc else f"{base}/v1/{signal}", grpc, environment.settings.headers, own=True
    )


def standard_target(environment: Environment, signal: Signal) -> Target | None:
    variables = environment.variables
    exact = variables.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT", "").strip()
    base = variables.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").strip()
    if not (exact or base) or switched_off_by(variables, signal):
        return None
    grpc = _is_grpc(variables, signal)
    url = exact or (base if grpc else f"{base.rstrip('/')}/v1/{signal}")
    return Target(signal, url, grpc, _setting(variables, signal, "HEADERS"), own=False)


def switched_off_by(variables: Mapping[str, str], signal: Signal) -> str | None:
    """The variable that keeps this signal from being exported, if any."""
    if variables.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return "OTEL_SDK_DISABLED"
    name = f"OTEL_{signal.upper()}_EXPORTER"
    chosen = variables.get(name, "").strip().lower() or "otlp"
    if any(each.strip().startswith("otlp") for each in chosen.split(",")):
        return None
    if chosen != "none":
        guard.warn_once(name, f"{name}={chosen!r} needs a provider of your own; no {signal} are exported")
    return name


def _setting(variables: Mapping[str, str], signal: Signal, name: str) -> str:
    specific = variables.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", "").strip()
    return specific or variables.get(f"OTEL_EXPORTER_OTLP_{name}", "").strip()


def _is_grpc(variables: Mapping[str, str], signal: Signal) -> bool:
    protocol = _setting(variables, signal, "PROTOCOL").lower()
    if protocol not in ("", "grpc", "http/protobuf"):
        guard.warn_once(
            "protocol",
            f"OTEL_EXPORTER_OTLP_PROTOCOL={protocol!r} is not grpc or http/protobuf; using the latter",
        )
    return protocol == "grpc"
