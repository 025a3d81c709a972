"""Tool timing on ACP frames, live and when a session is replayed.

    the process that runs the agent              the process that talks to the editor
    timing.py ─► store.py, in state.db ────────► frames.py, at the ACP SDK's connection
                                                 ├─ following.py   which call a live frame is about
                                                 └─ matching.py    which call a replayed one is about

Up to 0.22 the two are one process, whose live frames have random ids and are timed from memory.
"""
