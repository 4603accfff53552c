"""Show that solutions whose marks are known get those marks, and report each finding."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import get_args
from xml.etree import ElementTree

from grader.course.folder import Split
from grader.course.starter import reference_source, starter_source
from grader.course.variants import Variant, edited, read_pins, read_variants, variant_source
from grader.errors import listing
from grader.grading.batch import CourseCodeGrader
from grader.grading.result import CheckResult, Result, add_points
from grader.intake.submission import Work
from grader.progress import tracked

# A check that is flaky whatever the seed shows only when the same work is graded again and again.
_REFERENCE_RUNS = 4


_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Finding:
    assignment: str
    name: str
    # Empty when all is well.
    problem: str = ""
    remark: str = ""


def junit(findings: list[Finding]) -> bytes:
    root = ElementTree.Element("testsuites")
    for assignment in dict.fromkeys(finding.assignment for finding in findings):
        own = [finding for finding in findings if finding.assignment == assignment]
        failures = sum(bool(finding.problem) for finding in own)
        suite = ElementTree.SubElement(root, "testsuite", name=assignment, tests=str(len(own)), failures=str(failures))
        for finding in own:
            case = ElementTree.SubElement(suite, "testcase", classname=assignment, name=finding.name)
            if problem := finding.problem:
                ElementTree.SubElement(case, "failure", message=problem.partition("\n")[0]).text = problem
            if finding.remark:
                ElementTree.SubElement(case, "system-out").text = finding.remark
    return _NOT_XML.sub("?", ElementTree.tostring(root, "unicode", xml_declaration=True)).encode()


@dataclass(frozen=True)
class _Known:
    name: str
    work: Work
    expected: Variant


def known_solutions(course_code: CourseCodeGrader, seeds: int) -> Iterator[Finding]:
    assignment = course_code.assignment
    original = _Known("the reference earns full marks", course_code.work_of(reference_source(assignment)), Variant())
    known = [original] * _REFERENCE_RUNS
    for name, variant in read_variants(assignment).variants.items():
        title = f"variant {name} {'fails just the checks it should' if variant.fails else 'earns full marks'}"
        known.append(_Known(title, _work_of(course_code, name, variant), variant))
    rounds: list[tuple[Split, str]] = [
        ("quiz", ""),
        ("test", ""),
        *(("quiz", f"seed {n}") for n in range(3, seeds + 1)),
    ]
    problems: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for number, (split, salt) in enumerate(rounds[:seeds], 1):
        results = course_code.grade(((case, case.work) for case in known), split, salt)
        for case, result in tracked(results, len(known), f"Known solutions, seed {number} of {seeds}"):
            problem = _departure(case.expected, result) or (_unsteady(result) if case is original else "")
            problems[case.name].append((salt or f"{split} examples", problem))
    for title in dict.fromkeys(case.name for case in known):
        yield Finding(assignment.name, title, next((f"{where}: {what}" for where, what in problems[title] if what), ""))
    flaky = [title for title, runs in problems.items() if len({bool(problem) for _, problem in runs}) > 1]
    problem = f"A check is flaky, or a threshold too close. True in some runs only: {'; '.join(flaky)}."
    yield Finding(assignment.name, f"marks hold across {seeds} seeds", problem if flaky else "")


def _work_of(course_code: CourseCodeGrader, name: str, variant: Variant) -> Work:
    """In a contest without code, the edits are to the text of the predictions."""
    assignment = course_code.assignment
    if assignment.has_code:
        return course_code.work_of(variant_source(assignment, name, variant), variant.anchor)
    work = course_code.work_of("", variant.anchor)
    text = edited(assignment, name, variant, work.files[work.entry].decode(), work.entry)
    return Work(files=work.files | {work.entry: text.encode()}, entry=work.entry)


def _departure(expected: Variant, result: Result) -> str:
    def is_named(check: CheckResult, patterns: list[str]) -> bool:
        return any(fnmatchcase(check.id, pattern) for pattern in patterns)

    for check in result.checks:
        if check.outcome == "grader_error":
            return f"{check.id} is broken, or the reference itself fails it:\n{check.detail[-1500:]}"
    lost = [check for check in result.checks if check.outcome != "passed"]
    named = {check.id for check in lost if is_named(check, expected.fails + expected.may_fail)}
    if extra := [check for check in lost if not named & {check.id, check.blocked_by}]:
        return f"it loses {', '.join(check.id for check in extra)}.\n{extra[0].message}"
    if kept := [check.id for check in result.checks if check.outcome == "passed" and is_named(check, expected.fails)]:
        return f"it passes {', '.join(kept)}, which is too weak to catch it."
    if unknown := [pattern for pattern in expected.fails if not any(is_named(check, [pattern]) for check in lost)]:
        return f"no check has the id {unknown[0]}."
    if expected.hint and not any(check.hint == expected.hint for check in lost):
        return "its hint is not shown for it. An earlier variant gives the same results, or no check compares values."
    return ""


def _unsteady(result: Result) -> str:
    return next(
        (f"{check.id} does not simply pass. {check.detail[-1500:]}" for check in result.checks if check.detail), ""
    )


def starter(course_code: CourseCodeGrader) -> Iterator[Finding]:
    assignment = course_code.assignment
    for _, result in course_code.grade([(None, course_code.work_of(starter_source(assignment), None))]):
        earned = list(dict.fromkeys(check.subject or "" for check in result.checks if check.points))
        problem = (
            f"It gets {add_points(check.points for check in result.checks):g} points for {listing(earned)}, so it gives"
            " an answer away. Put what students must write between `### BEGIN SOLUTION` and `### END SOLUTION`."
        ) * bool(earned)
        yield Finding(assignment.name, "the starter earns nothing", problem)


def reference(course_code: CourseCodeGrader) -> Iterator[Finding]:
    """The quick form of what `known_solutions` shows: the reference alone, once on each half."""
    assignment = course_code.assignment
    work = course_code.work_of(reference_source(assignment))
    for split in get_args(Split):
        for _, result in course_code.grade([(None, work)], split):
            if problem := _departure(Variant(), result):
                yield Finding(assignment.name, "the reference earns full marks", f"On the {split} half, {problem}")
                return


def pinned(course_code: CourseCodeGrader) -> Iterator[Finding]:
    name = course_code.assignment.name
    pins = read_pins(course_code.assignment)
    if pins and not course_code.is_confined:
        yield Finding(
            name, "pinned submissions", remark="not run: they are students' code, and there is no sandbox here"
        )
        return
    for label, (pin, files) in pins.items():
        for _, result in course_code.grade([(None, Work(files=files, entry=pin.entry))], pin.split):
            lost = {check.id for check in result.checks if check.outcome != "passed"}
            # A check that earns no points moves no mark by itself.
            worthless = {check.id for check in result.checks if not check.max_points}
            moves = [f"it loses {check}" for check in sorted(lost - worthless - set(pin.loses))]
            moves += [f"it does not lose {check}" for check in sorted(set(pin.loses) - lost)]
            yield Finding(name, f"pinned {label} keeps its agreed marks", "; ".join(moves))
