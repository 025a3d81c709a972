import pytest

from otel_hermes.otel import destinations, flushing, outbox


@pytest.fixture
def serve(monkeypatch):
    """Keeps an endpoint for one test, in which pauses are short. Its senders end with it, unflushed."""
    started = []
    monkeypatch.setattr(outbox, "_FIRST_PAUSE_S", 0.01)
    destinations.close()
    yield lambda endpoint: started.append(endpoint) or endpoint
    for sender in flushing._senders:
        sender.given_up = True
    destinations.close()
    for each in started:
        each.close()


@pytest.fixture
def warned(caplog):
    return lambda: [each for each in caplog.messages if each.startswith("otel-hermes")]
