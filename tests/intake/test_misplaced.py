import pytest

from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import LatePolicy, Schedule, set_due, set_late_policy
from grader.gradebook.receiving import set_withdrawn
from grader.intake.entry import Wanted
from grader.intake.submission import Submission, Work
from tests.helpers import read_upload
from tests.intake.downloads import notebook, plain_roster
from tests.intake.samples import DONE, answer

RIDGE = "def rmse(a, b):\n    return 0\n\n\nclass Ridge:\n    pass\n"


@pytest.fixture
def wanted(inbox):
    config = 'title = "Regression"\n[subjects.Ridge]\n[subjects.rmse]\n'
    (inbox.course.root / "assignments/regression/assignment.toml").write_text(config)
    return Wanted.of(inbox.course.assignment("baselines"))


def folders(**sources):
    return {f"{student}/work.py": source for student, source in sources.items()}


def tagged(tag):
    return answer(tag)["baselines.py"]


def test_work_for_another_assignment_is_named_as_such(wanted):
    cells = notebook(RIDGE)
    for name, content in {"baselines.py": RIDGE, "hw.ipynb": cells, "a.py": f"# class UserMeanRS\n{RIDGE}"}.items():
        content = content.encode() if isinstance(content, str) else content
        assert "another assignment, regression" in read_upload(name, content, wanted).problem


@pytest.mark.parametrize("source", [DONE + RIDGE, RIDGE + "class GlobalMeanRs: ...", "class Mine: ...", "rmse = 1"])
def test_helpers_and_misspelt_classes_are_still_graded(wanted, source):
    assert read_upload("baselines.py", source.encode(), wanted).entry == "baselines.py"


def test_a_wrong_download_stores_nothing_and_a_wrong_file_displaces_nothing(inbox, wanted, suffix):
    inbox.collect(folders(a=tagged("a"), b=tagged("b")), suffix)
    before, roster = inbox.book.attempts("baselines"), plain_roster(inbox.course.root / "roster.csv")
    wrong = folders(a=tagged("new"), b=RIDGE, c=RIDGE)
    for files in (wrong, {f"hw2/{name}": RIDGE for name in wrong}):
        with pytest.raises(UsageError, match="nothing was stored"):
            inbox.collect(files, suffix, roster=roster)
    assert inbox.book.attempts("baselines") == before and not Directory(inbox.book).listed
    inbox.collect(folders(a=tagged("new"), b=RIDGE, c=tagged("c")), suffix)
    assert inbox.tags() == {"a": "new", "b": "b", "c": "c"}


def test_withdrawn_work_stays_withdrawn_when_graded_again(inbox):
    inbox.collect(folders(a=tagged("first")), "")
    stray = inbox.write(folders(a=tagged("second"), mail=tagged("stray")), "")
    set_withdrawn(inbox.book, inbox.collect(stray).attempts, True)
    assert [attempt.student for attempt in inbox.collect(stray).attempts] == ["a"]
    assert inbox.tags() == {"a": "first"}


def test_untimed_work_that_replaces_late_work_gets_a_remark(inbox):
    set_due(inbox.book, "baselines", "2021-03-04 23:59 UTC")
    set_late_policy(inbox.book, "baselines", LatePolicy(10))
    inbox.book.add_attempt("baselines", Submission(student="ona", work=Work(), flagged_late=True))
    found = inbox.collect({"ona.py": tagged("mailed")}, "")
    assert Schedule(inbox.book, "baselines").lateness(found.attempts[0]).by is None
    assert "replaces work that was timed or late" in found.remarks[-1]
