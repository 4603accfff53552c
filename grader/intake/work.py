"""Reduce one student's files to the work to grade: one module or notebook, and the small files beside it."""

import codecs
import io
from contextlib import suppress

import msgspec

from grader.errors import listing
from grader.intake.entry import Candidate, Wanted, choose_entry, code_stem, code_suffix, refuse_misplaced
from grader.intake.files import MAX_FILES, MB, Node, Refusal, folder, in_memory, is_zip, open_zip, walk
from grader.intake.submission import Work

MAX_FILE_BYTES = 5 * MB
MAX_NOTEBOOK_BYTES = 100 * MB
MAX_WORK_BYTES = 20 * MB
MAX_READ_BYTES = 250 * MB
MAX_UNPACKED_BYTES = 1_000 * MB
MAX_ZIP_DEPTH = 3
MAX_ZIPS = 20
MAX_ZIP_ENTRIES = 100_000
MAX_CANDIDATES = 200
_SMALL_NOTEBOOK_BYTES = 100_000
_MAX_CELLS = 50_000


def read_upload(name: str, content: bytes, wanted: Wanted) -> Work:
    """One uploaded module, notebook or zip. Whatever is wrong with it is told in `Work.problem`."""
    name = name.replace("\\", "/").rpartition("/")[2].replace("\0", "").encode("utf-8", "replace").decode()
    return read_work(folder([in_memory(name.lstrip(".") or "upload", content)]), wanted)


def read_work(source: Node, wanted: Wanted) -> Work:
    """The work in one student's folder or file. Whatever is wrong with it is told in `Work.problem`."""
    try:
        return find_work(source, wanted)
    except Refusal as refusal:
        return Work(problem=str(refusal))


def find_work(source: Node, wanted: Wanted) -> Work:
    """As `read_work`, but a problem is raised as a `Refusal`."""
    return _Search(wanted).run(source)


def defines_subjects(source: Node, wanted: Wanted) -> bool:
    """Whether a folder or file looks like somebody's work on this assignment."""
    work = read_work(source, wanted)
    return bool(work.entry and Candidate.of(work.entry, work.files[work.entry], wanted).definitions)


