"""Conversations logged through the layers below `hermes/`, with a copy of each request."""

import copy
from time import perf_counter_ns as now

from otel_hermes.content import wire
from otel_hermes.log.context_writing import NO_HISTORY
from otel_hermes.log.source import Source
from otel_hermes.model.calls import LoggedCall
from otel_hermes.model.context import SentContext
from otel_hermes.model.usage import Usage
from otel_hermes.query import runs
from otel_hermes.query.context import Contexts
from otel_hermes.recording.calls import Verdict

SYSTEM = "".join(f"Rule {number}: {'be careful ' * 100}\n\n" for number in range(4))
TOOLS = [{"type": "function", "function": {"name": name, "description": f"does {name}"}} for name in "ab"]


class Conversation:
    def __init__(self, recorder, session, system=SYSTEM):
        self.recorder, self.session, self.system, self.tools = recorder, session, system, copy.deepcopy(TOOLS)
        self.model, self.usage = "a-model", {}
        self.messages, self.history, self.run = [], NO_HISTORY, None
        #: Each run's requests, by its id.
        self.sent = {}

    def ask(self, prompt, *results):
        """One run, with a call for each result. Returns its id."""
        self.begin(prompt)
        for result in results:
            self.call(result)
        return self.finish()

    def begin(self, prompt):
        self.run = self.recorder.start(self.session, history_length=len(self.messages))
        self.messages.append({"role": "user", "content": prompt})
        self.request()

    def call(self, result, seen=None, **arguments):
        """And the request that follows it."""
        call_id = f"{self.session}-{len(self.messages)}"
        self.run.ask(LoggedCall(name="a", args=arguments, call_id=call_id)).settle(Verdict("success"), result)
        asked = {"id": call_id, "function": {"name": "a", "arguments": "{}"}}
        self.messages.append({"role": "assistant", "content": "", "tool_calls": [asked]})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": seen or result})
        self.request()

    def finish(self):
        self.messages.append({"role": "assistant", "content": "Done."})
        self.run.finish(True)
        return self.run.run_id

    def request(self):
        run, sent = self.run, wire.Input(self.system, self.tools, self.messages)
        attempt = run.begin_request(self.model, now())
        run.turns += 1
        attempt.record.turn, attempt.record.usage = run.turns, Usage(**self.usage)
        line = SentContext(
            run_id=run.run_id, session_id=self.session, turn=run.turns, started_at=attempt.record.started_at
        )
        self.history = run.log.write_context(line, sent, self.history, run.scope.environment)
        self.sent.setdefault(run.run_id, []).append(copy.deepcopy(tuple(sent)))
        run.end_request(attempt, now())

    def read_back(self, run_id, log=None):
        source = Source(log or self.recorder.log)
        return Contexts(source).of(runs.load(source, run_id))

    def is_whole(self, *run_ids, log=None):
        for run_id in run_ids or self.sent:
            found = self.read_back(run_id, log)
            assert [(each.system, each.tools, each.messages) for each in found] == self.sent[run_id]
            assert not any(each.missing for each in found)
        return True
