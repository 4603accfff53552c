import io
import json
import os
import stat
import struct
import zipfile

import pytest

from grader.intake import files as limits
from grader.intake import work as work_limits
from grader.intake.entry import Wanted
from grader.intake.files import on_disk
from grader.intake.work import read_work
from grader.runtime.loader.source import code_cells
from tests.helpers import read_upload
from tests.intake.downloads import as_bytes, notebook, write, zipped
from tests.intake.samples import DONE, HALF, OTHER, STARTER, WANTED

STARTER_NOTEBOOK = notebook(
    "%pip install numpy", STARTER.replace('NotImplementedError("fit")', "NotImplementedError()")
)
RELEASE = {
    "baselines.py": STARTER,
    "baselines.ipynb": STARTER_NOTEBOOK,
    "explore.py": "from baselines import *\nclass GlobalMeanRS: x = 1",
    "test_public.py": "import baselines",
    "conftest.py": "",
    "handout.md": "# Baselines",
    "selfcheck/contract.py": OTHER,
    "data/train.csv": "user,item,rating",
}


@pytest.fixture(params=["folder", "zip"])
def read(request, tmp_path):
    if request.param == "zip":
        return lambda files: read_upload("work.zip", zipped(files), WANTED)
    return lambda files: read_work(on_disk(write(tmp_path / "ona", files)), WANTED)


@pytest.mark.parametrize(
    ("files", "entry", "content"),
    [
        ({"baselines (1).py": DONE}, "baselines (1).py", DONE),
        ({"Baselines-2.PY": DONE, "notes.pdf": "%PDF"}, "Baselines-2.py", DONE),
        ({"baselines.py.txt": DONE, "baselines.py": STARTER}, "baselines.py", DONE),
        ({"hw2_ona.ipynb": notebook(DONE), "plots.py": "x = 1"}, "hw2_ona.ipynb", notebook(DONE)),
        ({"a.zip": zipped({"b.ZIP": zipped({"hw/baselines.py": DONE})})}, "baselines.py", DONE),
        ({"a.zip": zipped({"baselines.py": DONE}), "baselines.py": STARTER}, "baselines.py", DONE),
        ({"release.zip": zipped(RELEASE), "broken.zip": "no", "baselines.py": DONE}, "baselines.py", DONE),
        ({"a.zip": zipped({"hw\\baselines.py": DONE})}, "baselines.py", DONE),
        ({"hw/baselines.py": DONE, "__MACOSX/hw/._baselines.py": "\0"}, "baselines.py", DONE),
        ({"mine.py": DONE, ".ipynb_checkpoints/baselines.py": OTHER, ".venv/baselines.py": OTHER}, "mine.py", DONE),
        ({"mine.py": DONE, "ml/pyvenv.cfg": "", "ml/bin/baselines.py": OTHER}, "mine.py", DONE),
        ({"baselines.py": STARTER}, "baselines.py", STARTER),
        ({"baselines.py": "def ("}, "baselines.py", "def ("),
        ({"baselines.py": DONE + "def (", "baselines.ipynb": STARTER_NOTEBOOK}, "baselines.py", DONE + "def ("),
        (RELEASE, "baselines.py", STARTER),
        (RELEASE | {"baselines.py": DONE}, "baselines.py", DONE),
        (RELEASE | {"baselines.ipynb": notebook(STARTER, DONE)}, "baselines.ipynb", notebook(STARTER, DONE)),
        (RELEASE | {"validation.py": DONE}, "validation.py", DONE),
        (RELEASE | {"mine/hw.py": DONE}, "hw.py", DONE),
        ({"baselines.py": "\ufeff# Ona\n" + STARTER.replace("\n", "\r\n"), "hw.py": DONE}, "hw.py", DONE),
        ({"baselines.py": HALF, "baselines.ipynb": notebook(DONE)}, "baselines.ipynb", notebook(DONE)),
        ({"baselines.py": DONE, "baselines.ipynb": notebook(DONE, "plot()")}, "baselines.py", DONE),
        ({"baselines.py": DONE, "baselines (1).py": DONE}, "baselines.py", DONE),
        ({"baselines.py": DONE, "scratch.py": OTHER, "old/baselines.py": OTHER}, "baselines.py", DONE),
        ({"baselines.py": DONE, "baselines.ipynb": notebook("from baselines import *")}, "baselines.py", DONE),
        ({"baselines.py": "from src import a", "src/a.py": DONE}, "baselines.py", "from src import a"),
        ({"hw.py": "import os, lib\n" + DONE, "lib.py": HALF}, "hw.py", "import os, lib\n" + DONE),
    ],
    ids=lambda value: "+".join(value)[-60:] if isinstance(value, dict) else "",
)
def test_the_entry_is_found(read, files, entry, content):
    work = read(files)
    assert (work.problem, work.entry) == ("", entry)
    assert work.files[entry] == as_bytes(content)


