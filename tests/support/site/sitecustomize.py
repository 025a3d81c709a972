import atexit
import gc
import os

import loopback_only  # noqa: F401

if "COLLECT_RARELY" in os.environ:  # importing Hermes makes a million objects, and little garbage
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
