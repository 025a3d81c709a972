"""Settings without their secrets."""

from __future__ import annotations

import hashlib
import re

from otel_hermes.config.environment import Environment
from otel_hermes.content.cleaning import Cleaner
from otel_hermes.content.secrets import MARK

#: The variables whose value is a keyword, a number, a name or a folder.
_HARMLESS = re.compile(
    "OTEL_HERMES_(CAPTURE|LOG|LOG_CAPTURE|LOG_MAX_MB|MODEL_SPANS|TAGS)"
    "|OTEL_(SERVICE_NAME|SDK_DISABLED|BSP_.*)"
    "|.*_(EXPORTER|PROTOCOL|COMPRESSION|TIMEOUT|INTERVAL|LIMIT|SAMPLER|SAMPLER_ARG|MESSAGE_CONTENT)"
)
_WORD = re.compile(r"[^\W_]+")
_URL = re.compile(
    r"(?P<scheme>\w+://)?(?:(?P<user>.*)@)?(?P<host>[^/?#]*)(?P<path>.*?)(?P<signal>/v1/\w+)?/?", re.S
)


def redacted(text: str, environment: Environment, name: str = "text") -> str:
    return str(Cleaner(environment.redactor, 1024).field(name, text))


def for_display(name: str, value: str, environment: Environment) -> str:
    if name.endswith("HEADERS"):
        value = ",".join(
            f"{name_of[0]}{MARK}" if (name_of := re.match(r" *[\w.-]+=", part)) else MARK
            for part in value.split(",")
        )
    elif name.endswith("ENDPOINT"):
        value = re.sub(r"[^/]*(?=@)|(?<=\?).*", MARK, value, count=2)
    return redacted(value, environment, name)


def for_disk(name: str, value: str, environment: Environment) -> str:
    """Only what is known to be no secret."""
    if name.endswith("ENDPOINT"):
        return redacted(address(value), environment)
    return redacted(value, environment) if _HARMLESS.fullmatch(name) else MARK


def address(url: str) -> str:
    """Without credentials, and without a path or query of its own: some backends put a key there."""
    parts = _parts(url)
    return f"{parts['scheme']}{parts['host']}{parts['path'] and f'/{MARK}'}{parts['signal']}"


def without_parts_of(url: str, text: str) -> str:
    """An error's text, less what `address` leaves out. The text may end in the middle of that."""
    parts = _parts(url)
    hidden = f"{parts['user']} {parts['path']}"
    words = set(_WORD.findall(hidden))

    def is_hidden(word: str) -> bool:
        return word in words or (len(word) > 3 and word in hidden)

    return _WORD.sub(lambda word: MARK if is_hidden(word[0]) else word[0], text)


def fingerprint(value: str, salt: float) -> str:
    """Enough to tell that two values differ, and too short to confirm a guess at a secret."""
    return hashlib.blake2b(ascii((salt, value)).encode(), digest_size=2).hexdigest()


def _parts(url: str) -> dict[str, str]:
    found = _URL.fullmatch(url)
    assert found is not None
    parts = found.groupdict("")
    if re.search("[/?#]", parts["user"]):  # what follows the @ can be a host or part of a path
        parts |= {"host": "", "path": parts["host"] + parts["path"]}
    return parts
