from datetime import UTC, datetime

import pytest

from grader.errors import UsageError
from grader.gradebook.lateness import Schedule, set_due
from grader.intake.submission import Submission, Work
from tests.intake.downloads import ONA, TEO, nbgrader_entries, notebook, plain_roster, zipped
from tests.intake.samples import DONE, STARTER, answer


def folders(**tags):
    return {f"{student}/baselines.py": answer(tag)["baselines.py"] for student, tag in tags.items()}


def test_ids_are_text_and_stay_distinct(inbox, suffix):
    ids = ["0042117", "42117", "1e5", "100000", "CAMPUS\\oq7", "Quill, Ona", "陈美", "ona", "Ona", "a.zip", "selfcheck"]
    collected = inbox.collect(folders(**{student: str(n) for n, student in enumerate(ids)}), suffix)
    assert [attempt.student for attempt in collected.attempts] == sorted(ids)
    assert inbox.tags() == {student: str(n) for n, student in enumerate(ids)}
    assert (collected.platform, collected.remarks) == ("folder", [])


def test_a_flat_folder_has_a_student_for_each_file(inbox, suffix):
    files = {"ona.py": DONE, "teo.v2.ipynb": notebook(DONE), "mei.zip": zipped(answer("m")), "zoe.pdf": ""}
    collected = inbox.collect(files | {"baselines.py": STARTER, ".DS_Store": ""}, suffix)
    assert [(a.student, a.problem) for a in collected.attempts] == [("mei", ""), ("ona", ""), ("teo.v2", "")]
    assert [remark.split(":")[0] for remark in collected.remarks] == ["baselines.py", "zoe.pdf"]


def test_dates_in_file_names_are_not_canvas_ids(inbox):
    collected = inbox.collect({"ona_2031_03_04.py": DONE, "teo_2031_03_04.py": DONE}, "")
    assert [attempt.student for attempt in collected.attempts] == ["ona_2031_03_04", "teo_2031_03_04"]


@pytest.mark.parametrize(
    ("files", "path", "students"),
    [
        ({"ona.py": DONE, "teo.py": DONE}, "ona.py", ["ona"]),
        ({"ona/baselines.py": DONE}, "ona/baselines.py", ["ona"]),
        ({"ona/baselines.py": DONE, "ona/helpers.py": "", "ona/data/x.csv": ""}, "ona", ["ona"]),
        ({"ona/hw/baselines.py": DONE}, "", ["ona"]),
        ({"ona/v1/baselines.py": DONE, "ona/v2/baselines.py": DONE}, "", ["ona"]),
        ({"ona/hw_1_2_a.py": DONE}, "", ["ona"]),
        ({"ona/baselines.py": DONE, "baselines.py": STARTER, "run.py": ""}, "", ["ona"]),
        ({"ona/baselines.py": DONE, "teo.py": DONE}, "", ["ona", "teo"]),
        ({"ona.zip": zipped({"baselines.py": DONE, "helpers.py": ""})}, "ona.zip", ["ona"]),
        ({"ona.zip": zipped({"hw2.ipynb": notebook(DONE)})}, "ona.zip", ["ona"]),
        ({"ona.zip": zipped({"baselines/baselines.py": DONE})}, "ona.zip", ["ona"]),
        ({"c.zip": zipped({"class/a/baselines.py": DONE, "class/b/hw.py": DONE})}, "c.zip", ["a", "b"]),
        ({"c.zip": zipped({"class/a.py": DONE, "class/b.py": DONE})}, "c.zip", ["a", "b"]),
    ],
)
def test_one_student_is_told_from_a_class(inbox, files, path, students):
    collected = inbox.collect(inbox.write(files, "") / path)
    assert [(attempt.student, attempt.problem) for attempt in collected.attempts] == [(s, "") for s in students]


def test_every_entry_is_accounted_for_and_a_refusal_is_for_one_student(inbox):
    path = inbox.write(folders(ona="a") | {"teo/report.pdf": "", "notes.txt": "", ".hidden/baselines.py": ""}, "")
    (path / "mei").mkdir()
    (path / "zoe").symlink_to(path / "ona")
    remarks = dict(remark.split(": ", 1) for remark in inbox.collect(path).remarks)
    assert inbox.tags() == {"ona": "a", "teo": None, "mei": None, "zoe": None}
    assert remarks.keys() == {"teo", "mei", "zoe", "notes.txt", ".hidden"}
    assert "symbolic link" in remarks["zoe"]


def test_a_path_out_of_a_folder_reaches_no_classmate(inbox):
    collected = inbox.collect(folders(ona="a", teo="b") | {"teo/../ona/baselines.py": "", "../x.py": ""})
    assert inbox.tags() == {"ona": "a", "teo": None}
    assert len(collected.remarks) == 2


