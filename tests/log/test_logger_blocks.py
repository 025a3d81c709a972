"""The ways to use `ToolCallLogger.record`."""

import asyncio

import pytest

from otel_hermes import ToolCallLogger, load_tool_log


def test_async_with_logs_results_errors_and_cancellation(tmp_path):
    log = ToolCallLogger(path := tmp_path / "tools.jsonl")

    async def step(name, seconds):
        async with log.record(name, {"seconds": seconds}) as call:
            call.result = await asyncio.sleep(seconds, "rows")
            if name == "raises":
                raise KeyError("lamp")

    async def steps():
        await step("works", 0.02)
        with pytest.raises(KeyError):
            await step("raises", 0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(step("hangs", 60), 0.05)

    asyncio.run(steps())
    works, raises, hangs = load_tool_log(path)
    assert (works.ok, works.args, works.result) == (True, {"seconds": 0.02}, "rows")
    assert works.duration_ms > 15
    assert "KeyError" in raises.error and "CancelledError" in hangs.error


def test_a_decorator_logs_each_call(tmp_path):
    double = ToolCallLogger(path := tmp_path / "tools.jsonl").record("double")(lambda number: number * 2)
    assert [double(1), double(2)] == [2, 4]
    assert [each.name for each in load_tool_log(path)] == ["double"] * 2
