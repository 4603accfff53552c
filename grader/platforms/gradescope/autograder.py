"""Grade one submission inside Gradescope's container, from the course that `build.py` exported.

Students read the `results.json` that this writes, so it omits the staff-only fields `detail` and `exact`.
"""

import json
import logging
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import psutil

from grader.checks.sealed_score import SealedScore
from grader.course.folder import Assignment, Course, ExportedCourse, Split, write_atomically
from grader.errors import UsageError, listing
from grader.grading import worker
from grader.grading.batch import describe_job
from grader.grading.result import CheckResult, Result, add_points
from grader.intake.entry import Wanted
from grader.intake.files import on_disk
from grader.intake.submission import Work
from grader.intake.work import read_work
from grader.sandbox.deadline import Deadline
from grader.sandbox.fork_client import ONE_THREAD

# Longer examples would bury the rest of the feedback, as the platform cannot fold them away.
_MAX_CODE = 4000
SETTINGS_FILE = ".private/autograder.json"
SETTINGS_FORMAT = 1

_DEFAULT_CONTAINER_MB = 768
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# The memory that the grader and the fork server take, and how many copies of the data they hold.
_OWN_MB, _DATA_COPIES = 320, 12
# For the libraries' code, and for what a process can allocate between two polls.
_RESERVE_MB = 100
_MIN_MB = 64
_POLL_SECONDS = 0.01
# A native library that is refused memory may crash, or exit.
_SIGNS_OF_LOW_MEMORY = ("memory limit", "MemoryError", "crashed the Python process", "ended the Python process")
# The rest of Gradescope's time-out is for starting Python, and for the grader's own work after the last stop.
_USABLE_TIME = 0.9


class AutograderSettings(msgspec.Struct, frozen=True):
    format: int
    assignment: str
    split: Split
    data_bytes: int
    timeout_minutes: float


class ContainerCourse(ExportedCourse):
    """The course in the container, with a memory limit that fits."""

    @cached_property
    def settings(self) -> AutograderSettings:
        return msgspec.json.decode((self.root / SETTINGS_FILE).read_bytes(), type=AutograderSettings)

    def assignment(self, name: str) -> Assignment:
        assignment = super().assignment(name)
        room = container_mb() - _OWN_MB - _RESERVE_MB - (_DATA_COPIES * self.settings.data_bytes >> 20)
        if room < _MIN_MB:
            raise UsageError(
                f"A container of {container_mb()} MB is too small for the data of {name}. "
                f"In the autograder's settings, give it at least {container_mb() - room + 256} MB."
            )
        limits = assignment.config.limits
        limits = msgspec.structs.replace(limits, memory_mb=min(limits.memory_mb, room))
        return replace(assignment, config=msgspec.structs.replace(assignment.config, limits=limits))


def container_mb() -> int:
    if stated := os.environ.get("AUTOGRADER_MEMORY_MB"):
        return int(stated)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            if (limit := int(Path(path).read_text())) < psutil.virtual_memory().total:
                return limit >> 20
    return _DEFAULT_CONTAINER_MB


def set_up(root: Path) -> None:
    """While the image is built: compute the thresholds once, and fail now if the assignment cannot be loaded."""
    os.environ.update(ONE_THREAD)
    from grader.grading.suite import Suite

    course = ContainerCourse(root / "source" / "course")
    # The machine that builds the image says nothing of the container's memory.
    _ = Suite(Course.assignment(course, course.settings.assignment), course.settings.split).checks


