"""Reduce one student's files to the work to grade: one module or notebook with the small files beside it, and any
files of predictions."""

import codecs
import hashlib
import io
import sys
from contextlib import suppress
from dataclasses import replace

from grader.errors import listing
from grader.intake.code_file import read_code
from grader.intake.entry import (
    Candidate,
    Wanted,
    bare_code,
    choose_entry,
    code_stem,
    code_suffix,
    imported_names,
    refuse_misplaced,
)
from grader.intake.files import (
    MAX_ARCHIVE_ENTRIES,
    MAX_FILES,
    MB,
    FaultyPredictions,
    NoCode,
    Node,
    Refusal,
    archive_suffix,
    folder,
    in_memory,
    is_archive,
    open_tar,
    open_zip,
    walk,
)
from grader.intake.prediction_choice import Reading, choose_predictions
from grader.intake.submission import Originals, Work

MAX_FILE_BYTES = 5 * MB
MAX_NOTEBOOK_BYTES = 100 * MB
MAX_WORK_BYTES = 20 * MB
MAX_READ_BYTES = 250 * MB
MAX_UNPACKED_BYTES = 1_000 * MB
MAX_ZIP_DEPTH = 3
MAX_ZIPS = 20
MAX_CANDIDATES = 200
_RELEASED = ("handout.md", "SEALED.md", "test_predictions.py")
# A student's file never takes the place of one of these.
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "pandas", "sklearn"}


def uploaded(name: str, content: bytes) -> Node:
    """One uploaded module, notebook or archive."""
    name = name.replace("\\", "/").rpartition("/")[2].replace("\0", "").encode("utf-8", "replace").decode()
    return folder([in_memory(name.lstrip(".") or "upload", content)])


def read_work(source: Node, wanted: Wanted) -> Work:
    """The work in one student's folder or file. Whatever is wrong with it is told in `Work.problem`."""
    try:
        return find_work(source, wanted)
    except Refusal as refusal:
        return Work(problem=str(refusal))


def find_work(source: Node, wanted: Wanted) -> Work:
    """As `read_work`, but a problem is raised as a `Refusal`."""
    return _Search(wanted).run(source)


def read_submission(source: Node, wanted: Wanted) -> tuple[Work, Originals]:
    """As `read_work`, and also the files as they were handed in, whether or not they can be graded."""
    files, not_kept, room = {}, [], MAX_READ_BYTES
    with suppress(Refusal):
        for file in sorted(walk(source.inside(), strict=False), key=lambda file: file.size):
            try:
                files[file.name] = file.content(room)
                room -= file.size
            except Refusal:
                not_kept.append(f"{file.name} (not kept: unreadable, or beyond {MAX_READ_BYTES // MB} MB in all)")
    search = _Search(wanted)
    try:
        work = search.run(source)
        digests, left_out = search.digests, search.left_out
    except Refusal as refusal:
        work, left_out = Work(problem=str(refusal)), []
        digests = {"": work.problem} | {name: _digest(content) for name, content in files.items()}
    contents = _digest(ascii(sorted(digests.items())).encode())
    return work, Originals(files=files, contents=contents, left_out=[*left_out, *not_kept])


def unpacked(files: dict[str, bytes], work_file: str) -> list[Node]:
    """Files as they were handed in, with each archive that can be read replaced by its members."""
    search, nodes = _Search(Wanted(work_file, (), str)), [in_memory(*file) for file in sorted(files.items())]
    for _ in range(MAX_ZIP_DEPTH):
        for archive in list(filter(is_archive, nodes)):
            with suppress(Refusal):
                nodes += search.unpack(archive)
                nodes.remove(archive)
    return nodes[:MAX_FILES]


def _digest(content: bytes) -> str:
    """Mail, git and editors change a text's line endings on the way, and it is still the same work."""
    return hashlib.sha256(content if b"\0" in content else content.replace(b"\r\n", b"\n")).hexdigest()


