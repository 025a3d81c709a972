"""Which OTLP endpoint the variables name, and which credentials are meant for it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote

from otel_hermes.base import guard
from otel_hermes.config import home
from otel_hermes.config.environment import Environment

Signal = Literal["traces", "metrics"]


def split_query(url: str) -> tuple[str, str]:
    """A password can hold a question mark, and a query an at sign."""
    address, *query = re.split(r"[?#](?![^/@=]*@)", url, maxsplit=1)
    return address, "".join(query)


def without_credentials(url: str) -> str:
    """Less its user, password and query. Also if it lacks its scheme, where a URL parser sees none."""
    return "/".join(part.rpartition("@")[2] for part in split_query(url)[0].split("/"))


@dataclass(frozen=True)
class Target:
    signal: Signal
    url: str = field(repr=False)
    grpc: bool
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    #: The name of an entry point that signs requests, as Python's SDK defines them.
    credential_provider: str = ""

    def __str__(self) -> str:
        shown = without_credentials(self.url)
        return f"{shown} (gRPC)" if self.grpc else shown


def target_for(environment: Environment, signal: Signal) -> Target | None:
    """Where a process with no provider of its own sends this signal."""
    choose = standard_target if environment.settings.endpoint is None else own_target
    return choose(environment, signal)


def own_target(environment: Environment, signal: Signal) -> Target | None:
    """OTEL_HERMES_ENDPOINT, which never gets the standard variables' headers."""
    base = environment.settings.endpoint
    if not base or switched_off_by(environment.variables, signal):
        return None
    grpc, endpoint = _is_grpc(environment, signal), ("OTEL_HERMES_ENDPOINT",)
    headers = _headers(*_credential(environment, endpoint, ("OTEL_HERMES_HEADERS",)))
    if not grpc:
        return Target(signal, _under(base, signal), grpc, headers)
    return Target(
        signal, base, grpc, headers, _credential(environment, endpoint, _providers(signal, grpc))[1]
    )


def standard_target(environment: Environment, signal: Signal) -> Target | None:
    endpoint = otlp_names(signal, "ENDPOINT")
    name, url = environment.first_set(*endpoint)
    if not url or switched_off_by(environment.variables, signal):
        return None
    grpc = _is_grpc(environment, signal)
    return Target(
        signal,
        url if grpc or name == endpoint[0] else _under(url, signal),
        grpc,
        _headers(*_credential(environment, endpoint, otlp_names(signal, "HEADERS"))),
        _credential(environment, endpoint, _providers(signal, grpc))[1],
    )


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


def otlp_names(signal: Signal, option: str) -> tuple[str, str]:
    """The signal's own variable, and the one for all signals."""
    return f"OTEL_EXPORTER_OTLP_{signal.upper()}_{option}", f"OTEL_EXPORTER_OTLP_{option}"


def _providers(signal: Signal, grpc: bool) -> tuple[str, str]:
    prefix = f"OTEL_PYTHON_EXPORTER_OTLP_{'GRPC' if grpc else 'HTTP'}"
    return f"{prefix}_{signal.upper()}_CREDENTIAL_PROVIDER", f"{prefix}_CREDENTIAL_PROVIDER"


def _under(base: str, signal: Signal) -> str:
    address, mark, query = base.partition("?")
    return f"{address.rstrip('/')}/v1/{signal}{mark}{query}"


def _is_grpc(environment: Environment, signal: Signal) -> bool:
    name, protocol = environment.first_set(*otlp_names(signal, "PROTOCOL"))
    if protocol.lower() not in ("", "grpc", "http/protobuf"):
        guard.warn_once("protocol", f"{name}={protocol!r} is not grpc or http/protobuf; using the latter")
    return protocol.lower() == "grpc"


def _credential(
    environment: Environment, endpoint: tuple[str, ...], names: tuple[str, ...]
) -> tuple[str, str]:
    """The first of `names` that is set for this endpoint. A profile's own gets none of the process's."""
    name, value = environment.first_set(*names)
    if not value or (profile := _profile_that_chose(environment, endpoint)) is None:
        return name, value
    return next(((name, value) for name in names if (value := profile.get(name, "").strip())), (name, ""))


def _profile_that_chose(environment: Environment, endpoint: tuple[str, ...]) -> Mapping[str, str] | None:
    name, url = environment.first_set(*endpoint)
    if name in environment.overrides:
        return environment.profile_variables
    import psutil

    # Where a process runs one profile, Hermes has loaded its `.env` over the variables that it began with.
    with contextlib.suppress(psutil.Error, OSError):
        began_with = psutil.Process().environ()
        replaced = next(filter(None, (began_with.get(each, "").strip() for each in endpoint)), url)
        if replaced != url and (dotenv := home.dotenv()).get(name, "").strip() == url:
            return dotenv
    return None


def _headers(variable: str, text: str) -> tuple[tuple[str, str], ...]:
    """The SDK's own parser logs a malformed header whole, credential and all."""
    headers = {}
    for header in filter(str.strip, text.split(",")):
        name, equals, value = (unquote(part).strip() for part in header.partition("="))
        if equals and re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable():
            headers[name.lower()] = value
        else:
            guard.warn_once(variable, f"{variable} has an entry that is not name=value; it is left out")
    return tuple(headers.items())
