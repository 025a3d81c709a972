"""Turns users' values into what may leave the process: redacted, bounded, strict JSON."""
