"""Tells text that a program drew from words that a person wrote."""

from __future__ import annotations

from otel_hermes.content.names import words_of
from otel_hermes.content.rules import has, is_all, regex

_TERM_WITH_DIGITS = (
    "(?:(?<![A-Za-z0-9])|(?<=[a-z])(?=[A-Z]))"
    "(?i:oauth[12]|sha(?:1|256|384|512)|md5|base(?:32|64)|b64(?:encode|decode)?|uuid[145]|win32|x509|utf-?8"
    "|u?int(?:8|16|32|64)|v[0-9]|s3|ec2|k8s|(?:ed|x)25519|pkcs[0-9]{1,2}|2fa|ipv[46]|boto3|auth0)(?![a-z0-9])"
)


def is_words(text: str) -> bool:
    """Letters that read as words, joined as in a name, a path or a sentence."""
    text = _without_terms(text)
    return is_all("[A-Za-z_./: -]+", text) and not any(map(_is_jumble, regex("[A-Za-z]{8,}").findall(text)))


def holds_generated(text: str) -> bool:
    text = _without_terms(text)
    for run in regex("[A-Za-z0-9]{8,}").findall(text):
        if run.isalpha():
            if len(run) >= 12 and len(set(run)) > 2 and _is_jumble(run):
                return True
        elif not run.isdigit() and (len(run) >= 16 or _turns(run) >= 2):
            return True
    return any(_turns(run) >= 5 for run in regex("[A-Za-z0-9+/_-]{16,}").findall(text))


def _without_terms(text: str) -> str:
    return regex(_TERM_WITH_DIGITS).sub("_", text) if has("[0-9]", text) else text


def _turns(run: str) -> int:
    """How often letters and digits take turns."""
    return len(regex("[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])").findall(run))


def _is_jumble(letters: str) -> bool:
    """The case changes too often, or there are too few vowels."""
    words = words_of(letters)
    return (
        (len(words) > 3 and len(letters) < 3.4 * len(words))
        or 6 * len(regex("(?i)[aeiouy]").findall(letters)) < len(letters)
        or any(len(word) > 22 or has("[^aeiouy]{6}", word) for word in words)
    )
