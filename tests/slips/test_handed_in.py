"""What was handed in is kept byte for byte. Every file is graded or named, and what cannot be read is never a zero."""

import gzip
import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from grader.intake import work as limits
from tests.helpers import edit, read_upload
from tests.intake.samples import DONE, WANTED


def notebook(source, output=""):
    printed = {"output_type": "stream", "name": "stdout", "text": output}
    cell = {"cell_type": "code", "id": "first", "metadata": {}, "source": source, "outputs": [printed]}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data or b"")
            member.type = tarfile.SYMTYPE if data is None else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize(
    "case", ["merge_conflict", "module_saved_as_ipynb", "notebook_saved_as_py", "helper_in_sibling_folder", "tarball"]
)
def test_plain_content_is_graded_whatever_its_wrapping(grader, case):
    shutil.copytree(grader.inputs / "baselines" / case, "inbox/ona")
    grader("grade", "baselines", "inbox")
    assert grader.totals(assignment="baselines") == {"ona": 4}


def test_what_cannot_be_read_is_ungradable_with_its_cause(grader):
    conflict = "<<<<<<< HEAD\n    x = 1\n=======\n    x = 2\n>>>>>>> main\n"
    cases = {
        "module/tiny.py": (grader.right + conflict, "merge conflict"),
        "cell/tiny.ipynb": (notebook(grader.right + conflict), "merge conflict"),
        "short/tiny.ipynb": (notebook(grader.right)[:-40], "cut short"),
        "blank/tiny.ipynb": (notebook(""), "is empty"),
        "newline/tiny.py": ("\n", "is empty"),
        "failed/tiny.py": ("404: Not Found", "no Python code"),
        "api/tiny.py": ('{"message": "Not Found", "status": "404"}', "no Python code"),
        "link/tiny.py": ("https://colab.example/drive/1a?usp=sharing\n", "no Python code"),
        "pdf/tiny.py": (b"%PDF-1.7\n", "a PDF file"),
        "page/tiny.ipynb": (f"\n<!DOCTYPE html>\n<pre>\n{grader.right}", "a web page"),
        "wide/tiny.py": (grader.right.encode("utf-16"), "UTF-16"),
        "picture/tiny.py": (b"\x89PNG" + bytes(99), "not a text file"),
    }
    for name, (content, _) in cases.items():
        grader.write(f"inbox/{name}", content)
    grader("grade", "tiny", "inbox")
    marks = grader.exported()
    for name, (_, cause) in cases.items():
        mark = marks[name.partition("/")[0]]
        assert (mark["total"], mark["state"]) == (None, "ungradable") and cause in mark["status"]


@pytest.mark.parametrize("source", ["class UserMeanRS(\n", "  def fit(self:\n", "x = = 1", "print('a'", "# To do\n"])
def test_broken_code_is_still_code(source):
    assert not read_upload("baselines.py", source.encode(), WANTED).problem


@pytest.mark.parametrize("top", ["inbox", "inbox/all"])
def test_folders_of_students_on_the_roster_are_sections(grader, top):
    for name in ("secA/bob.py", "secA/cat.py", "secA/new.py", "secB/dan/tiny.py", "eve.py", "guest/tiny.py"):
        grader.write(f"{top}/{name}", grader.right)
    grader.write(f"{top}/guest/ann.py", "LAYERS = 2\n")
    grader.write(f"{top}/visitor/ann.py", "LAYERS = 2\n")
    grader.write(f"{top}/visitor/main.py", grader.right)
    grader("grade", "tiny", "inbox", "--roster", grader.write("roster.csv", "id\nann\nbob\ncat\ndan\neve\n"))
    assert grader.totals() == {"ann": None} | dict.fromkeys(["bob", "cat", "dan", "eve", "new", "guest", "visitor"], 10)


def test_files_loose_among_folders_are_students_too(grader):
    shutil.copytree(grader.inputs / "mixed_folder", "inbox")
    grader.write("inbox/s04.pdf", "%PDF")
    grader.write("inbox/unpack.py", "import zipfile\n")
    said = grader("grade", "baselines", "inbox")
    marks = grader.exported(assignment="baselines")
    assert {student: mark["total"] for student, mark in marks.items()} == {"s01": 4, "s02": 4, "s03": 0, "s04": None}
    assert "UserMeanRS" in Path("feedback/baselines/quiz/s03.html").read_text() and "unpack.py: not a sub" in said


def test_a_file_that_the_checks_do_not_get_is_named_and_kept(grader):
    files = {"hw/tiny.py": grader.right.encode(), "hw/weights.bin": bytes(5_000_001), "notes/todo.txt": b"Sleep"}
    for name, content in files.items():
        grader.write(f"inbox/ona/{name}", content)
    for text in (grader("grade", "tiny", "inbox"), Path("feedback/tiny/quiz/ona.html").read_text()):
        assert "hw/weights.bin (the limits are 5 MB" in text and "notes/todo.txt (it is outside" in text
    grader("export", "tiny", "--format", "submissions", "--output", "all.zip")
    with zipfile.ZipFile("all.zip") as archive:
        assert {name.removeprefix("ona/"): archive.read(name) for name in archive.namelist()} == files


def test_a_large_notebook_is_kept_with_its_outputs_and_new_outputs_are_a_new_attempt(grader):
    with grader.site("ona") as site:
        for plot in "AB":
            content = notebook(grader.right, plot * 200_000).encode()
            assert site.upload("ona", content, "tiny", "tiny.ipynb").status_code == 201
            kept = site.terminal("ta").get("/staff/tiny/work?id=ona").content
            assert zipfile.ZipFile(io.BytesIO(kept)).read("tiny.ipynb") == content


def test_released_files_are_there_at_grading(grader):
    edit(grader.tiny.config_path, "[data]", 'release = ["tools.py"]\n[data]')
    grader.write("assignments/tiny/tools.py", "def centred(values):\n    return values - values.mean(axis=0)\n")
    source = "from tools import centred\n" + grader.right.replace("(X - X.mean(axis=0))", "centred(X)")
    grader("grade", "tiny", grader.folder("inbox", ona=source))
    assert grader.totals() == {"ona": 10}


@pytest.mark.parametrize(
    ("suffix", "mode"), [(".tar", "w"), (".TGZ", "w:gz"), (".tar.bz2", "w:bz2"), (".tar.xz", "w:xz")]
)
def test_a_class_can_come_as_a_tar_archive(grader, suffix, mode):
    files = {"./ona/tiny.py": grader.right.encode(), "./teo/tiny.py": grader.nearly.encode()}
    grader("grade", "tiny", grader.write(f"class{suffix}", tarred(files, mode)))
    assert grader.totals() == {"ona": 10, "teo": 7.3}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (tarred({"../baselines.py": DONE.encode()}), "leads outside"),
        (tarred({"baselines.py": None}), "symbolic link"),
        (tarred({"baselines.py": DONE.encode()})[:-20], "cannot be read"),
        (gzip.compress(b"not a tar"), "cannot be read"),
        (tarred({"baselines.py": bytes(3_000_000)}), "unpacks to over the limit"),
    ],
    ids=["escape", "link", "cut short", "no tar", "too large"],
)
def test_an_unusable_tar_archive_is_refused(content, cause, monkeypatch):
    monkeypatch.setattr(limits, "MAX_READ_BYTES", 2_000_000)
    assert cause in read_upload("work.tar.gz", content, WANTED).problem
