import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import pytest

from grader.errors import UsageError
from grader.gradebook.directory import Directory, Person
from grader.gradebook.lateness import Extension, Schedule, set_due, set_extension
from grader.gradebook.roster import find_rows, import_roster, read_class_list
from grader.gradebook.times import zoned
from tests.intake.downloads import (
    CLASS,
    MEI,
    ONA,
    TEO,
    blackboard_entries,
    blackboard_gradebook,
    canvas_entries,
    canvas_gradebook,
    moodle_entries,
    moodle_worksheet,
    plain_roster,
    write_table,
)
from tests.intake.samples import answer

PLATFORMS = {
    "canvas": (canvas_entries, canvas_gradebook),
    "moodle": (moodle_entries, moodle_worksheet),
    "blackboard": (blackboard_entries, blackboard_gradebook),
}


def people(book, *, unlisted=False):
    directory = Directory(book)
    return [directory.person(student) for student in sorted(directory.ids if unlisted else directory.listed)]


def by_row(inbox, path, assignment="baselines"):
    """The tag of the work that each student's row leads to."""
    tags = inbox.tags(assignment)
    return [tags.get(student) for student, _ in find_rows(inbox.book, assignment, read_class_list(path))]


def in_folder(student, tag):
    return {f"{student}/baselines.py": answer(tag)["baselines.py"]}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_with_no_roster_a_gradebooks_rows_find_their_work(inbox, tmp_path, platform):
    entries, gradebook = PLATFORMS[platform]
    inbox.collect(entries(ONA, answer("o")) | entries(MEI, answer("m")))
    tags = by_row(inbox, gradebook(tmp_path / "g.csv"))
    assert tags == ([None, "o", None, "m", None, None] if platform == "canvas" else ["o", None, "m", None])
    assert people(inbox.book) == []


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("order", list(permutations(["download", "gradebook", "roster", "folder"])), ids="-".join)
def test_the_order_of_files_does_not_matter(inbox, tmp_path, platform, order):
    entries, gradebook = PLATFORMS[platform]
    steps = {
        "download": lambda: inbox.collect(entries(ONA, answer("o")) | entries(MEI, answer("m"))),
        "gradebook": lambda: import_roster(inbox.book, gradebook(tmp_path / "g.csv")),
        "roster": lambda: import_roster(inbox.book, plain_roster(tmp_path / "r.csv")),
        "folder": lambda: inbox.collect(in_folder(ONA.sid, "r"), assignment="regression"),
    }
    for step in order:
        steps[step]()
    assert len(people(inbox.book, unlisted=True)) == len(people(inbox.book)) == len(CLASS)
    assert by_row(inbox, tmp_path / "r.csv") == ["o", None, "m", None]
    assert [tag for tag in by_row(inbox, tmp_path / "g.csv") if tag] == ["o", "m"]
    assert by_row(inbox, tmp_path / "r.csv", "regression") == ["r", None, None, None]


def test_decisions_follow_a_student_whose_id_changes(inbox, tmp_path):
    (before,) = inbox.collect(canvas_entries(ONA, answer("o"))).attempts
    set_due(inbox.book, "baselines", "2031-03-04 12:00 UTC")
    set_extension(inbox.book, "baselines", ONA.canvas, Extension(zoned("2031-03-09 12:00 UTC"), "ill"))
    import_roster(inbox.book, canvas_gradebook(tmp_path / "g.csv"))
    assert inbox.book.attempts("baselines") == [replace(before, student=ONA.sid)]
    assert list(Schedule(inbox.book, "baselines").extensions) == [ONA.sid]
    directory = Directory(inbox.book, "baselines")
    assert {directory.find(text) for text in (ONA.canvas, ONA.sid, ONA.login)} == {ONA.sid}
    assert directory.find("42117") != ONA.sid
    assert directory.find(name=ONA.name) is None


@pytest.mark.parametrize("order", list(permutations(["download", "gradebook", "folder"])), ids="-".join)
def test_one_persons_canvas_id_is_anothers_student_number(inbox, tmp_path, order):
    teo = replace(TEO, sid=ONA.canvas)
    gradebook = canvas_gradebook(tmp_path / "g.csv", [ONA, teo])
    steps = {
        "download": lambda: inbox.collect(canvas_entries(ONA, answer("o"))),
        "gradebook": lambda: import_roster(inbox.book, gradebook),
        "folder": lambda: inbox.collect(in_folder(teo.sid, "t"), assignment="regression"),
    }
    for step in order:
        steps[step]()
    assert by_row(inbox, gradebook)[1:3] == ["o", None]
    assert by_row(inbox, gradebook, "regression")[1:3] == [None, "t"]


def test_folders_named_by_canvas_id(inbox, tmp_path):
    inbox.collect(in_folder(ONA.canvas, "o"))
    assert by_row(inbox, canvas_gradebook(tmp_path / "g.csv"))[1] == "o"


