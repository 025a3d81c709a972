"""What a record's field can declare, in `Annotated[...]`.

A field that can hold text and declares nothing is `CONTENT`: redacted, and withheld below capture `all`.
"""

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec
from msgspec import Struct

from otel_hermes.model.capture import Capture


@dataclass(frozen=True)
class Text:
    """How a field's text may leave the process."""

    #: The least capture setting that includes it.
    capture: Capture
    redact_in_log: bool = True
    redact_in_spans: bool = True
    #: The field whose value takes this one's place in the log when it is withheld.
    stand_in: str | None = None


#: What a user, a model or a tool wrote.
CONTENT = Text("all")
ARGUMENTS = Text("arguments")
#: Readers tell a failure by its error not being empty.
ERROR = Text("all", stand_in="error_type")
#: A name or an id that someone else chose.
NAME = Text("none")
#: The same, where the log is searched or summed by it, and so must keep it as it is.
LOOKUP_KEY = Text("none", redact_in_log=False)
#: Our own or Hermes' ids and keywords. Numbers and booleans need no mark.
OURS = Text("none", redact_in_log=False, redact_in_spans=False)

NAME_BYTES, ID_BYTES = 128, 512


@dataclass(frozen=True)
class Attribute:
    """A span attribute that the field becomes. The field's `Text` applies to it, and None is left out."""

    name: str
    #: Given the record, where the attribute is not simply the field's value.
    compute: Callable[[Any], Any] | None = None
    #: A bound tighter than that of all values.
    max_bytes: int = 0
    #: Whether it is exported as JSON text.
    as_json: bool = False
    #: False for one that only the run's own span processors see.
    exported: bool = True
    #: For a dict: each entry becomes an attribute, named by this name and then its key.
    is_prefix: bool = False


@dataclass(frozen=True)
class SpanType:
    """What kind of span a record becomes."""

    operation: str
    #: The attribute that follows the operation in the span's name.
    subject: str
    is_client: bool = False


@dataclass(frozen=True)
class Field:
    name: str
    text: Text
    attributes: tuple[Attribute, ...]
    #: What it holds when it is withheld.
    blank: Any
    #: The type of the record in it, or of those in its list. Their own fields decide what happens to them.
    inner: type[Struct] | None
    is_list: bool


@functools.cache
def fields_of(record_type: type[Struct]) -> tuple[Field, ...]:
    return tuple(map(_declared, msgspec.structs.fields(record_type)))


def _declared(field: msgspec.structs.FieldInfo) -> Field:
    hint, *marks = get_args(field.type) if get_origin(field.type) is Annotated else (field.type,)
    is_list = get_origin(hint) is list
    item = get_args(hint)[0] if is_list else hint
    inner = item if isinstance(item, type) and issubclass(item, Struct) else None
    unmarked = OURS if inner or _is_number(hint) else CONTENT
    blank = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    return Field(
        name=field.name,
        text=next((mark for mark in marks if isinstance(mark, Text)), unmarked),
        attributes=tuple(mark for mark in marks if isinstance(mark, Attribute)),
        blank=None if field.required else blank,
        inner=inner,
        is_list=is_list,
    )


def _is_number(hint: Any) -> bool:
    choices = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    return all(choice in (int, float, bool, types.NoneType) for choice in choices)
