# An OpenTelemetry Collector in front of Jaeger, reachable from this machine only. See docs/jaeger.md.
name: otel-hermes

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: ["--config=/etc/otel-hermes/local.yaml"]
    volumes:
      - ./collector-config/local.yaml:/etc/otel-hermes/local.yaml:ro
    ports:
      - "127.0.0.1:4317:4317" # OTLP over gRPC
      - "127.0.0.1:4318:4318" # OTLP over HTTP
      - "127.0.0.1:8889:8889" # metrics, for Prometheus
    depends_on: [jaeger]
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    command: ["--config=/etc/otel-hermes/jaeger.yaml"]
    volumes:
      - ./collector-config/jaeger.yaml:/etc/otel-hermes/jaeger.yaml:ro
      - traces:/badger
    ports:
      - "127.0.0.1:16686:16686" # the UI and the query API
    depends_on:
      volume-owner:
        condition: service_completed_successfully
    restart: unless-stopped

  # A new volume belongs to root, and Jaeger runs as user 10001.
  volume-owner:
    image: busybox:1.37.0
    command: ["chown", "-R", "10001", "/badger"]
    volumes:
      - traces:/badger
    network_mode: none

volumes:
  traces:
