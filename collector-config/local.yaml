# The Collector for one machine: every trace goes on to Jaeger, and metrics to a Prometheus endpoint.
# The defaults are for a container. Outside one, set the addresses to 127.0.0.1.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_ADDRESS:-0.0.0.0:4317}
      http:
        endpoint: ${env:OTLP_HTTP_ADDRESS:-0.0.0.0:4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
    spike_limit_mib: 128
  batch:
    timeout: 1s
    send_batch_size: 256
    send_batch_max_size: 256 # spans can be 50 KB each, and Jaeger takes 32 MB at once

exporters:
  otlp_grpc:
    endpoint: ${env:JAEGER_ADDRESS:-jaeger:4317}
    tls:
      insecure: true
  prometheus:
    endpoint: ${env:PROMETHEUS_ADDRESS:-0.0.0.0:8889}
    metric_expiration: 1h # `hermes -z` reports once and exits

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_grpc]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [prometheus]
  telemetry:
    metrics:
      level: none
