"""Tells `password = ask(user)` from `password = hunter`: code from a value that has no quotes."""

from __future__ import annotations

from otel_hermes.content.names import Secrecy, mentions_a_secret, words_of
from otel_hermes.content.randomness import holds_generated, is_words
from otel_hermes.content.rules import begins, has, is_all, regex

NAME_IN_CODE = r"[$@]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_#]\w*+)*+"
#: How people begin a secret that they make up of words.
MADE_UP = "(?i:my|super|very|top|strong|change|dev_|test_)"

_TWO_SYMBOLS = r"""(?:[^\s"'\\,!@#%^~?]*+[!@#%^~?]){2}"""
#: A bracket that opens a literal, the head of a YAML block, a regular expression, or minified code.
_WITHOUT_A_NAME = (
    r"""[(\[{]+(?:[\s"'\\)\]}]|[0-9]{1,3}[,)\]]|$)|[|>][-+0-9]*(?: |$)|/[\^(\[\\]"""
    r"|-?[0-9]{1,2}[)}]{2}|![01]\b"
)
_PLAIN_TYPE = r"(?:str|bytes|bool|int)(?:[,)]| [=|] |$)"
_METHOD_CALL = r"""[A-Za-z_]\w{0,20}\.[\w.]+\([\w.()]*(?:[\s,)"'\\]|$)"""
_DOTTED_OR_CONSTANT = (
    r"(?:[a-z][a-z0-9_]*\.)+\w*(?:Credentials|Token|Key|Secret)|(?:[A-Z]{2,}_){2,}[A-Z]{2,}[0-9]{0,2}"
)
_USUAL_OBJECT = (
    r"(?:self|this|cls|args|os|env|process|config|settings|options|opts|request|req|ctx|exports)\."
)
_KEYWORD = (
    "(?i:none|null|nil|undefined|true|false|str|string|bytes|int|bool|boolean|number|any|object|dict|list"
    "|await|new|not|yield|lambda|function|async|typeof|return|self|this|required|optional|unknown|void|text)"
    "|Secret[A-Z][a-z]+|SecureString|(?:[a-z]+_)*(?:password|passwd|secret|token|api_?key)"
)
_END_OF_A_NAME = r"""[!?]?[,;:.)\]}]*(?:[\s\\"'`|]|$)|[,;]\w+=|\)+\.[a-z]"""
_OPERATOR = (
    r" +(?:[+*/%=?]|\|\||\?\?|[=!]==?|if .* else"
    r"|\| (?:null|undefined|str|string|(?:[A-Z][a-z]+)+)\b)(?:\s|\b|$)"
)
#: These also go on a sentence or a shell's command.
_OPERATOR_IN_A_STATEMENT = " +(?:[-|]|&&|if|or|and|as) "


def is_code(line: str, name: str, level: Secrecy, sign: str) -> bool:
    """Whether the rest of the line after `name` and `sign`, with its blanks, is an expression or a type."""
    if begins(_TWO_SYMBOLS, line):
        return False
    if not (found := regex(rf"([-!&*(\[{{]*)({NAME_IN_CODE})").match(line)):
        return begins(_WITHOUT_A_NAME, line)
    lead, head, rest = found[1], found[2], line[found.end() :]
    if begins(_PLAIN_TYPE, line) or begins(_METHOD_CALL, line):
        return True
    if head == name.rpartition(".")[2] or (level == Secrecy.FAINT and rest.startswith("(")):
        return True
    if is_all(_DOTTED_OR_CONSTANT, head) and begins(_END_OF_A_NAME, rest):
        return True
    if holds_generated(head):
        return False
    if begins(_USUAL_OBJECT, head):
        return True
    if not is_words(regex(r"[$@?>#]|(?<=[a-z_])[0-9](?![0-9a-z])(?=.)").sub("_", head)):
        return False
    if rest.startswith(("(", "[", "<", "{")):
        return _is_call(rest)
    if not begins(_END_OF_A_NAME, rest):
        return False
    if has("[.:>$]", head) or lead.strip("-!") or (lead == "!" and rest[:1] == " "):  # the last is a YAML tag
        return True
    if lead or head[0] == "@":
        return False
    if begins(_OPERATOR, rest) or (sign == " = " and begins(_OPERATOR_IN_A_STATEMENT, rest)):
        return True
    if ":" in sign and level > Secrecy.WEAK and begins(" [A-Za-z]", rest):
        return False  # the first word of a phrase
    return is_all(_KEYWORD, head) or _is_variable(head, rest, name, level, is_assigned="=" in sign)


def _is_call(brackets: str) -> bool:
    """`(name)` after a word is a call; `(x7Kq` is more of a password."""
    first = regex(r"""[\s"'\\,]""").split(brackets, 1)[0]
    if holds_generated(first):
        return False
    if first != brackets and (brackets[len(first)] != " " or is_words(first[1:] or "_")):
        return True
    return len(first) == 1 or has(r"[(\[<{]$|[)\]>}](?:[.;:!?(\[)\]}`]|$)", first)


def _is_variable(word: str, rest: str, name: str, level: Secrecy, is_assigned: bool) -> bool:
    """The more telling the name, the more it takes to believe that a word is no secret."""
    parts = words_of(word)
    if parts == words_of(name):
        return True
    if begins(MADE_UP, word):
        return False
    names_a_secret = mentions_a_secret(word)
    if level <= Secrecy.WEAK:
        return names_a_secret or not begins("[A-Za-z]{12}", word)
    is_in_a_list = begins(r" ?[,;)}\]]+(?:\s|$)|\)", rest)
    if names_a_secret and len(parts) > 1 and (is_in_a_list or is_assigned or word.isupper()):
        return True
    if level == Secrecy.PASSWORD:
        return False
    if is_in_a_list or is_assigned:
        return names_a_secret or word in ("value", "result") or (is_in_a_list and "_" in word)
    return names_a_secret and len(parts) > 2 and word[0].isupper()  # a type
