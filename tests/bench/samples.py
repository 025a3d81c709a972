"""Text that looks like what tools return."""

import argparse
import json
import random
from pathlib import Path


def results(size):
    """Each kind as a tool's JSON result of about `size` bytes."""
    chance = random.Random(1)
    words = (
        "the",
        "order",
        "was",
        "shipped",
        "on",
        "time",
        "and",
        "nobody",
        "complained",
        "about",
        "its",
        "price",
    )
    rows = [{"id": n, "name": f"item {n}", "price": n * 1.5, "tags": ["a", "b"]} for n in range(size // 70)]
    link = '<li class="row"><a href="https://example.test/item?id={0}&amp;ref=list">Item {0}</a></li>\n'
    texts = {
        "prose": " ".join(chance.choices(words, k=size // 4)),
        "source code": Path(argparse.__file__).read_text(),
        "HTML": "".join(link.format(n) for n in range(size // 60)),
        "hex": chance.randbytes(size // 2).hex(),
    }
    return {kind: json.dumps({"content": text[:size]}) for kind, text in texts.items()} | {
        "JSON": json.dumps({"rows": rows})
    }


def source_chunks(folder, size, without=()):
    """Every Python file under a folder, in pieces of `size` characters."""
    for path in sorted(Path(folder).rglob("*.py")):
        if set(without).isdisjoint(path.relative_to(folder).parts):
            text = path.read_text(encoding="utf-8", errors="replace")
            yield from (text[start : start + size] for start in range(0, len(text), size))
