"""Write each set of data files once, where a process can be allowed to read it and no other."""

import hashlib
import secrets
import weakref
from pathlib import Path

from grader.runtime.notebook.tables import Tables
from grader.sandbox.fork_client import ForkClient
from grader.sandbox.inside.scratch import remove_tree


class DataFiles:
    """`swapped` has the form of the released tables, and other contents."""

    def __init__(self, parent: ForkClient, released: Tables, swapped: Tables) -> None:
        self.released, self.swapped, self._parent = released, swapped, parent
        self._folders: dict[Tables, Path] = {}
        folder = self.folder(released)
        self._by_digest = {_digest(Path(folder, Path(name).name).read_bytes()): name for name in released.frames}

    def folder(self, tables: Tables) -> Path:
        """It holds each file under the last part of its path."""
        if tables not in self._folders:
            # In a chroot, a process could open another set if it could work out its name.
            (folder := self._parent.base / "data" / secrets.token_hex(16)).mkdir()
            weakref.finalize(self, remove_tree, folder)
            folder.chmod(0o711)
            for name, content in tables.files().items():
                (path := folder / Path(name).name).write_bytes(content)
                path.chmod(0o644)
            self._folders[tables] = folder
        return self._folders[tables]

    def copies(self, files: dict[str, bytes]) -> dict[str, str]:
        """Which released file each copy of one is. Other data would show nothing if the work could read its own."""
        digests = {name: _digest(content) for name, content in files.items() if name.endswith(".csv")}
        return {name: self._by_digest[digest] for name, digest in digests.items() if digest in self._by_digest}


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
