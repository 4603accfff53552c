"""A file that was handed in, which the table readers take in place of a path."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class InMemory:
    name: str
    content: bytes
    # How large it may become if it is a workbook, in bytes when unpacked and in cells.
    max_size: int

    def __str__(self) -> str:
        return self.name

    def is_file(self) -> bool:
        return True

    def open(self, mode: Literal["rb"]) -> io.BytesIO:
        return io.BytesIO(self.content)

    def read_bytes(self) -> bytes:
        return self.content


File: TypeAlias = Path | InMemory
