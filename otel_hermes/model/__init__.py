"""One typed record for each kind of thing that happens, used both to write and to read.

A field says once how its text may leave the process and which span attribute it becomes (`fields.py`).
A line's keys are written in the order of the fields. On reading, unknown keys are ignored, and a
known key of the wrong type is damage.
"""
