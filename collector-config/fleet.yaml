# The Collector for many agents. It keeps every trace with an error and a share of the rest, and
# queues on disk while Jaeger is away. All spans of one trace must reach the same Collector.

extensions:
  file_storage:
    directory: ${env:QUEUE_DIRECTORY:-/var/lib/otelcol/queue}
    create_directory: true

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
    limit_percentage: 80
    spike_limit_percentage: 20
  # Spans arrive as they end, so a run's own span comes last, perhaps hours after its first. A
  # decision is final, so a trace is dropped only when no error can come any more.
  tail_sampling:
    decision_wait: ${env:DECISION_WAIT:-15m}
    decision_wait_after_root_received: ${env:DECISION_WAIT_AFTER_RUN:-30s}
    num_traces: 100000
    decision_cache:
      sampled_cache_size: 1000000
    policies:
      - name: has-an-error
        type: status_code
        status_code:
          status_codes: [ERROR]
      - name: is-still-running
        type: not
        not:
          not_sub_policy:
            name: has-ended
            type: string_attribute
            string_attribute:
              key: gen_ai.operation.name
              values: [invoke_agent]
      - name: has-a-subagent # which can outlive the run
        type: string_attribute
        string_attribute:
          key: gen_ai.tool.name
          values: [delegate_task]
      - name: a-share-of-the-rest
        type: probabilistic
        probabilistic:
          sampling_percentage: ${env:SAMPLED_PERCENT:-10}
  batch:
    timeout: 1s
    send_batch_size: 256
    send_batch_max_size: 256 # spans can be 50 KB each, and Jaeger takes 32 MB at once

exporters:
  otlp_grpc:
    endpoint: ${env:JAEGER_ADDRESS:-jaeger:4317}
    tls:
      insecure: true
    sending_queue:
      storage: file_storage
      queue_size: 100000
    retry_on_failure:
      max_elapsed_time: 0 # never give up
  prometheus:
    endpoint: ${env:PROMETHEUS_ADDRESS:-0.0.0.0:8889}

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, tail_sampling, batch]
      exporters: [otlp_grpc]
    metrics: # not sampled, so they count every call
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [prometheus]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:OWN_METRICS_HOST:-0.0.0.0}
                port: ${env:OWN_METRICS_PORT:-8888}
