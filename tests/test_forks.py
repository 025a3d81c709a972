"""A fork copies locks but not the threads that hold them, so none of ours may strand a child."""

import pytest
from support.servers import call, reply


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_export_threads_import_nothing(home, model, collector, protocol):
    script = """
        import threading
        def report(event, details):
            if event == "import" and threading.current_thread().name.startswith("otel-hermes"):
                os.write(1, f"{details[0]} ".encode())
        sys.addaudithook(report)
        new_agent().run_conversation(sys.argv[1])
    """
    done = home.python(
        script,
        model.script(reply(call("probe", say="token=abcdef123456 é " * 3000))),
        OTEL_HERMES_ENDPOINT=collector.serve_grpc() if protocol == "grpc" else collector.url,
        OTEL_EXPORTER_OTLP_PROTOCOL=protocol,
    )
    assert collector.spans and collector.metrics
    assert done.stdout == ""


def test_a_child_redacts_though_another_thread_was_redacting(home):
    script = """
        import random, signal, threading, time
        from otel_hermes import ToolCallLogger, load_tool_log
        chance = random.Random(1)
        words = ["token", "=", "sk-", "eyJ", "a", "B", '"', ":", "/", " ", "1", "pass", "word", "_", "ghp_"]
        for n in range(6):
            os.environ["SOME_TOKEN"] = f"planted-value-{n}"
            theirs, ours = ("".join(chance.choices(words, k=20_000)) for _ in range(2))
            log = ToolCallLogger(f"{n}.jsonl", redact=True)
            log.log("warm", {})
            other = threading.Thread(target=log.log, args=("parent", {}), kwargs={"result": theirs})
            other.start()
            time.sleep(n * 0.002)
            if not (child := os.fork()):
                signal.alarm(20)
                log.log("child", {}, result=f"planted-value-{n} {ours}")
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0, "the child hung"
            other.join()
            print(*(each.result.split()[0] for each in load_tool_log(f"{n}.jsonl") if each.name == "child"))
    """
    assert home.python(script).stdout.split() == ["[REDACTED]"] * 6


def test_a_child_reads_its_settings_though_another_thread_was_reading_some(home):
    script = """
        import pathlib, signal, threading
        from otel_hermes.config import environment
        reading, forked = threading.Event(), threading.Event()
        class Slow(str):
            def strip(self):
                reading.set()
                forked.wait()
                return ""
        slow = environment.Environment(pathlib.Path.cwd(), {"OTEL_HERMES_CAPTURE": Slow()})
        threading.Thread(target=lambda: slow.settings).start()
        reading.wait()
        if not (child := os.fork()):
            signal.alarm(20)
            print(environment.Environment(pathlib.Path.cwd(), {}).settings.capture, flush=True)
            os._exit(0)
        forked.set()
        os.waitpid(child, 0)
    """
    assert home.python(script).stdout == "arguments\n"
