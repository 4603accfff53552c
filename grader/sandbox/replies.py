"""Unpack a reply from a submission's process.

Runs in the grader and trusts no byte it reads. Accepts size-limited JSON and raw array bytes; the tree
then goes to `runtime.rpc.codec.Decoder`. Nothing is unpickled, imported or called.
"""

import itertools
from typing import Annotated, Any

import msgspec

from grader.sandbox.inside.wire import REPLY_HEADER

MAX_TREE_BYTES = 8 << 20
MAX_ARRAY_BYTES = 256 << 20

# Not MessagePack, whose maps may have tuples as keys: a few megabytes of keys with one hash take minutes to read.
_DECODER = msgspec.json.Decoder(tuple[Any, list[Annotated[int, msgspec.Meta(ge=0)]]])


def reply_size(received: bytes | bytearray) -> int | None:
    """The whole reply's length, once its header has come. Raises ValueError past the limits."""
    if len(received) < REPLY_HEADER.size:
        return None
    tree, arrays = REPLY_HEADER.unpack_from(received)
    if tree > MAX_TREE_BYTES or arrays > MAX_ARRAY_BYTES:
        raise ValueError("the reply is too large")
    return int(REPLY_HEADER.size + tree + arrays)


def unpack(reply: bytes | bytearray) -> tuple[Any, list[memoryview]]:
    """Raises ValueError, and nothing else, for bytes that are no reply."""
    if reply_size(reply) != len(reply):
        raise ValueError("the reply has the wrong length")
    view = memoryview(reply)
    arrays_start = REPLY_HEADER.size + REPLY_HEADER.unpack_from(reply)[0]
    try:
        value, sizes = _DECODER.decode(view[REPLY_HEADER.size : arrays_start])
    except (msgspec.DecodeError, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None
    bounds = list(itertools.accumulate(sizes, initial=arrays_start))
    if bounds[-1] != len(reply):
        raise ValueError("the arrays have the wrong length")
    return value, [view[start:end] for start, end in itertools.pairwise(bounds)]
