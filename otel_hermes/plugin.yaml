name: otel-hermes
version: 0.1.0
description: "See what the agent did with its tools: OpenTelemetry traces, a local log and replay."
provides_hooks:
  - on_session_start
python_dependencies:
  - filelock>=3.32.7
  - google-re2>=1.1.20240702
  - msgspec>=0.19
  - opentelemetry-api>=1.39.1
  - opentelemetry-exporter-otlp>=1.39.1
  - opentelemetry-instrumentation>=0.60b1
  - opentelemetry-sdk>=1.39.1
  - psutil>=5.9
  - python-dotenv>=1.0
  - rapidfuzz>=3.14
  - requests>=2.31
  - rich>=13.7
  - wrapt>=1.17
