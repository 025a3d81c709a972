"""OTLP endpoints that answer as a script says, and a way to send them spans without Hermes."""

import gzip
import ssl
import subprocess
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import grpc
from opentelemetry.context import Context
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_service
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_service

from otel_hermes.config.environment import Environment
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.runs import FinishedRun, RunEnd, RunStart
from otel_hermes.otel import destinations
from otel_hermes.otel.finished_span import FinishedSpan

PROTOBUF = "application/x-protobuf"


def http(status=200, body=b"", kind=PROTOBUF, **headers):
    """A body that is no string of bytes is streamed. A header of None is left out."""
    headers = {"content_type": kind, **headers}
    return status, body, {name.replace("_", "-"): value for name, value in headers.items() if value}


def rpc(code="OK", body=b"", message="", trailers=()):
    return grpc.StatusCode[code], body, message, trailers


def partial(signal="traces", **fields):
    kind = trace_service.ExportTraceServiceResponse
    kind = kind if signal == "traces" else metrics_service.ExportMetricsServiceResponse
    return kind(partial_success=fields).SerializeToString()


class Endpoint:
    """Gives its answers in order, and then the last for good. An answer may be a function of the request."""

    def __init__(self, answers):
        self.answers, self.requests = list(answers), []

    def answer(self, path, headers, body):
        request = SimpleNamespace(path=path, headers=headers, body=body, at=time.monotonic())
        self.requests.append(request)
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        return answer(request) if callable(answer) else answer

    def resource_spans(self):
        parse = trace_service.ExportTraceServiceRequest.FromString
        return [group for each in self.requests for group in parse(each.body).resource_spans]

    def spans(self):
        return [
            span for group in self.resource_spans() for scope in group.scope_spans for span in scope.spans
        ]

    def metrics(self, request=-1):
        groups = metrics_service.ExportMetricsServiceRequest.FromString(self.requests[request].body)
        return {each.name: each for each in groups.resource_metrics[0].scope_metrics[0].metrics}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        unpack = {"gzip": gzip.decompress, "deflate": zlib.decompress}.get(self.headers["Content-Encoding"])
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not (answer := self.server.endpoint.answer(self.path, headers, unpack(body) if unpack else body)):
            return  # hangs up
        status, body, headers = answer
        self.send_response_only(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.writelines([body] if isinstance(body, bytes) else body)

    do_GET = do_CONNECT = do_POST


class HttpEndpoint(Endpoint):
    """It also serves as a proxy that answers by itself."""

    protocol = "http/protobuf"

    def __init__(self, *answers, tls=None):
        super().__init__(answers or [http()])
        self._server = server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        server.endpoint, server.handle_error = self, lambda *_: None  # clients hang up on purpose
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls.certificate)
            context.load_cert_chain(tls.certificate, tls.key)
            context.verify_mode = ssl.CERT_REQUIRED

            def accept():  # from 0.22 Hermes puts truststore into `ssl`, which cannot wrap a listening socket
                connection, address = server.socket.accept()
                return context.wrap_socket(connection, server_side=True), address

            server.get_request = accept
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class GrpcEndpoint(Endpoint, grpc.GenericRpcHandler):
    protocol = "grpc"

    def __init__(self, *answers, tls=None, port=0):
        super().__init__(answers or [rpc()])
        self._server, address = grpc.server(ThreadPoolExecutor(2), [self]), f"127.0.0.1:{port}"
        if tls:
            key, certificate = tls.key.read_bytes(), tls.certificate.read_bytes()
            credentials = grpc.ssl_server_credentials([(key, certificate)], certificate, True)
            self.url = f"https://127.0.0.1:{self._server.add_secure_port(address, credentials)}"
        else:
            self.url = f"http://127.0.0.1:{self._server.add_insecure_port(address)}"
        self._server.start()

    def service(self, details):
        def handle(request, context):
            code, body, message, trailers = self.answer(
                details.method, dict(details.invocation_metadata), request
            )
            context.set_trailing_metadata(trailers)
            return body if code is grpc.StatusCode.OK else context.abort(code, message)

        return grpc.unary_unary_rpc_method_handler(handle)

    def close(self):
        self._server.stop(0).wait()


def self_signed(folder):
    """For 127.0.0.1. An endpoint shows it, and demands it of its clients."""
    made = SimpleNamespace(certificate=folder / "certificate.pem", key=folder / "key.pem")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    more = "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", made.key, "-out", made.certificate
    subprocess.run([*command.split(), *more], check=True, capture_output=True)
    return made


def variables_for(endpoint, signal="traces", **more):
    """That signal alone goes there."""
    other = "METRICS" if signal == "traces" else "TRACES"
    return {
        "OTEL_HERMES_ENDPOINT": endpoint.url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": endpoint.protocol,
        f"OTEL_{other}_EXPORTER": "none",
        **{name: str(value) for name, value in more.items()},
    }


class Profile:
    """Hands spans to the destination that a run with these variables of its own would choose."""

    def __init__(self, variables):
        self.environment = Environment(Path("/"), variables)
        self.destination = destinations.choose(self.environment, destinations.Providers())
        self.sender = self.destination.own_sender

    def span(self, record):
        opened = self.destination.opener.open_root(record.span_type, "", 1.0, Context())
        return FinishedSpan(opened, record, self.environment)

    def end(self, span):
        for _, processor in self.destination.processors:
            processor.on_end(span)

    def call(self, args=None, result=None):
        self.end(self.span(tool_call(args, result)))

    def run(self, calls=2):
        for _ in range(calls):
            self.call()
        self.end(
            self.span(FinishedRun(RunStart(run_id="r", started_at=1.0), RunEnd(run_id="r", ended_at=2.0)))
        )


def tool_call(args=None, result=None):
    return LoggedCall(name="probe", args=args or {}, result=result, started_at=1.0, outcome="success")
