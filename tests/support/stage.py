"""Real Hermes in the test's own process."""

import copy
import json
import pickle

from otel_hermes.otel import flushing
from support.homes import PRELUDE, read_lines
from support.servers import DONE


class Stage:
    def __init__(self, home, model, collector, log):
        self.home, self.model, self.collector, self.log = home, model, collector, log

    def agent(self, **options):
        scope = {}
        exec(PRELUDE, scope)
        return scope["new_agent"](**options)

    def run(self, *replies, agent=None, history=None, **options):
        """Plays the replies and then "done", and checks that dict, log and trace agree."""
        agent = agent or self.agent(**options)
        result = agent.run_conversation(self.model.script(*replies, DONE), conversation_history=history)
        self.check(result)
        return result

    def lines(self, kind):
        return read_lines(self.log, kind)

    def requests(self, kind="model"):
        return [line for line in self.lines("runs") if line["type"] == kind]

    def spans(self, result):
        assert flushing.flush([sender for sender in flushing._senders if not sender.failing], patience_s=10)
        return self.collector.trace(result["metadata"]["trace_id"])

    def check(self, result):
        ours = {key: result[key] for key in ("tool_call_log", "metadata", "content_segments")}
        assert json.loads(json.dumps(ours)) == pickle.loads(pickle.dumps(ours)) == copy.deepcopy(ours)
        entries, run_id = result["tool_call_log"], result["metadata"]["run_id"]
        assert [entry.seq for entry in entries] == list(range(len(entries)))
        own = [
            line
            for line in self.lines("tools")
            if line["meta"]["run_id"] == run_id and line["meta"]["parent_seq"] is None
        ]
        logged = sorted(
            (line["meta"]["seq"], line["outcome"], line["duration_ms"], bool(line["error"])) for line in own
        )
        assert logged == [
            (entry.seq, entry.outcome, entry.duration_ms, entry.outcome != "success") for entry in entries
        ]
        spans = {span.span_id: span for span in self.spans(result)}
        for entry in entries:
            span = spans[entry.span_id]
            assert spans[span.parent_id].attributes["hermes.run.id"] == run_id
            assert span.attributes["hermes.tool.outcome"] == entry.outcome
            assert span.attributes.get("hermes.tool.duration_ms") == entry.duration_ms
            assert abs(span.ms - (entry.duration_ms or 0)) < 1e-3
            assert (
                (span.failure is not None) == ("error.type" in span.attributes) == (entry.outcome == "error")
            )
            assert (entry.started_at is None) == (entry.completed_at is None) == (entry.duration_ms is None)


def verdicts(result):
    return [(entry.outcome, entry.error_type) for entry in result["tool_call_log"]]
