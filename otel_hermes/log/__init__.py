"""The JSONL log. Nothing here imports Hermes or OpenTelemetry."""