@pytest.mark.parametrize(
    "files",
    [
        {"first.py": DONE, "second.py": OTHER},
        {"baselines.py": DONE, "baselines (1).py": OTHER},
        {"baselines.py": DONE, "baselines.ipynb": notebook(OTHER)},
        {"baselines.py": HALF, "final.py": DONE},
        {"v1/baselines.py": DONE, "v2/baselines.py": OTHER},
        {"a.py": "x = 1", "b.py": "x = 2"},
    ],
    ids="+".join,
)
def test_rival_files_are_named(read, files):
    work = read(files)
    assert (work.entry, work.files) == ("", {})
    assert all(name in work.problem for name in files)


@pytest.mark.parametrize("name", ["baselines.ipynb", "hw.ipynb"])
def test_a_damaged_notebook_is_not_passed_over_for_the_starter(read, name):
    assert f"{name} cannot be read" in read(RELEASE | {name: "{broken"}).problem


def test_a_pdf_alone_or_the_release_scripts_alone_are_no_work(read):
    problem = read({"report.pdf": "%PDF", "explore.py": DONE, "test_public.py": ""}).problem
    assert "report.pdf" in problem
    assert "Hand in baselines.py" in problem


def test_helpers_and_small_files_stay_and_the_rest_goes(read):
    extras = {"baselines.py": DONE, "lib/helpers.py": "K = 3", "data/stop.txt": "a", "model.bin": bytes(5_000_001)}
    work = read({f"hw/{name}": content for name, content in (RELEASE | extras).items()} | {"outside.txt": ""})
    kept = {"baselines.py", "lib/helpers.py", "data/stop.txt", "explore.py", "test_public.py", "conftest.py"}
    assert set(work.files) == kept | {"handout.md"}


def test_a_lone_file_is_taken_without_the_starter():
    wanted = Wanted("baselines.py", ("A",), lambda: pytest.fail("read the starter"))
    assert read_upload("C:\\work\\baselines.py", b"x = 1", wanted).files == {"baselines.py": b"x = 1"}


def test_large_outputs_are_not_sent_to_the_checks():
    work = read_upload("hw.ipynb", b"\xef\xbb\xbf" + notebook("é = 1", DONE, output="x" * 4_000_000).encode(), WANTED)
    stored = work.files["hw.ipynb"]
    assert len(stored) < 2000
    assert code_cells(stored) == code_cells(notebook("é = 1", DONE).encode())
    assert json.loads(stored)["cells"][0]["outputs"] == []


@pytest.mark.parametrize("name", ["baselines.py", "helpers.py", "lib"])
def test_a_link_is_never_followed(tmp_path, name):
    write(tmp_path, {"secret/key.py": "MARKER", "ona/hw.py": DONE})
    (tmp_path / "ona" / name).symlink_to(tmp_path / ("secret/key.py" if "." in name else "secret"))
    work = read_work(on_disk(tmp_path / "ona"), WANTED)
    assert work.files == {}
    assert f"{name} is a symbolic link" in work.problem


