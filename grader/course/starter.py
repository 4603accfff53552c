"""The reference solution and the starter, as Python text. A notebook's text has a heading before each cell."""

import ast

from grader.course.folder import Assignment
from grader.course.markers import cut, lies_on
from grader.course.notebook import as_text
from grader.errors import UsageError, listing
from grader.runtime.loader.name_usage import scan
from grader.runtime.loader.parsing import Unit, parse


def reference_source(assignment: Assignment) -> str:
    if assignment.notebook:
        return as_text(assignment.notebook.solved)
    try:
        return assignment.reference_path.read_text("utf-8-sig") if assignment.has_code else ""
    except UnicodeDecodeError as error:
        raise UsageError(f"{assignment.reference_path} is not UTF-8 ({error.reason}). Save it as UTF-8.") from None


def starter_source(assignment: Assignment) -> str:
    if assignment.notebook:
        return as_text(assignment.notebook.starter)
    return cut(reference_source(assignment), assignment.reference_path).starter if assignment.has_code else ""


def as_work_file(assignment: Assignment, source: str) -> tuple[str, bytes]:
    """The name and content of the file that a student with this text would hand in."""
    if assignment.notebook and (content := assignment.notebook.with_text(source)):
        return assignment.work_file, content
    return f"{assignment.name}.py", source.encode()


def finished_methods(assignment: Assignment) -> list[str]:
    """The methods of graded classes that students are given whole, as they would be if a marker were forgotten.

    Raises UsageError if an estimator leaves nothing to write but `__init__`.
    """
    source, subjects, found = reference_source(assignment), assignment.config.subjects, list[str]()
    hidden = cut(source, assignment.reference_path, may_lack_markers=True).solution_lines

    body = [node for node in parse(Unit("", "", source), []) if isinstance(node, ast.stmt)]
    helpers = {name for node in body if lies_on(node, hidden) for name in scan([node]).binds}
    for node in (node for node in body if isinstance(node, ast.ClassDef) and node.name in subjects):
        methods = [one for one in node.body if isinstance(one, ast.FunctionDef) and not one.name.startswith("__")]
        whole, names = [one.name for one in methods if not lies_on(one, hidden)], scan([node])
        if (
            "fit" in whole
            and len(whole) == len(methods)
            and helpers.isdisjoint((names.reads | names.reads_later) - {node.name})
        ):
            raise UsageError(
                f"{assignment.name} was not released. Students would get {listing(whole)} of {node.name} whole, which"
                " gives the answer away. Put what they must write between `### BEGIN SOLUTION` and `### END SOLUTION`."
            )
        found += [f"{node.name}.{name}" for name in whole]
    return found