@pytest.mark.parametrize(
    ("name", "words"), [("none", "does not exist"), ("a.pdf", "only a.pdf"), ("a.zip", "not a zip"), ("e", "nothing")]
)
def test_an_unusable_path_is_explained(inbox, name, words):
    path = inbox.write({"a.pdf": "", "a.zip": "x", "e/.DS_Store": ""}, "")
    with pytest.raises(UsageError, match=words):
        inbox.collect(path / name)


def test_going_back_to_earlier_work_makes_it_count_again(inbox):
    for tag, stored in [("a", 1), ("a", 1), ("b", 2), ("a", 3), ("a", 3), ("b", 4)]:
        collected = inbox.collect(folders(ona=tag), "")
        assert inbox.tags() == {"ona": tag}
        assert collected.attempts == list(inbox.book.counting("baselines").values())
        assert len(inbox.book.attempts("baselines")) == stored
    upload = Submission(
        student="ona", work=Work(entry="x.py", files={"x.py": b"TAG = 'site'"}), submitted_at=datetime.now(UTC)
    )
    inbox.book.add_attempt("baselines", upload)
    assert inbox.tags() == {"ona": "site"}


def test_a_chosen_attempt_and_a_gradable_one_are_not_displaced(inbox):
    first = inbox.collect(folders(ona="a", teo="a")).attempts[0]
    inbox.book.choose(first)
    collected = inbox.collect(folders(ona="b") | {"teo/report.pdf": ""})
    assert inbox.tags() == {"ona": "a", "teo": "a"}
    assert sum(", but attempt 1" in remark for remark in collected.remarks) == 2


def test_folders_join_the_roster_by_any_id_and_groups_reach_each_member(inbox, tmp_path):
    files = folders(**{"Team 1": "team", "MChen@example.edu": "mei", "stranger": "s"})
    inbox.collect(files)
    collected = inbox.collect(files, roster=plain_roster(tmp_path / "r.csv", groups={ONA: "team-1", TEO: "team-1"}))
    assert inbox.tags() == {ONA.sid: "team", TEO.sid: "team", "MChen@example.edu": "mei", "stranger": "s"}
    assert [person.name for person in collected.missing] == ["Zoë Brandt"]
    assert collected.remarks == [
        "Team 1 is a group, so its work and marks now belong to 0042117, 0042980.",
        "stranger: matches nobody on the roster; graded anyway.",
    ]


@pytest.mark.parametrize(
    ("stamp", "hour"),
    [
        ("2031-03-04 12:00:00.000000 UTC", 12),
        ("2031-03-04T12:00:00+08:00\n", 4),
        ("2031-03-04 12:00:00 Asia/Hong_Kong", 4),
        ("2031-03-04 12:00:00", 12),
        ("2031-03-04 12:00:00 +0800", 4),
        ("2031-03-04 12:00:00 +08:00", 4),
        ("2031-03-04 12:00:00 CST", 18),
    ],
)
def test_nbgrader_times(inbox, stamp, hour):
    collected = inbox.collect(nbgrader_entries("ona", answer("a"), stamp), "", zone="America/Chicago")
    assert collected.attempts[0].submitted_at == datetime(2031, 3, 4, hour, tzinfo=UTC)


@pytest.mark.parametrize("inside", ["", "submitted"])
def test_an_nbgrader_tree(inbox, inside):
    set_due(inbox.book, "baselines", "2031-03-04 23:59 UTC")
    files = nbgrader_entries("007", answer("a"), assignment="ps1") | nbgrader_entries("teo", answer("t"), "", "ps1")
    files |= nbgrader_entries("zoe", answer("z"), "soon", "ps1") | {"nbgrader_config.py": "", "source/ps1/a.py": ""}
    files |= nbgrader_entries("007", {"x.py": ""}, assignment="ps2") | nbgrader_entries("mei", {}, assignment="ps2")
    collected = inbox.collect(inbox.write(files, "") / inside)
    assert (collected.platform, inbox.tags()) == ("nbgrader", {"007": "a", "teo": "t", "zoe": "z"})
    lateness = [str(Schedule(inbox.book, "baselines").lateness(attempt)) for attempt in collected.attempts]
    assert lateness[:2] == ["2 h 9 min late", "on time"]
    assert Schedule(inbox.book, "baselines").lateness(collected.attempts[2]).by is None
    assert list(inbox.book.work(collected.attempts[0]).files) == ["baselines.py"]
    assert [remark.split(":")[0] for remark in collected.remarks] == ["mei", "zoe/ps1"]


def test_another_assignments_nbgrader_tree_is_not_graded_as_this_one(inbox):
    with pytest.raises(UsageError, match="regression, and none is clearly baselines"):
        inbox.collect(nbgrader_entries("ona", {"regression.py": ""}, assignment="regression"))
