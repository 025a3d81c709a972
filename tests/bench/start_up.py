"""What the enabled plugin adds to a Hermes command that runs no agent."""

from support.homes import Home

from bench import judge

SCRIPT = """
    import time
    from hermes_cli.plugins import discover_plugins
    import hermes_cli.main, agent.tool_dispatch_helpers  # what is loaded with or without the plugin
    began = time.process_time()
    discover_plugins()
    print(time.process_time() - began)
"""


def main(scratch):
    homes = [Home(scratch / str(n), "http://127.0.0.1:9", ["otel-hermes"] * n) for n in (0, 1)]
    rounds = [[float(home.python(SCRIPT).stdout) for home in homes] for _ in range(15)]
    bare, ours = map(min, zip(*rounds, strict=True))
    judge("CPU added to plugin discovery", (ours - bare) * 1000, 30, " ms")
