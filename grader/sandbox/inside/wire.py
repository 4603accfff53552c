"""The framing of messages across the boundary. Both sides import this; it holds no logic to trust."""

import struct

import msgspec

# A request is its length, then a pickle: the untrusted side may trust the grader, never the reverse.
REQUEST_HEADER = struct.Struct("<Q")
# A reply is two lengths, then JSON of [value, buffer sizes], then the bytes of its arrays.
REPLY_HEADER = struct.Struct("<QQ")
MAX_CONTROL_BYTES = 65536
# A process opens with this once it is confined, before any student code has run, or else with the reason why not.
CONFINED = b"!"


class Setup(msgspec.Struct, frozen=True):
    """All that the fork server is ever told, apart from each `Start`."""

    base: str
    libraries: list[str]
    confine: bool


class Ready(msgspec.Struct, frozen=True):
    # "landlock", "chroot" or "none"; empty when `problem` says why the parent cannot serve.
    mode: str
    problem: str = ""


class Start(msgspec.Struct, frozen=True, tag=True):
    """Fork a process. Paths are relative to `Setup.base`; its socket travels with this message."""

    scratch: str
    data: str
    memory_mb: int
    file_mb: int


class Stop(msgspec.Struct, frozen=True, tag=True):
    pid: int
