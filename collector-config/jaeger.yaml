# Jaeger v2 on one machine, with traces kept on disk for two weeks.
# The defaults are for a container. Outside one, set the addresses to 127.0.0.1.

extensions:
  jaeger_storage:
    backends:
      traces:
        badger:
          ephemeral: false
          directories:
            keys: ${env:BADGER_DIRECTORY:-/badger}/keys
            values: ${env:BADGER_DIRECTORY:-/badger}/values
          ttl:
            spans: 336h
  jaeger_query:
    storage:
      traces: traces
    http:
      endpoint: ${env:QUERY_HTTP_ADDRESS:-0.0.0.0:16686}
    grpc:
      endpoint: ${env:QUERY_GRPC_ADDRESS:-127.0.0.1:16685}

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:JAEGER_ADDRESS:-0.0.0.0:4317}
        max_recv_msg_size_mib: 32

exporters:
  jaeger_storage_exporter:
    trace_storage: traces

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