def test_links_in_a_virtual_environment_cost_nothing_and_a_pipe_is_not_opened(tmp_path):
    write(tmp_path, {"baselines.py": DONE, "env/pyvenv.cfg": ""})
    (tmp_path / "env/python").symlink_to("pyvenv.cfg")
    assert read_work(on_disk(tmp_path), WANTED).entry == "baselines.py"
    os.mkfifo(tmp_path / "pipe.py")
    assert "pipe.py" in read_work(on_disk(tmp_path), WANTED).problem


def test_a_link_in_a_zip_is_refused():
    link = zipfile.ZipInfo("baselines.py")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "symbolic link" in read_upload("a.zip", zipped({link: "elsewhere.py"}), WANTED).problem


@pytest.mark.parametrize("path", ["../x.py", "a/../../x.py", "/x.py", "..\\x.py"])
def test_a_path_out_of_the_archive_is_refused(path):
    assert "leads outside" in read_upload("a.zip", zipped({"baselines.py": DONE, path: ""}), WANTED).problem


def with_field(archive, offset, layout, value):
    """Change one field of the last entry in a zip's directory."""
    content = bytearray(archive)
    struct.pack_into(layout, content, content.rindex(b"PK\x01\x02") + offset, value)
    return bytes(content)


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)} if depth > 1 else {"baselines.py": DONE})


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: with_field(zipped({"baselines.py": DONE, "big": ""}), 24, "<I", 2 * 10**9), "1,000 MB"),
        (lambda: zipped({"baselines.py": "#" * 5_000_001}), "limit of 5 MB"),
        (lambda: zipped({"baselines.ipynb": notebook("#" * 5_000_001)}), "over the limit of 5 MB"),
        (lambda: with_field(zipped({"baselines.py": "#" * 10**6}), 24, "<I", 10), "cannot be read"),
        (lambda: with_field(zipped({"baselines.py": DONE}), 8, "<H", 1), "password"),
        (lambda: with_field(zipped({"baselines.py": DONE}), 10, "<H", zipfile.ZIP_BZIP2), "unusual method"),
        (lambda: zipped({"baselines.py": DONE})[:-30], "cannot be read"),
        (lambda: zipped({"a/" * 30 + "baselines.py": DONE}), "over 20 deep"),
        (lambda: zipped({"a" * 300 + ".py": DONE}), "too long"),
        (lambda: zipped({f"{n}.txt": "" for n in range(limits.MAX_FILES + 1)}), "over 5,000 files"),
        (lambda: zipped({f"{n}.py": "" for n in range(work_limits.MAX_CANDIDATES + 1)}), "over 200 modules"),
        (lambda: zipped({f"{n}.zip": zipped({}) for n in range(21)}), "over 20 zips"),
        (lambda: b"PK\x01\x02" * 100_001, "100,000 entries"),
        (lambda: nested(4), "over 3 deep"),
        (lambda: zipped({}), "no files"),
    ],
)
def test_an_unusable_archive_is_refused_with_the_cause(build, words):
    work = read_upload("a.zip", build(), WANTED)
    assert words in work.problem
    assert work.files == {}


def test_large_training_data_counts_against_no_limit():
    archive = with_field(zipped({"hw/baselines.py": DONE, "hw/data/train.csv": ""}), 24, "<I", 2 * 10**9)
    assert list(read_upload("a.zip", archive, WANTED).files) == ["baselines.py"]


def test_names_that_a_disk_cannot_hold_together_are_not_both_kept():
    work = read_upload("a.zip", zipped({"baselines.py": DONE, "a": "", "a/b": "", "baselines.py/c": ""}), WANTED)
    assert set(work.files) == {"baselines.py", "a/b"}


def test_utf8_names_without_the_flag_are_read():
    archive = with_field(zipped({"作业.py": DONE}), 8, "<H", 0)
    archive = archive[:6] + b"\0\0" + archive[8:]
    assert zipfile.ZipFile(io.BytesIO(archive)).namelist() != ["作业.py"]
    assert read_upload("a.zip", archive, WANTED).entry == "作业.py"
