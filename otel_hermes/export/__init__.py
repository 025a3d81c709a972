"""Our own provider: the SDK's OTLP exporters, fed from a queue that never holds up the agent."""
