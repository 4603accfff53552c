"""Fuzz the decoder of sandbox replies, from the root of the repository:

    uv run --with atheris python -m tests.fuzz.fuzz_replies [SECONDS]

An input that raises anything but ValueError, takes over 5 s or needs over 1 GB is saved in the temporary folder that
is named at the start. Give that file in place of SECONDS to run it again.
"""

import sys
import tempfile
from collections import namedtuple
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["grader.runtime.rpc.codec", "grader.sandbox.replies"]):
    from grader.sandbox.inside.wire import REPLY_HEADER
    from tests.sandbox.decoding import framed, gives_a_value_or_value_error, packed

SEEDS = [
    [None, True, -1, 0.5, float("nan"), "text", object(), namedtuple("Pair", "a b")(1, 2)],
    {(1, 2): {3}, frozenset("a"): np.eye(2), "empty": np.empty((3, 0))},
    (list(range(70)), np.array(["a", "b", "a"]), np.array([1, "a"], dtype=object), np.array(True)),
]
WORDS = ["array", "object", "record", "float", "bulk", "labels", "objects", "dict", "set", "frozenset", "tuple", "list"]
WORDS += ["<i8", "<f2", "|b1", "|O", "inf", "null", "1e308", "9223372036854775807", "[]", "{}"]


def one_input(data):
    """A header rarely survives mutation, so an input is also read as a tree, a zero byte and the arrays."""
    gives_a_value_or_value_error(data)
    tree, _, arrays = data.partition(b"\0")
    gives_a_value_or_value_error(framed(tree, arrays))


def main(length="60"):
    folder = Path(tempfile.mkdtemp(prefix="fuzz-replies-"))
    print(f"Findings go to {folder}", file=sys.stderr)
    (corpus := folder / "corpus").mkdir()
    for number, reply in enumerate(map(packed, [*SEEDS, *SEEDS[0], *SEEDS[2]])):
        end = REPLY_HEADER.size + REPLY_HEADER.unpack_from(reply)[0]
        (corpus / str(number)).write_bytes(reply[REPLY_HEADER.size : end] + b"\0" + reply[end:])
    (folder / "words").write_text("".join(f'"{word}"\n' for word in WORDS))
    options = ["-max_len=4096", "-timeout=5", "-rss_limit_mb=1024", f"-artifact_prefix={folder}/"]
    options += [f"-dict={folder}/words", f"-max_total_time={length}", str(corpus)] if length.isdigit() else [length]
    atheris.Setup([sys.argv[0], *options], one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