def grade_submission(root: Path) -> str:
    """Grade the submission, write `results.json`, and return how the work was confined.

    On a grader error no results are written. Gradescope then reports a failed autograder, and not a zero.
    """
    os.environ.update(ONE_THREAD)
    course = ContainerCourse(root / "source" / "course")
    end = time.monotonic() + _USABLE_TIME * 60 * course.settings.timeout_minutes
    assignment = course.assignment(course.settings.assignment)
    work = read_work(on_disk(root / "submission"), Wanted.of(assignment))
    # The quiz half goes first, so that what a student sees at once cannot depend on the time that the test half took.
    halves: list[Split] = ["quiz", "test"] if course.settings.split == "test" else ["quiz"]
    results: dict[Split, Result] = {}
    cut: dict[Split, str] = {}
    with _within_memory(container_mb() - _RESERVE_MB) as crowded:
        for half in halves:
            seconds = (end - time.monotonic()) / (len(halves) - len(results))
            deadline = Deadline(seconds, has_one_subject=len(assignment.config.subjects) == 1)
            results[half] = result = _grade(assignment, half, work, crowded, deadline)
            if deadline.cut and any(check.outcome != "passed" for check in result.checks):
                cut[half] = listing([name or "the loading of the file" for name in dict.fromkeys(deadline.cut)])
    quiz, test = results["quiz"], results.get("test")
    memory_mb, promised_mb = (
        one.config.limits.memory_mb for one in (assignment, Course.assignment(course, assignment.name))
    )
    if memory_mb < promised_mb and any(map(_ran_out_of_memory, results.values())):
        raise UsageError(
            f"This work ran out of memory or crashed at {memory_mb} MB, and the handout allows {promised_mb} MB, so no"
            f" mark was given. In the autograder's settings, give it {container_mb() + promised_mb - memory_mb} MB,"
            " and regrade."
        )
    remarks = [f"On Gradescope your code has {memory_mb} MB of memory."] if memory_mb < promised_mb else []
    write_atomically(root / "results" / "results.json", gradescope_results(assignment, quiz, test, remarks, cut))
    for half, names in cut.items():
        logging.getLogger(__name__).warning(
            f"Cut short on the {half} half: {names}. That mark may be too low, since the time-out of"
            f" {course.settings.timeout_minutes:g} min left less time than the handout allows. Give the autograder more"
            " CPU, or set a longer time-out and export it again with --timeout. Then regrade."
        )
    return quiz.sandbox


def _ran_out_of_memory(result: Result) -> bool:
    """Whether that may have cost a point. Work that only pretends so gets no mark, and gains nothing."""
    lost = [f"{check.message} {check.detail}" for check in result.checks if check.outcome != "passed"]
    return bool(lost) and any(sign in text for sign in _SIGNS_OF_LOW_MEMORY for text in (*lost, *result.notes))


def _grade(assignment: Assignment, split: Split, work: Work, crowded: threading.Event, deadline: Deadline) -> Result:
    result = worker.grade(replace(describe_job(assignment, split, confine=True), deadline=deadline), work)
    if errors := [check for check in result.checks if check.outcome == "grader_error"]:
        raise UsageError(
            f"The grader failed on {errors[0].id}, so no mark was given. Correct the assignment, export it again "
            f"and regrade.\n{errors[0].detail}"
        )
    if crowded.is_set() and result.was_killed:
        raise UsageError(
            f"This work keeps to its memory limit, but its processes together do not fit in {container_mb()} MB, so "
            "no mark was given. Give the autograder more memory in its settings, and regrade."
        )
    return result


@contextmanager
def _within_memory(max_mb: int) -> Iterator[threading.Event]:
    """Kill one of a submission's processes if together they would exceed the container's memory.

    There are up to three, and each may keep to its own limit. The event is set once one has been killed.
    """
    finished, crowded = threading.Event(), threading.Event()

    def watch() -> None:
        with suppress(PermissionError):  # This thread must get the CPU while a submission is filling memory.
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), -20)
        parents: dict[int, int] = {}
        while not finished.wait(_POLL_SECONDS):
            with suppress(psutil.Error, OSError):  # A process may end at any moment.
                # Asking for every process's parent each time would take longer than the interval.
                parents = {pid: parents.get(pid) or _parent_of(pid) for pid in psutil.pids()}
                for warm in (pid for pid in parents if parents[pid] == os.getpid()):
                    if excess := _process_to_kill(warm, [pid for pid in parents if parents[pid] == warm], max_mb << 20):
                        crowded.set()
                        excess.kill()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield crowded
    finally:
        finished.set()
        watcher.join()


def _process_to_kill(warm_parent: int, submissions: list[int], max_bytes: int) -> psutil.Process | None:
    inherited = _private_bytes(warm_parent)  # A fork shares what its parent has.
    grown = {pid: _private_bytes(pid) - inherited for pid in submissions}
    grown = {pid: size for pid, size in grown.items() if size > 0}
    if not grown or _private_bytes(os.getpid()) + inherited + sum(grown.values()) <= max_bytes:
        return None
    # An idle process is killed first. A check that needed it runs again in a fresh process.
    large = [psutil.Process(pid) for pid in grown if grown[pid] >= max(grown.values()) / 4]
    return max(large, key=lambda process: (process.status() != psutil.STATUS_RUNNING, grown[process.pid]))


def _parent_of(pid: int) -> int:
    with suppress(psutil.Error):
        return psutil.Process(pid).ppid() or -1
    return -1


def _private_bytes(pid: int) -> int:
    memory = psutil.Process(pid).memory_info()
    return memory.rss - memory.shared


