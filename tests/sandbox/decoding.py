"""What must hold for any reply, shared by the property tests and the fuzzer."""

from contextlib import suppress

from msgspec.json import encode

from grader.runtime.rpc.codec import Decoder, Encoder
from grader.sandbox import replies
from grader.sandbox.inside.wire import REPLY_HEADER


def framed(tree_bytes, arrays=b""):
    return REPLY_HEADER.pack(len(tree_bytes), len(arrays)) + tree_bytes + arrays


def reply_of(tree, buffers=()):
    return framed(encode([tree, [len(buffer) for buffer in buffers]]), b"".join(buffers))


def packed(value):
    encoder = Encoder(lambda _: 0)
    return reply_of(encoder.encode(value), encoder.buffers)


def decoded(reply):
    tree, buffers = replies.unpack(reply)
    return Decoder(buffers, lambda _, type_name, plain: f"<{type_name}>" if plain is None else plain).decode(tree)


def gives_a_value_or_value_error(reply):
    with suppress(ValueError):
        decoded(reply)