def _with_table_ending(members: list[Node]) -> list[Node]:
    """For `to_csv("predictions.zip")`, pandas writes one member whose name has no ending."""
    is_bare = len(members) == 1 and "." not in members[0].name.rpartition("/")[2]
    return [members[0].named(f"{members[0].name}.csv")] if is_bare else members


def _is_hidden_code(node: Node) -> bool:
    return node.name.startswith(".") and not node.name.startswith("._") and bool(code_suffix(node.name))


def defines_subjects(source: Node, wanted: Wanted) -> bool:
    """Whether a folder or file looks like somebody's work on this assignment."""
    try:
        work = find_work(source, wanted)
    except Refusal as refusal:
        return isinstance(refusal, FaultyPredictions)
    return not code_suffix(work.entry) or bool(Candidate.of(work.entry, work.files[work.entry], wanted).definitions)


class _Search:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.bytes_read = 0
        self.archives_opened = 0
        # By path as handed in, for each module and notebook: its path with the right suffix, and its code.
        self.sources: dict[str, tuple[str, bytes]] = {}
        self.unreadable: dict[str, Refusal] = {}
        self.source_digests: dict[str, str] = {}
        # Once the work is found: a digest of every file, with "" for the name of the one to grade.
        self.digests: dict[str, str] = {}
        self.left_out: list[str] = []
        # By expected name: the files of predictions that were found.
        self.predictions: dict[str, Reading] = {}

    def run(self, source: Node) -> Work:
        wanted = self.wanted
        if not wanted.prediction_files:
            return self._code(source)
        files = self._find_predictions(walk(source.inside()))
        tables = {name: found.content for name, found in self.predictions.items()}
        if wanted.has_code:
            with suppress(NoCode):
                # A faulty file then fails its own checks, and the code keeps its marks.
                code = self._code(source)
                self.digests |= {name: _digest(content) for name, content in tables.items()}
                return Work(files=code.files | tables, entry=code.entry)
        if not tables:
            found = f"only {listing([file.name for file in files])}" if files else "no files"
            raise Refusal(f"No file of predictions was handed in: found {found}. Hand in {wanted.files_to_hand_in}.")
        # Beside a sound file, a faulty one fails its own checks.
        if len(faults := [found.fault for found in self.predictions.values() if found.fault]) == len(tables):
            raise faults[0]
        self.digests = {name: _digest(content) for name, content in tables.items()}
        for file in (file for file in files if not self._is_predictions(file)):
            digest = self._note_digest(file)
            if digest not in self.digests.values() and not file.name.endswith(_RELEASED):
                self.left_out.append(f"{file.name} (the checks read only {' and '.join(tables)})")
        return Work(files=tables, entry=next(iter(tables)))

    def _find_predictions(self, files: list[Node]) -> list[Node]:
        """Fills in `predictions`. Returns the files, with each archive that had to be opened replaced by its own."""
        for depth in range(MAX_ZIP_DEPTH + 1):
            for expected in self.wanted.prediction_files:
                if found := choose_predictions(expected, files, self.wanted, self._read):
                    self.predictions[expected.name] = found
            usable = [one for one in self.predictions.values() if not one.is_sample and type(one.fault) is not Refusal]
            archives = [file for file in files if is_archive(file)]
            if not archives or len(usable) == len(self.wanted.prediction_files) or depth == MAX_ZIP_DEPTH:
                break
            files = [file for file in files if not is_archive(file)] + [
                file for archive in archives for file in _with_table_ending(self.unpack(archive))
            ]
        return files

    def _is_predictions(self, file: Node) -> bool:
        return any(file.name == found.path for found in self.predictions.values())

    def _code(self, source: Node) -> Work:
        files = fresh = walk(source.inside())
        rivals = [file for file in files if self.wanted.could_be(file.name) or is_archive(file)]
        if len(rivals) == 1 and not is_archive(rivals[0]):
            self._load(rivals[0])
            refuse_misplaced(dict(self.sources.values()), self.wanted)
            return self._gather(rivals[0].name, files)
        candidates: list[Candidate] = []
        for depth in range(MAX_ZIP_DEPTH + 1):
            code = [file for file in fresh if self.wanted.could_be(file.name)]
            if len(candidates) + len(code) > MAX_CANDIDATES:
                raise Refusal(f"There are over {MAX_CANDIDATES} modules and notebooks. Hand in your own code alone.")
            candidates += map(self._candidate, code)
            archives = [file for file in fresh if is_archive(file)]
            # An archive beside real work is not opened, since it is data, a backup or the release.
            if not archives or any(candidate.attempted for candidate in candidates):
                break
            if depth == MAX_ZIP_DEPTH:
                raise Refusal(f"Zips are nested over {MAX_ZIP_DEPTH} deep. Hand in {self.wanted.work_file} itself.")
            fresh = [file for archive in archives for file in self.unpack(archive)]
            files = [file for file in files if not is_archive(file)] + fresh
            if len(files) > MAX_FILES:
                raise Refusal(f"There are over {MAX_FILES:,} files. Hand in your own code alone.")
        if not candidates and (hidden := [node.name for node in source.inside() if _is_hidden_code(node)]):
            raise Refusal(f"Hidden files are not graded: found {listing(hidden)}. Take the dot off the name's start.")
        if not candidates:
            found = f"only {listing([file.name for file in files])}" if files else "no files"
            raise NoCode(f"No module or notebook was handed in: found {found}. Hand in {self.wanted.work_file}.")
        refuse_misplaced(dict(self.sources.values()), self.wanted)
        return self._gather(choose_entry(candidates, self.wanted), files)

    def _read(self, file: Node, limit: int) -> bytes:
        self.bytes_read += file.size
        if file.size <= limit and self.bytes_read > MAX_READ_BYTES:
            raise Refusal(f"The files are over the limit of {MAX_READ_BYTES // MB} MB. Hand in your own code alone.")
        return file.content(limit)

    def unpack(self, archive: Node) -> list[Node]:
        self.archives_opened += 1
        if self.archives_opened > MAX_ZIPS:
            raise Refusal(f"There are over {MAX_ZIPS} zips. Hand in {self.wanted.files_to_hand_in} unzipped.")
        content = self._read(archive, MAX_READ_BYTES)
        if archive_suffix(archive.name) != ".zip":
            room = MAX_READ_BYTES - self.bytes_read
            unpacked = open_tar(archive.name, io.BytesIO(content), scratch := io.BytesIO(), room)
            self.bytes_read += scratch.getbuffer().nbytes
        # Entries are counted by their signature, because listing millions would itself take seconds and gigabytes.
        elif content.count(b"PK\x01\x02") > MAX_ARCHIVE_ENTRIES:
            raise Refusal(f"{archive.name} has over {MAX_ARCHIVE_ENTRIES:,} entries. Hand in your own code alone.")
        else:
            unpacked = open_zip(archive.name, io.BytesIO(content), from_student=True)
        files = walk(unpacked.inside(), f"{archive.name}/")
        if sum(file.size for file in files) > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES // MB:,} MB"
            raise Refusal(f"{archive.name} unpacks to over the limit of {limit}. Hand in your own code alone.")
        return files

    def _load(self, file: Node) -> None:
        """Read a module or notebook. If it holds no code that can be read, that matters only if it is chosen."""
        if file.name in self.source_digests:
            raise Refusal(f"Two files are named {file.name}. Hand in only one.")
        original = self._read(file, MAX_NOTEBOOK_BYTES)
        self.source_digests[file.name] = _digest(original.removeprefix(codecs.BOM_UTF8))
        try:
            suffix, content = read_code(file.name, code_suffix(file.name), original)
        except Refusal as refusal:
            self.unreadable[file.name] = refusal
            return
        if len(content) > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES // MB} MB"
            raise Refusal(f"The code of {file.name} is over the limit of {limit}. Take out what it does not need.")
        self.sources[file.name] = file.name[: file.name.rfind("/") + 1] + code_stem(file.name) + suffix, content
        if sum(len(code) for _, code in self.sources.values()) > MAX_WORK_BYTES:
            raise Refusal(f"The code is over the limit of {MAX_WORK_BYTES // MB} MB. Hand in your own code alone.")

    def _candidate(self, file: Node) -> Candidate:
        self._load(file)
        if file.name in self.unreadable:
            return Candidate(file.name, file.name, {}, frozenset(), frozenset(), broken=file.size > 1)
        return replace(Candidate.of(*self.sources[file.name], self.wanted), path=file.name)

    def _gather(self, path: str, files: list[Node]) -> Work:
        if path in self.unreadable:
            raise self.unreadable[path]
        home = path[: path.rfind("/") + 1]
        entry, code = self.sources[path][0].removeprefix(home), self.sources[path][1]
        others = [file for file in files if file.name != path and not self._is_predictions(file)]
        beside = {file.name.removeprefix(home): file for file in others if file.name.startswith(home)}
        beside |= self._helpers_elsewhere(path, beside, [file for file in others if not file.name.startswith(home)])
        kept, used, room = {entry: code}, {path}, MAX_WORK_BYTES - len(code)
        # An archive can hold both a file `a` and a file `a/b`; a disk cannot.
        folders = {name[:end] for name in beside for end, letter in enumerate(name) if letter == "/"}
        for name, file in sorted(beside.items(), key=lambda item: (not item[0].endswith(".py"), item[1].size)):
            clashes = name in folders or name.partition("/")[0] == entry
            if not clashes and code_suffix(name) != ".ipynb" and file.size <= min(room, MAX_FILE_BYTES):
                kept[name] = file.content(MAX_FILE_BYTES)
                used.add(file.name)
                room -= file.size
        self.digests = {name: _digest(kept[name]) for name in kept.keys() - {entry}} | {"": self.source_digests[path]}
        for file in (file for file in others if file.name not in used):
            self._leave_out(file, home)
        return Work(files=kept, entry=entry)

    def _note_digest(self, file: Node) -> str:
        """Of a file that the checks do not get. Work is new if only such a file, a report say, has changed."""
        digest = str(file.size)
        with suppress(Refusal):
            digest = self.source_digests.get(file.name) or _digest(self._read(file, MAX_NOTEBOOK_BYTES))
        self.digests[f"left out {digest}"] = ""
        return digest

    def _leave_out(self, file: Node, home: str) -> None:
        self._note_digest(file)
        if file.name in self.unreadable:
            reason = "it cannot be read"
        elif code_suffix(file.name) == ".ipynb":
            if code_stem(file.name) in self.wanted.other_assignments:
                return
            reason = "only one file is graded"
            source = self.sources.get(file.name)
            if source and self.wanted.is_exactly(file.name) and Candidate.of(*source, self.wanted).is_starter:
                return
        elif not file.name.startswith(home):
            reason = "it is outside the graded file's folder"
        else:
            reason = f"the limits are {MAX_FILE_BYTES // MB} MB for one file and {MAX_WORK_BYTES // MB} MB for all"
        self.left_out.append(f"{file.name} ({reason})")

    def _helpers_elsewhere(self, path: str, beside: dict[str, Node], elsewhere: list[Node]) -> dict[str, Node]:
        """Modules and packages in other folders that the work imports, by the paths that they get beside it."""
        offered: dict[str, dict[str, dict[str, Node]]] = {}
        for file in (file for file in elsewhere if file.name.endswith(".py")):
            parts = file.name.split("/")
            for start, part in enumerate(parts):
                by_place = offered.setdefault(part.removesuffix(".py"), {})
                by_place.setdefault("/".join(parts[:start]), {})["/".join(parts[start:])] = file
        taken = {name.partition("/")[0].removesuffix(".py") for name in beside} | _LIBRARIES | {code_stem(path)}
        found: dict[str, Node] = {}
        importers = [path, *(file.name for name, file in beside.items() if name.endswith(".py"))] if offered else []
        for importer in importers:
            for name in sorted(imported_names(bare_code(*self.sources.get(importer, ("", b"")))) - taken):
                # With two files of that name, nothing shows which is meant.
                if len(places := list(offered.get(name, {}).values())) == 1:
                    taken.add(name)
                    found |= places[0]
                    importers += [file.name for file in places[0].values()]
        return found
