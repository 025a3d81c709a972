"""ACP timing in sessions of 1,000 and 10,000 calls, in Hermes' real database and through its real replay."""

import json

from support.homes import Home

from bench import judge

SCRIPT = """
    import asyncio, socket, time, types
    import acp
    from acp_adapter.server import HermesACPAgent
    from otel_hermes import HermesInstrumentor
    from otel_hermes.hermes.acp import matching
    from otel_hermes.hermes.acp import store
    new_agent()
    server = HermesACPAgent()
    database = server.session_manager._get_db()
    timings = store.store_in(database.db_path.parent)

    def measure(size):
        session, history, writes, timed = f"s{size}", [], [], []
        database.create_session(session, "acp")
        for n in range(size):
            function = {"name": "probe", "arguments": json.dumps({"n": n % 7})}
            history += [{"role": "user", "content": "again"}] * (n % 10 == 0)
            history.append({"role": "assistant", "tool_calls": [{"id": "call_0", "function": function}]})
            history.append({"role": "tool", "tool_call_id": "call_0", "content": "same"})
        for n, call in enumerate(matching.read_history(history)[0]):
            call.keys.started_at, call.keys.completed_at, call.keys.duration_ms = "x", "y", n + 1
            began = time.perf_counter()
            key = store.CallKey(session, str(n // 10), n % 10)
            timings.put_announced(key, "call_0", store.Announcement(n + 1, n + 1, call.keys))
            writes.append(time.perf_counter() - began)

        async def replay():
            near, far = socket.socketpair()
            reader, writer = await asyncio.open_connection(sock=near)
            wire, _far_writer = await asyncio.open_connection(sock=far)
            server._conn = acp.AgentSideConnection(lambda _: object(), writer, reader)
            state = types.SimpleNamespace(session_id=session, history=history)
            replaying = asyncio.ensure_future(server._replay_session_history(state))
            for _ in history:
                update = json.loads(await wire.readline())["params"]["update"]
                timed.append(update.get("_meta", {}).get("hermes", {}).get("durationMs"))
            await replaying

        def cpu_of_replay():
            began = time.process_time()
            asyncio.run(replay())
            return time.process_time() - began

        HermesInstrumentor().uninstrument()
        bare = cpu_of_replay()
        HermesInstrumentor().instrument()
        took = cpu_of_replay()
        assert list(filter(None, timed)) == list(range(1, size + 1))
        return took, sorted(writes[-200:])[100], bare

    measure(200)
    print(json.dumps([measure(1000), measure(10_000)]))
"""


def main(scratch):
    home = Home(scratch, "http://127.0.0.1:9")
    (short, early, _), (long, late, bare) = json.loads(home.python(SCRIPT).stdout)
    judge(
        f"replay of 10,000 calls ({long:.2f} s; {bare:.2f} s bare) over 1,000 ({short:.2f} s)",
        long / short,
        15,
    )
    judge(
        f"storing call 10,000 ({late * 1000:.2f} ms) over call 1,000 ({early * 1000:.2f} ms)",
        late / early,
        1.5,
    )
