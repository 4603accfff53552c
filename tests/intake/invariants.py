"""What must hold for any input to each reader. The property tests and the fuzzer share these."""

import io
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import PurePosixPath

from grader.errors import UsageError
from grader.intake.code_file import without_outputs
from grader.intake.files import Refusal, folder, in_memory, open_zip
from grader.intake.work import MAX_WORK_BYTES, read_work
from grader.platforms import blackboard, canvas, moodle
from grader.platforms.download import sort_entries
from grader.runtime.loader.source import code_cells
from tests.helpers import read_upload
from tests.intake.samples import DONE, STARTER, WANTED


def check_work(work):
    """Either a problem, or files that can be stored and then written below a folder."""
    assert len(work.digest) == 64
    assert bool(work.problem) != (work.entry in work.files)
    assert not work.entry or work.entry.endswith((".py", ".ipynb"))
    assert sum(map(len, work.files.values())) <= MAX_WORK_BYTES
    for name in work.files:
        path = PurePosixPath(name)
        assert str(path) == name and not path.is_absolute() and ".." not in path.parts and "\0" not in name
        assert all(len(part.encode()) <= 255 for part in path.parts)
        assert not any(str(parent) in work.files for parent in path.parents)


def check_download(root):
    with suppress(UsageError):
        for handin in sort_entries(root, WANTED, {"40117", "oquill7"}, zipped=True).handins:
            assert handin.authors
            assert all(
                who.student or who.canvas or who.moodle or who.login or who.sid or who.email for who in handin.authors
            )
            check_work(read_work(handin.source, WANTED))


def archive(content):
    check_work(read_upload("work.zip", content, WANTED))
    with suppress(Refusal):
        check_download(open_zip("download", io.BytesIO(content)))


def names(content):
    """One entry name on each line."""
    lines = [line for line in content.decode("utf-8", "replace").split("\n") if line][:20]
    for line in lines:
        check_work(read_upload(line, DONE.encode(), WANTED))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for number, line in enumerate(dict.fromkeys(filter(None, (line.partition("\0")[0] for line in lines)))):
            zipped.writestr(line, DONE if number % 2 else STARTER)
    archive(buffer.getvalue())
    # Each entry is in one attempt, or is reported.
    entries = [in_memory(line, b"%d" % number) for number, line in enumerate(lines)]
    for download in (canvas.read(entries, ()), moodle.read(entries)):
        nodes = [node for handin in download.handins for node in handin.source.inside()] + download.strays
        assert Counter(node.read() for node in nodes) == Counter(node.read() for node in entries)


def notebook(content):
    """Also read as a module, beside the starter so that its text is scanned."""
    for name in ("hw.ipynb", "hw.py"):
        check_work(read_work(folder([in_memory(name, content), in_memory("baselines.py", STARTER.encode())]), WANTED))
    stripped = without_outputs(content + b" " * 100_000)
    try:
        cells = code_cells(content)
    except ValueError:
        return
    assert code_cells(stripped) == cells


def metadata(content):
    """Read as Gradescope's YAML, as a Blackboard receipt and as nbgrader's timestamp."""
    module = in_memory("baselines.py", DONE.encode())
    check_download(folder([in_memory("submission_metadata.yml", content), folder([module], "submission_1")]))
    head = "Ratings 1_oquill7_attempt_2031-03-04-21-07-55"
    entries = [in_memory(f"{head}.txt", content), module.named(f"{head}_baselines.py")]
    assert len(blackboard.read(entries, ()).handins) == 1
    check_download(folder(entries))
    check_download(folder([folder([folder([module, in_memory("timestamp.txt", content)], "baselines")], "ona")]))
