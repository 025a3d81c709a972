"""Token counts, of one request or of a whole run. What the provider did not report is None."""

from typing import Annotated

from msgspec import Struct

from otel_hermes.model.fields import Attribute

InputTokens = Annotated[int | None, Attribute("gen_ai.usage.input_tokens")]
OutputTokens = Annotated[int | None, Attribute("gen_ai.usage.output_tokens")]
CacheReadTokens = Annotated[int | None, Attribute("gen_ai.usage.cache_read.input_tokens")]
CacheWriteTokens = Annotated[int | None, Attribute("gen_ai.usage.cache_write.input_tokens")]
ReasoningTokens = Annotated[int | None, Attribute("gen_ai.usage.reasoning.output_tokens")]


class Usage(Struct, kw_only=True, omit_defaults=True):
    #: Some providers report nothing else.
    total_tokens: int | None = None
    input_tokens: InputTokens = None
    output_tokens: OutputTokens = None
    cache_read_tokens: CacheReadTokens = None
    cache_write_tokens: CacheWriteTokens = None
    reasoning_tokens: ReasoningTokens = None
