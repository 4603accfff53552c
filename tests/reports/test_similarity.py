import ast
import builtins
import keyword
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.course.starter import starter_source
from grader.gradebook.marks import class_marks
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from grader.intake.submission import Submission, Work
from grader.reports.code_shape import shapes, statements
from grader.reports.similar_pairs import ComparedWork, Comparison
from grader.reports.similarity import ReferenceCopies, flag_reference_copies
from tests.gradebook.marked import run
from tests.helpers import upload_work
from tests.intake.downloads import notebook, write_table

NAMES = ["baselines", "regression", "validation", "your_rs"]


def module(source, name="work.py"):
    return Work(files={name: source.encode()}, entry=name)


def disguised(source):
    """With other names and docstrings, no comments, another layout and the definitions in reverse order."""
    tree = ast.parse(source)
    private = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name[0] == "_"}
    for node in ast.walk(tree):
        for field in ("id", "arg", "name", "attr"):
            name = getattr(node, field, None)
            if isinstance(name, str) and not hasattr(builtins, name) and name != "self":
                setattr(node, field, f"my{name[::-1]}" if field in ("id", "arg") or name in private else name)
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            node.body[0].value.value = "All my own work.\nHonestly."
    tree.body.reverse()
    return ast.unparse(tree)


def original(seed, lines=15):
    """Code that shares nothing with that of another seed."""
    return "".join(f"x = np.f{seed}_{line}(a[0] + b).g{seed}_{line}(c) * 2\n" for line in range(lines))


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_of_the_reference_is_seen_through_any_disguise(course, name):
    assignment = course.assignment(name)
    reference, copies = assignment.reference_path.read_text(), ReferenceCopies(assignment)
    cells = ["!pip install pandas # it's needed", *disguised(reference).split("\n\n"), "oops(", original(1, 200)]
    helper = Work(files={"main.py": b"from lib import *", "lib.py": reference.encode()}, entry="main.py")
    assert copies.is_copy(module("\ufeff" + reference.replace("\n", "\r\n")))
    assert copies.is_copy(module(disguised(reference)))
    assert copies.is_copy(module(notebook(*cells), "work.ipynb"))
    assert copies.is_copy(helper)
    assert not copies.is_copy(module(starter_source(assignment)))
    assert not copies.is_copy(module("not a notebook", "work.ipynb"))


def test_an_edited_copy_gives_itself_away_by_its_names(course):
    assignment = course.assignment("baselines")
    edited = assignment.reference_path.read_text().replace(".tolist()", "").replace("np.int64", "int")
    assert ReferenceCopies(assignment).is_copy(module(edited))
    assert not ReferenceCopies(assignment).is_copy(module(disguised(edited)))


@pytest.mark.parametrize("name", NAMES)
def test_independent_work_is_not_flagged(course, shared, name):
    copies = ReferenceCopies(course.assignment(name))
    paths = sorted(shared.glob(f"corpus/{name}/*/{name}.py"))
    assert len(paths) >= 20
    assert [path.parent.name for path in paths if copies.is_copy(module(path.read_text()))] == []


def test_flags_are_kept_until_the_reference_changes(course):
    assignment = course.assignment("baselines")
    reference = assignment.reference_path.read_text()
    with Gradebook(course) as book:
        attempts = [
            book.add_attempt("baselines", Submission(student=student, work=module(source)))
            for student, source in {"copier": reference, "honest": original(1)}.items()
        ]
        assert flag_reference_copies(book, assignment, attempts) == attempts[:1]
        book.work = None
        assert flag_reference_copies(book, assignment, attempts) == attempts[:1]
        assert [mark.reference_copy for mark in class_marks(book, "baselines", "quiz")] == [True, False]
        del book.work
        assignment.reference_path.write_text(re.sub(r"np\.(\w+)", r"np.\1_2", reference.replace("return ", "return -")))
        assert flag_reference_copies(book, assignment, attempts) == []


def pairs_in(sources, given=frozenset()):
    comparison = Comparison([ComparedWork((str(number),), source) for number, source in enumerate(sources)], given)
    return [[(pair.first, pair.second) for pair in ring] for ring in comparison.clusters(comparison.closest(0.6))]


def test_starter_code_and_what_most_share_are_ignored():
    starter, lecture = original("starter", 60), original("lecture", 60)
    sources = [lecture + original(seed, 5) for seed in range(5)] + [starter + original(seed, 5) for seed in (5, 6)]
    assert pairs_in(sources) == [[(5, 6)]]
    assert pairs_in(sources, shapes(starter)) == []
    assert pairs_in(["", "# nothing"]) == []


def test_a_ring_is_shown_together_in_a_class_of_several_blocks():
    sources = [original(seed) for seed in range(300)]
    sources[280], sources[290] = sources[3].replace("x =", "renamed ="), original("padding", 90) + sources[3]
    sources[7] = sources[8]
    assert pairs_in(sources) == [[(3, 280), (3, 290)], [(7, 8)]]


def test_the_report_spares_groups_and_keeps_text_as_text(course, monkeypatch):
    monkeypatch.chdir(course.root)
    hostile = original(1) + "print('</pre><script>alert(1)</script>')\n"
    uploads = {
        "<b>ona": (module(hostile), "site"),
        "teo": (module(notebook(hostile), "work.ipynb"), "site"),
        "one_upload_a": (module(original(2)), "submission_7"),
        "one_upload_b": (module(original(2)), "submission_7"),
        "roster_group_a": (module(original(3)), "site"),
        "roster_group_b": (module(original(3)), "site"),
    }
    with Gradebook(course) as book:
        for student, (work, origin) in uploads.items():
            if origin == "site":
                upload_work(book, "baselines", student, work, datetime.now(UTC))
            else:
                book.add_attempt("baselines", Submission(student=student, work=work, origin=origin))
        groups = [["student", "group"], ["roster_group_a", "G"], ["roster_group_b", "G"]]
        import_roster(book, write_table(course.root / "groups.csv", groups))
    assert "Submissions compared: 5. Close pairs: 1." in run("similarity", "baselines").stdout
    page = (course.root / "exports/baselines-similarity.html").read_text()
    assert "&lt;b&gt;ona" in page and "<mark>x = np.f1_3" in page
    assert "<script>" not in page and "one_upload" not in page and "roster_group" not in page
    assert "Close pairs: 2." in run("similarity", "baselines", "--within-groups").stdout


@settings(derandomize=True, database=None, max_examples=200)
@given(st.lists(st.sampled_from([*keyword.kwlist[:12], *"\"'\\\n#([]);. x1é\t", '"""', "'''", "rb"])).map("".join))
def test_any_text_gives_statements_within_its_lines(source):
    assert all(1 <= one.first_line <= one.last_line <= source.count("\n") + 1 for one in statements(source))