def gradescope_results(
    assignment: Assignment, quiz: Result, test: Result | None, remarks: list[str], cut: Mapping[Split, str]
) -> bytes:
    """Given a `test` result, that sets the mark and is hidden until grades are published; `quiz` is then feedback.

    `cut` names, by half, what was stopped for lack of time.
    """
    marked = test or quiz
    if quiz.score is None or marked.score is None:
        raise ValueError("a grader error has no score, and must not be written as a zero")
    lines = [f"Provisional mark, on the quiz half: {quiz.score:g} / {quiz.max_score:g}."]
    if "quiz" in cut:
        lines.append("Grading was cut short, so that mark may be too low. See the first entry below.")
    tests = [*_entries(quiz, "Feedback: " if test else "", "visible", cut.get("quiz"), scored=not test)]
    if test:
        lines.append("Your final mark comes from the test half and other examples. It shows once grades are published.")
        tests += _entries(test, "Final: ", "after_published", cut.get("test"), scored=True)
    document = {
        "score": marked.score,
        "output": "\n\n".join([*lines, *quiz.notes, *remarks]),
        **dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text"),
        "visibility": "after_published" if test else "visible",
        "stdout_visibility": "hidden",
        "tests": [entry | {"number": str(number)} for number, entry in enumerate(tests, start=1)],
        "leaderboard": _leaderboard(assignment, quiz, marked),
    }
    return json.dumps(document, allow_nan=False, indent=1).encode()


def _entries(
    result: Result, prefix: str, visibility: str, cut: str | None, *, scored: bool
) -> Iterator[dict[str, Any]]:
    """One entry for each definition, because a hundred separate checks would bury the few that failed."""
    if cut:
        yield {
            "name": f"{prefix}Cut short, so this mark may be too low",
            "status": "failed",
            "output": f"To finish within Gradescope's time-out, the autograder stopped {cut} before the handout's time"
            " limits were reached. What that kept from being checked has no points yet. Make your code quicker and"
            " submit again, or ask the course staff to regrade it with more time.",
            "visibility": visibility,
        }
    for subject, checks in result.by_subject().items():
        points, most = add_points(c.points for c in checks), add_points(c.max_points for c in checks)
        figures = [_figures(score) for score in result.sealed if score.subject == subject]
        yield {
            "name": prefix + (subject or "The file") + ("" if scored or not most else f" ({points:g} / {most:g})"),
            **({"score": points, "max_score": most} if scored else {}),
            "status": "passed" if all(check.outcome == "passed" for check in checks) else "failed",
            "output": "\n\n".join([*_verdicts(checks), *figures]),
            "visibility": visibility,
        }


def _verdicts(checks: list[CheckResult]) -> Iterator[str]:
    blocked: dict[str, list[CheckResult]] = defaultdict(list)
    for check in checks:
        if check.outcome == "failed":
            yield f"Failed{_cost([check])}: {check.title}\n{check.message}\nHint: {check.hint}"
            if 0 < len(check.code) <= _MAX_CODE:
                yield f"To see it, paste this below your code:\n\n{check.code}"
        elif check.outcome == "blocked":
            blocked[check.message].append(check)
    for message, same in blocked.items():
        what = same[0].title if len(same) == 1 else f"{len(same)} checks"
        yield f"Not judged{_cost(same)}: {what}\n{message}"
    if passed := [f"  {check.title}" for check in checks if check.outcome == "passed"]:
        yield "\n".join(["Passed:", *passed])


def _cost(checks: list[CheckResult]) -> str:
    points = add_points(check.max_points - check.points for check in checks)
    return f" (-{points:g})" if points else ""


def _figures(score: SealedScore) -> str:
    groups = [group for group in (score.overall, *score.groups) if group.shown is not None]
    shown = ", ".join(f"{group.name.replace('_', ' ')} {group.shown}" for group in groups)
    return f"{score.metric} on the sealed rows: {shown or 'too few rows to show'}"


def _leaderboard(assignment: Assignment, quiz: Result, marked: Result) -> list[dict[str, Any]]:
    """Gradescope cannot hide a leaderboard entry, so these are always the quiz half's rounded figures."""
    if not (quiz.is_free_of_leaks and marked.is_free_of_leaks):
        return []
    return [
        {"name": f"{score.subject} {score.metric}", "value": shown, "order": "asc" if score.lower_is_better else "desc"}
        for score in quiz.sealed
        if assignment.config.subjects[score.subject].tiers
        and (shown := score.overall.shown) is not None
        and math.isfinite(shown)
    ]
