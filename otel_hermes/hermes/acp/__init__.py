"""Tool timing on ACP frames, live and when a session is replayed."""