def test_a_participant_number_holds_for_one_assignment(inbox, tmp_path):
    swapped = [replace(ONA, participant=TEO.participant), replace(TEO, participant=ONA.participant)]
    inbox.collect(moodle_entries(ONA, answer("o")))
    inbox.collect(moodle_entries(swapped[1], answer("t")), assignment="regression")
    assert Directory(inbox.book, "regression").find(moodle="Participant 771204") in inbox.tags("regression")
    import_roster(inbox.book, moodle_worksheet(tmp_path / "1.csv"), "baselines")
    import_roster(inbox.book, moodle_worksheet(tmp_path / "2.csv", swapped), "regression")
    assert (inbox.tags(), inbox.tags("regression")) == ({ONA.email: "o"}, {TEO.email: "t"})


def test_a_name_alone_joins_nobody(inbox, tmp_path):
    collected = inbox.collect(moodle_entries(ONA, answer("o")), roster=plain_roster(tmp_path / "r.csv"))
    assert inbox.tags() == {ONA.participant: "o"}
    assert "worksheet with --roster" in collected.remarks[-1]


@pytest.mark.parametrize(
    "text",
    [
        "student,name,email\n007,Ona Quill,o@example.edu\n",
        "Class list\n\nE-mail;Full Name;ID\n\no@example.edu; Ona Quill ;007\n",
        "ID,Student,Email\n007,Ona Quill,o@example.edu\n007,Ona Quill,o@example.edu\n",
        "id,First Name,Surname,Student No.,Email Address\n1,Ona,Quill,007,o@example.edu\n",
        "LAST NAME,FIRST NAME,USERNAME,STUDENT ID,EMAIL,LAST ACCESS\nQuill,Ona,007,55,o@example.edu,\n",
        "Identifier,Full name,ID number,Email address\nParticipant 1,Ona\u00a0Quill,007,o@example.edu\n"
        "Participant 2,,,\nAverage,,,\n",
        "Student\tUsername\tEmail\nOna Quill\t007\to@example.edu\n",
    ],
)
def test_rosters_as_people_save_them(inbox, tmp_path, text):
    (tmp_path / "r.csv").write_text(text, "utf-8")
    for added in (1, 0):
        assert import_roster(inbox.book, tmp_path / "r.csv").added == added
    assert [(p.student, p.name, p.email) for p in people(inbox.book)] == [("007", "Ona Quill", "o@example.edu")]


def test_ids_that_look_alike_and_shared_addresses_stay_apart(inbox, tmp_path):
    ids = ["0042117", "42117", "1e5", "100000", "CAMPUS\\oq7"]
    path = write_table(tmp_path / "r.csv", [["student", "email"], *([text, "office@example.edu"] for text in ids)])
    import_roster(inbox.book, path)
    assert people(inbox.book) == [Person(student=text) for text in sorted(ids)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,mark\nOna,1\n", "no column that identifies"),
        ("student,name\n", "lists nobody"),
        ("student,name\n9,Ana Bell\n9,Cy Dunn\n", "lines 2 and 3"),
        ("sid,username\n9,new\n0042117,t_varrow2\n", "line 3 mixes"),
    ],
)
def test_a_bad_roster_changes_nothing(inbox, tmp_path, text, words):
    import_roster(inbox.book, canvas_gradebook(tmp_path / "g.csv"))
    before = people(inbox.book)
    (tmp_path / "r.csv").write_text(text, "utf-8")
    with pytest.raises(UsageError, match=words):
        import_roster(inbox.book, tmp_path / "r.csv")
    assert people(inbox.book) == before


def test_a_second_file_cannot_give_an_id_to_someone_else(inbox, tmp_path):
    import_roster(inbox.book, plain_roster(tmp_path / "a.csv", [ONA]))
    with pytest.raises(UsageError, match="which Ona Quill has"):
        import_roster(inbox.book, plain_roster(tmp_path / "b.csv", [replace(TEO, sid=ONA.sid)]))
    import_roster(inbox.book, plain_roster(tmp_path / "b.csv", [replace(ONA, last="Varrow")]))
    assert [person.name for person in people(inbox.book)] == ["Ona Varrow"]


def test_the_command_imports_replaces_and_shows(inbox, tmp_path):
    def roster(*arguments):
        command = [sys.executable, "-m", "grader", "roster", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    inbox.collect(in_folder(TEO.sid, "t"))
    assert "4, of whom 4 new" in roster(plain_roster(tmp_path / "r.csv")).stdout
    replaced = roster(plain_roster(tmp_path / "r.csv", [replace(ONA, first="[bold]\x1b[2J")]), "--replace")
    assert "On the roster: 1" in replaced.stdout
    assert TEO.sid in replaced.stderr
    assert "[bold]\\x1b[2J Quill" in roster().stdout
    assert inbox.tags() == {TEO.sid: "t"}
