"""Tells a secret from the other things that stand under a secret's name: numbers, paths, placeholders."""

from __future__ import annotations

from collections.abc import Sequence

from otel_hermes.content.names import STEM, Secrecy, describes, secrecy, words_of
from otel_hermes.content.randomness import holds_generated, is_words
from otel_hermes.content.rules import MARK, begins, has, is_all, regex

#: Nothing longer is taken for a number, a path, a placeholder or a name.
LONGEST_HARMLESS = 256

_NUMBER = r"[-+]?(?:[0-9][0-9_]*+|(?:[0-9]{1,3}|[0-9]*+\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)|0x[0-9A-Fa-f]{1,8}"
_SCHEME = "(?i:bearer|basic|token|bot|key|apikey)"
_TEMPLATE = r"\$?\{\{.*?\}\}|\{%.*?%\}|<%.*?%>|#?\{(?:[A-Za-z_][A-Za-z_.]*(?:[\[(!:].*?)?|[0-9]?)\}"
_FROM_THE_SHELL = (
    r"\$\(.*|`.+`|\$\{[^{}:-]*(?::?[-?+](?:\$.*)?|:\?.*)?\}|%[A-Z_]+%"
    rf"|\$(?:env:)?(?:[A-Z_]+[0-9]?(?:_[A-Z0-9]+)*|[0-9]|[a-z]*(?:_|{STEM})[A-Za-z_]*)(?!\w)"
)
_TO_FILL_IN = (
    r"<(?:[A-Za-z][A-Za-z_.|/:-]*[0-9]{0,3}|[^<> ]* [^<>]*)>|%(?:\(\w+\))?[srvqd](?!\w)|@[A-Z_]+@|__[A-Z_]+__"
)
#: Text comes both as characters and as the bytes of UTF-8.
_MASK = (
    r"(?i:\[(?:redacted|filtered|hidden|masked)[a-z ]*\]|\(sensitive(?: value)?\)|x{4,}|\bx{3}\b)"
    r"|\*{3,}|\.{3,}|\\+u202[26]|\xe2\x80[\xa6\xa2]|[…•]|\xc2?\xabredacted.*"
)
_AROUND_A_REFERENCE = (
    rf"(?:{_SCHEME}(?: |%20)|(?:[A-Za-z]{{1,8}}[0-9]{{0,2}}[-_:=]){{1,3}}|AIza|AKIA|eyJ)?"
    r"""[\s:;,./_&=)\]\\"'-]*"""
)
_STAND_IN = (
    rf"(?i:(?:{_SCHEME} |[a-z]{{2,4}}[-_])?"
    rf"(?:(?:your|insert|enter|paste)[-_ ][a-z_ -]*(?:{STEM}|here)[a-z]*|[a-z_ -]+[-_ ]here)"
    "|none|null|nil|undefined|true|false|yes|no|on|off|enabled|disabled|required|optional|unset|todo|n/a"
    "|not[ _-](?:set|needed|required)|no-key-required|redacted|placeholder|string|str|bool|bearer|basic"
    "|read|write|inherit|include|omit|same-origin)"
)
_PATH = (
    r"(?:~|\.{1,2}|\$\{?\w+\}?|(?:file:/*)?(?=/[^/]+/)|[A-Za-z]:)(?:[/\\]+[\w.@{}$<>*-]+)+[/\\]*"
    r"|/(?:tmp|root|app|srv|work|workspace|data|opt|home|var|etc|usr)?|[A-Z]{4,}(?:\\+[A-Z][\w ]+){2,}"
    r"|[\w./\\-]*\.(?:json|ya?ml|toml|ini|conf|cfg|env|txt|pem|key|crt|p12|pfx|jks|py|[jt]s|go|md|html|sock|db)"
)
_NO_SECRET = "|".join(
    (
        r"(?:https?|op|vault)://[\w .:/{}$<>-]*|arn:aws[\w:/-]+",  # where one is kept
        r"projects/[\w-]+/secrets/[\w/-]+",
        r"(?:list|dict|(?:[A-Z][a-z]+){1,2})\[[A-Za-z][\w\[\], |]+\]|\w+ \| None",  # a type
        r"(?:\\+(?:u[0-9a-f]{4}|x[0-9a-f]{2})){1,2}|[^0-9A-Za-z]{1,4}|.{1,2}",  # a symbol
        # A version, a time, a duration.
        r"(?:[\^~<>=v]+ ?[0-9]{1,3}(?:\.[0-9x]{1,3})*|[0-9]{1,3}(?:\.[0-9]{1,7}){2,})(?:-[a-z]+[0-9.]*)?",
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.+Z-]+|[0-9]{1,4}(?:ms|[smhd])",
    )
)
_FILLER = (
    r"(?i:\b(?:the|an?|to|for|of|is|are|if|or|and|be|in|with|not|no|from|this|that|used?|when|your|must|will"
    r"|by|as|optional|required)\b)"
)


def is_secret(value: str, name: str, level: Secrecy | None = None) -> bool:
    """Whether a whole value that stands under `name` is to be hidden."""
    level = secrecy(name) if level is None else level
    value = value.strip()
    if not level or not value:
        return False
    if _is_a_document(value[:LONGEST_HARMLESS]):
        return False
    if len(value) > LONGEST_HARMLESS:
        return _is_long_secret(value[:LONGEST_HARMLESS], level)
    if is_all(_NUMBER, value):
        return _is_secret_number(value, level)
    if level >= Secrecy.STRONG and len(value) <= 2 and value.isalnum():
        return True  # under a weaker name it is a symbol, such as a lexer's token
    if holds_generated(value):
        return (level > Secrecy.FAINT or " " not in value) and not is_path(value)
    if level == Secrecy.FAINT or is_stand_in(value) or is_all(_NO_SECRET, value) or is_sentence(value, level):
        return False
    is_colour_or_sign = is_all("#[0-9A-Fa-f]{6}", value) or not has("[A-Za-z0-9]{3}|[^ -~]|.{10}", value)
    if level == Secrecy.WEAK and is_colour_or_sign:
        return False
    return not (is_words(value) and _is_a_name(value, name, level))


