"""`demo`."""


def test_demo(home, collector):
    printed = home.run("otel-hermes", "demo", OTEL_HERMES_ENDPOINT=collector.url).stdout
    assert all(
        word in printed
        for word in ("scripted", "success", "error", "blocked", "timeline", collector.spans[0].trace_id)
    )
    assert len(collector.spans) == 10 and not home.log.exists()
