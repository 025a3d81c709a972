"""Tokens and cost, of one request or of many. What the provider did not report is None."""

from typing import Annotated

from msgspec import Struct

from otel_hermes.model.fields import Attribute


class Usage(Struct, kw_only=True, omit_defaults=True):
    #: Some providers report nothing else.
    total_tokens: int | None = None
    input_tokens: Annotated[int | None, Attribute("gen_ai.usage.input_tokens")] = None
    output_tokens: Annotated[int | None, Attribute("gen_ai.usage.output_tokens")] = None
    cache_read_tokens: Annotated[int | None, Attribute("gen_ai.usage.cache_read.input_tokens")] = None
    cache_write_tokens: Annotated[int | None, Attribute("gen_ai.usage.cache_write.input_tokens")] = None
    reasoning_tokens: Annotated[int | None, Attribute("gen_ai.usage.reasoning.output_tokens")] = None


class Spending(Usage, kw_only=True, omit_defaults=False):
    """A sum of requests. Each field is the sum of those that it is known for."""

    estimated_cost_usd: float | None = None
    billed_cost_usd: float | None = None

    def add(self, counts: Usage, estimated_usd: float | None, billed_usd: float | None) -> None:
        for name in Usage.__struct_fields__:
            if (count := getattr(counts, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + count)
        if estimated_usd is not None:
            self.estimated_cost_usd = round((self.estimated_cost_usd or 0.0) + estimated_usd, 10)
        if billed_usd is not None:
            self.billed_cost_usd = round((self.billed_cost_usd or 0.0) + billed_usd, 10)