class _Search:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.bytes_read = 0
        self.zips_opened = 0
        self.sources: dict[str, bytes] = {}

    def run(self, source: Node) -> Work:
        files = fresh = walk(source.inside())
        rivals = [file for file in files if self.wanted.could_be(file.name) or is_zip(file)]
        if len(rivals) == 1 and not is_zip(rivals[0]):
            refuse_misplaced({rivals[0].name: self._source(rivals[0])}, self.wanted)
            return self._gather(rivals[0].name, files)
        candidates: list[Candidate] = []
        for depth in range(MAX_ZIP_DEPTH + 1):
            code = [file for file in fresh if self.wanted.could_be(file.name)]
            if len(candidates) + len(code) > MAX_CANDIDATES:
                raise Refusal(f"There are over {MAX_CANDIDATES} modules and notebooks. Hand in your own code alone.")
            candidates += [Candidate.of(file.name, self._source(file), self.wanted) for file in code]
            archives = [file for file in fresh if is_zip(file)]
            # A zip beside real work is not opened, since it is data, a backup or the release.
            if not archives or any(candidate.attempted for candidate in candidates):
                break
            if depth == MAX_ZIP_DEPTH:
                raise Refusal(f"Zips are nested over {MAX_ZIP_DEPTH} deep. Hand in {self.wanted.module_file} itself.")
            fresh = [file for archive in archives for file in self._unpack(archive)]
            files = [file for file in files if not is_zip(file)] + fresh
            if len(files) > MAX_FILES:
                raise Refusal(f"There are over {MAX_FILES:,} files. Hand in your own code alone.")
        if not candidates:
            found = f"only {listing([file.name for file in files])}" if files else "no files"
            raise Refusal(f"No module or notebook was handed in: found {found}. Hand in {self.wanted.module_file}.")
        refuse_misplaced(self.sources, self.wanted)
        return self._gather(choose_entry(candidates, self.wanted), files)

    def _read(self, file: Node, limit: int) -> bytes:
        self.bytes_read += file.size
        if file.size <= limit and self.bytes_read > MAX_READ_BYTES:
            raise Refusal(f"The files are over the limit of {MAX_READ_BYTES // MB} MB. Hand in your own code alone.")
        return file.content(limit)

    def _unpack(self, archive: Node) -> list[Node]:
        self.zips_opened += 1
        if self.zips_opened > MAX_ZIPS:
            raise Refusal(f"There are over {MAX_ZIPS} zips. Hand in {self.wanted.module_file} itself.")
        content = self._read(archive, MAX_READ_BYTES)
        # Entries are counted by their signature, because listing millions would itself take seconds and gigabytes.
        if content.count(b"PK\x01\x02") > MAX_ZIP_ENTRIES:
            raise Refusal(f"{archive.name} has over {MAX_ZIP_ENTRIES:,} entries. Hand in your own code alone.")
        unzipped = open_zip(archive.name, io.BytesIO(content), from_student=True)
        files = walk(unzipped.inside(), f"{archive.name}/")
        if sum(file.size for file in files) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES // MB:,} MB"
            raise Refusal(f"{archive.name} unpacks to over the limit of {limit}. Hand in your own code alone.")
        return files

    def _source(self, file: Node) -> bytes:
        if file.name in self.sources:
            raise Refusal(f"Two files are named {file.name}. Hand in only one.")
        if code_suffix(file.name) == ".ipynb":
            content = without_outputs(self._read(file, MAX_NOTEBOOK_BYTES))
            if len(content) > MAX_FILE_BYTES:
                limit = f"{MAX_FILE_BYTES // MB} MB"
                raise Refusal(f"{file.name} is damaged, or its cells are over {limit}. Clear its outputs and save it.")
        else:
            content = self._read(file, MAX_FILE_BYTES)
        self.sources[file.name] = content
        if sum(map(len, self.sources.values())) > MAX_WORK_BYTES:
            raise Refusal(f"The code is over the limit of {MAX_WORK_BYTES // MB} MB. Hand in your own code alone.")
        return content

    def _gather(self, path: str, files: list[Node]) -> Work:
        home = path[: path.rfind("/") + 1]
        beside = {file.name.removeprefix(home): file for file in files if file.name.startswith(home)}
        del beside[path.removeprefix(home)]
        entry = code_stem(path) + code_suffix(path)
        kept = {entry: self.sources[path]}
        room = MAX_WORK_BYTES - len(kept[entry])
        # An archive can hold both a file `a` and a file `a/b`; a disk cannot.
        folders = {name[:end] for name in beside for end, letter in enumerate(name) if letter == "/"}
        for name, file in sorted(beside.items(), key=lambda item: (not item[0].endswith(".py"), item[1].size)):
            clashes = name in folders or name.partition("/")[0] == entry
            if not clashes and code_suffix(name) != ".ipynb" and file.size <= min(room, MAX_FILE_BYTES):
                kept[name] = file.content(MAX_FILE_BYTES)
                room -= file.size
        return Work(files=kept, entry=entry)


class _Cell(msgspec.Struct, gc=False):
    cell_type: str
    source: msgspec.Raw = msgspec.Raw(b'""')


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def without_outputs(content: bytes) -> bytes:
    """A large notebook with only its cells' text. Anything else is returned unchanged."""
    # Each cell opens a brace, so counting them bounds the memory that decoding takes.
    if len(content) > _SMALL_NOTEBOOK_BYTES and content.count(b"{") < 1_000_000:
        with suppress(ValueError, RecursionError, msgspec.MsgspecError):
            notebook = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=_Notebook)
            if len(notebook.cells) > _MAX_CELLS:
                return content
            emptied: dict[str, object] = {"outputs": [], "execution_count": None}
            cells = [
                {"cell_type": cell.cell_type, "source": cell.source, "metadata": {}}
                | (emptied if cell.cell_type == "code" else {})
                for cell in notebook.cells
            ]
            return msgspec.json.encode({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    return content
