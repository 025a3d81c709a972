"""How surely a name, such as a key, a variable or a flag, says that its value is secret."""

from __future__ import annotations

import enum
import functools

from otel_hermes.content.rules import regex


class Secrecy(enum.IntEnum):
    NONE = 0
    #: `mailgun_key`, `eos_token`: only a value that looks generated is secret.
    FAINT = 1
    #: `token`, `auth`, `STRIPE_KEY`: a value is secret unless it reads as a name or a sentence.
    WEAK = 2
    #: `api_key`, `github_token`: plain words are secret too.
    STRONG = 3
    #: `password`: so are phrases, since people choose these.
    PASSWORD = 4


def _each(alternatives: str, form: str = "{}") -> tuple[str, ...]:
    return tuple(form.format(each) for each in alternatives.split("|"))


#: Part of every name that is not `NONE`.
_STEMS = "pass|pw|secret|token|key|credential|auth|cookie|jwt|bearer"
_KEY_KINDS = (
    "api|access|secret|private|signing|encryption|master|client|account|auth|license|licence|subscription"
)
_SUFFIXES = "hash|value|data|base|production|prod|staging|dev|test|old|new|confirmation"

# For the rules' patterns, which only choose where `secrecy` is asked.
STEM = f"(?i:{_STEMS})"
SUFFIX = f"(?i:[_-]?(?:[0-9]+|{_SUFFIXES}|string|binary))?"
TELLING = f"(?:pass(?:word|wd|phrase)|secret|(?:{_KEY_KINDS})[_ -]?key)s?|pass|pwd"
ENDING = f"(?:(?i:{TELLING}|pw|token|credentials?|cookies?|jwt|auth(?:orization)?|bearer)|_KEY){SUFFIX}"

# The endings of a name, once it is written as _in_this_form. There is no regular expression here, because
# every process asks about its variables and would have to compile them.
_STEM_WORDS = _each(_STEMS)
_SUFFIX_WORDS = _each(_SUFFIXES)
_PASSWORD = (
    *_each("password|passwd|passphrase"),
    "_pass",
    "_pwd",
    "_pw",
    *_each("db|store|key|require|ssh", "{}pass"),
)
_STRONG = (
    "secret",
    *_each(_KEY_KINDS, "{}_key"),
    *_each(_KEY_KINDS, "{}key"),
    "_secret_string",
    "_secret_binary",
)
_WEAK = _each("token|credential|authorization|cookie|auth|jwt")
#: A page token is no secret, and without it calls for different pages would look the same.
_NEVER = (
    *_each("page|next|continuation|resume", "{}_token"),
    *_each("page|next|continuation|resume", "{}token"),
    *_each("public_key|pub_key|no_password|ask_password", "_{}"),
)
_OTHER_MEANINGS = (
    *_each(
        "per|max|min|num|input|output|total|prompt|completion|first|last|prev|start|end|stop|eos|bos|eof|pad|unk"
        "|sep|cls|mask|special|cancel|cancellation|context|ctx|name|text",
        "_{}_token",
    ),
    *_each(
        "first|second|last|single|multi|one|two|render|forward|backward|low|high|band|should|per", "_{}_pass"
    ),
    *("_oauth", "_xauth"),
)
_OTHER_KEYS = _each(
    "cache|sort|primary|foreign|partition|row|hash|range|object|s3|idempotency|routing|group|index|unique|lookup"
    "|dedup|dedupe|context|meta|metadata|config|state|storage|issue|project|host|gpg",
    "_{}_key",
)
#: These only say something about a secret, such as where it is kept.
_ABOUT = _each(
    "file|filename|path|dir|url|uri|endpoint|id|arn|ref|name|type|kind|mode|env|var|header|field|param|limit|ttl"
    "|count|len|length|size|prefix|pattern|re|regex|format|algorithm|method|version|at|time|expiry|expire|timeout"
    "|policy|prompt|label|hint|help|error|message|required|enabled|source|provider|fingerprint|sha|digest|usage"
    "|budget|user|username|host|port|scope|agent",
    "_{}",
)
_DESCRIBING = _ABOUT + _each(
    "description|title|summary|doc|documentation|comment|email|login|region|domain|issuer|audience|realm|scheme"
    "|strategy|in|shape|location|statu|role|enum|placeholder|min|max|minimum|maximum|target|category|server|database"
    "|tool|model|created|updated|exp|iat|ms|second|integrity|resolved|license",
    "_{}",
)


def secrecy(name: str) -> Secrecy:
    return _secrecy(name[-64:])


def words_of(name: str) -> list[str]:
    """`X-ApiKey` gives x, api and key."""
    return [word.lower() for word in regex("[A-Z]?[a-z]+[0-9]*|[A-Z]+(?![a-z])[0-9]*|[0-9]+").findall(name)]


@functools.lru_cache(maxsize=4096)
def _secrecy(name: str) -> Secrecy:
    lower = name.lower()
    if not any(stem in lower for stem in _STEM_WORDS):
        return Secrecy.NONE
    whole = "_" + "_".join(words_of(name))
    stem = (
        whole.removesuffix(next(filter(whole.endswith, _SUFFIX_WORDS), "")).rstrip("0123456789").rstrip("_")
    )
    singular = stem if stem.endswith(("pass", "tokens")) else stem.removesuffix("s")
    is_variable = "_" in name.strip("_") and name.rpartition(".")[2].isupper()
    if whole.endswith(_NEVER):
        return Secrecy.NONE
    if whole.endswith(_OTHER_MEANINGS) or ("_per_" in whole and whole.endswith("token")):
        return Secrecy.FAINT
    if singular.endswith(_PASSWORD):
        return Secrecy.PASSWORD
    if singular.endswith(_STRONG) or singular[1:].endswith("_token") or singular == "_authorization":
        return Secrecy.STRONG
    if singular.endswith(_WEAK) or singular == "_bearer":
        return Secrecy.WEAK
    if stem.endswith(_OTHER_KEYS):
        return Secrecy.FAINT if is_variable else Secrecy.NONE
    has_a_suffix = any(f"{each}_" in whole for each in (*_PASSWORD, *_STRONG, "_token"))
    if stem[1:].endswith("_key") or (has_a_suffix and not singular.endswith(_ABOUT)):
        return Secrecy.WEAK if is_variable else Secrecy.FAINT
    return Secrecy.NONE


def mentions_a_secret(name: str) -> bool:
    return any(
        word.startswith(_STEM_WORDS) or word.endswith(_WEAK)
        for word in words_of(name)
        if word[:2] != "pw" or len(word) < 4
    )


def describes(key: str) -> bool:
    """Whether a key inside `"credentials": {...}` says something about them, as `type` and `user` do."""
    return ("_" + "_".join(words_of(key[-64:]))).removesuffix("s").endswith(_DESCRIBING)