def is_secret_member(value: str, keys: Sequence[str], name: str, level: Secrecy) -> bool:
    """The same for a value under these nested `keys`, inside what stands under `name`.

    With no name, this is the data of a Kubernetes Secret, whatever its keys say.
    """
    if not name:
        return bool(value) and not is_stand_in(value)
    key = keys[-1] if keys else ""
    if key and describes(key):
        return False
    if is_all("(?i)pin|otp", key):
        level = Secrecy.PASSWORD
    elif len(keys) > 2:
        level = Secrecy.FAINT  # too far from the name to be what it names
    elif key and level < Secrecy.PASSWORD and value.isdigit():
        level = min(level, Secrecy.WEAK)
    elif key and name.lower().endswith(("auth", "jwt")) and len(value) < 12 and is_words(value):
        return False  # a setting, as in "auth": {"handler": "cookie"}
    return is_secret(value, name, level)


def is_stand_in(value: str) -> bool:
    """A placeholder, a variable, a mask or the path of a file."""
    if len(value) > LONGEST_HARMLESS:
        return False
    if value == MARK or is_path(value):
        return True
    if not is_all(_STAND_IN, value):
        rest, references = regex(f"{_TEMPLATE}|{_FROM_THE_SHELL}|{_TO_FILL_IN}|{_MASK}").subn("", value)
        if not references or not is_all(_AROUND_A_REFERENCE, rest):
            return False
    return not holds_generated(value)


def is_path(value: str) -> bool:
    if len(value) > LONGEST_HARMLESS or not has(r"[/\\.]", value) or not is_all(_PATH, value):
        return False
    if is_all("[A-Za-z0-9/]+", value):  # base64 can begin with a slash too
        return not holds_generated(value) and 5 * sum(map(str.isupper, value)) < len(value)
    return has(r"[/\\]", value) or not holds_generated(value)


def is_sentence(text: str, level: Secrecy) -> bool:
    """A description or a message, as against a pass phrase."""
    if not begins(r"[(`]?[A-Za-z][A-Za-z'`)-]{0,11}[,.:]? ", text) or is_all(rf"{_SCHEME} \S+", text):
        return False
    is_written_out = begins("[A-Z]{1,2}[a-z-]*[ ,.:']|[A-Z]+ |(?:the|an?|your|optional|required|if) ", text)
    has_filler, has_a_stop, is_long = has(_FILLER, text), text[-1] in ".:", text.count(" ") > 4
    if level == Secrecy.PASSWORD:
        is_about_one = has("(?i)pass ?(?:word|phrase)|^(?:optional|required|if) ", text)
        is_stated = has_filler and (is_long or begins("An? ", text)) and (has_a_stop or ". " in text)
        return is_written_out + is_about_one + is_stated >= 2
    if is_written_out and has(rf"\b{STEM}", text):
        return True
    return has_filler and (is_written_out or has_a_stop or (is_long and level < Secrecy.STRONG))


def _is_a_document(head: str) -> bool:
    """Several lines of settings, in which the other rules find what is secret."""
    return head.count("\n") + head.count("\\n") >= 3 and has("[=:] ?\\w", head) and not holds_generated(head)


def _is_long_secret(head: str, level: Secrecy) -> bool:
    if begins("<[a-z]+ [a-z]+=", head):
        return False  # markup, such as an icon that is named "secret"
    if level == Secrecy.FAINT:
        return holds_generated(head.split()[0])
    if level == Secrecy.WEAK:  # as often a message, or the pattern of a lexer's token
        return holds_generated(head) or not has(r"[\s\\|]", head)
    return not is_sentence(head, level)


def _is_secret_number(number: str, level: Secrecy) -> bool:
    """A PIN or a numeric key, as against a price, a count or a flag."""
    if level == Secrecy.PASSWORD:
        return len(number) >= 4 and not is_all(r"-?[0-9]\.[0-9]{1,2}|0x.{1,4}", number)
    least = {Secrecy.STRONG: 4, Secrecy.WEAK: 6}.get(level, 16)
    return number.isdigit() and len(number) >= least and len(number.rstrip("0")) > 2


def _is_a_name(words: str, name: str, level: Secrecy) -> bool:
    """As in `KEY_VARIABLE = "OPENAI_API_KEY"`, `ACCESS_TOKEN = "accessToken"` or `"token": "IDENT"`."""
    said, own = words_of(words), words_of(name)
    if is_all("[A-Z0-9]+(?:_[A-Z0-9]+)+", words) and secrecy(words):
        return True
    if len(said) > 1 and "".join(own).endswith("".join(said)):
        return True
    if level == Secrecy.PASSWORD:
        return False
    if said == own or (level == Secrecy.WEAK and set(said) < set(own) and not has(STEM, words)):
        return True
    if is_all("[A-Z]+(?:_[A-Z]+){2,}", words) and not has(STEM, words):
        return True
    if level == Secrecy.STRONG or has("(?i)secret|pass|change|super", words):
        return False
    topic = {word for word in own if len(word) > 2 and not begins(STEM, word)}
    is_key_of_a_dict = own[-1:] == ["key"] and (name[0] == "_" or "_" in words or len(own) > 3)
    is_constant = words.isupper() and len(words) < 12
    return is_key_of_a_dict or is_constant or "." in words or bool(topic and topic <= set(said))
