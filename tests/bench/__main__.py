import importlib
import sys
import tempfile
from pathlib import Path

import bench

for name in sys.argv[1:] or (
    "overhead",
    "start_up",
    "collectors",
    "memory",
    "redaction",
    "reading",
    "context",
    "diffing",
    "acp_timing",
):
    print(f"\n== {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        importlib.import_module(f"bench.{name}").main(Path(scratch))
sys.exit(bool(bench.missed))
