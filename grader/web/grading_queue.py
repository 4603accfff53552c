"""Grade stored attempts in background threads.

The queue is kept in memory. A periodic sweep of the gradebook adds any ungraded attempt, so a restart loses nothing.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Self

from grader.course.folder import Assignment, Course, Split
from grader.errors import UsageError
from grader.gradebook.store import Attempt, Gradebook
from grader.gradebook.uploads import ungraded
from grader.workflows.marking import Marker, grade_attempts

_SWEEP_SECONDS = 30
_log = logging.getLogger(__name__)

QueuedAttempt = tuple[Attempt, Split]


class GradingQueue:
    def __init__(self, course: Course, marker: Callable[[Assignment, Split], Marker], threads: int) -> None:
        self.course = course
        self.marker = marker
        # For staff: why an assignment's work cannot be graded at the moment.
        self.errors: dict[str, str] = {}
        self._changed = threading.Condition()
        self._stopped = threading.Event()
        self._waiting: dict[tuple[bool, int, int], QueuedAttempt] = {}
        self._unfinished: dict[QueuedAttempt, Future[None]] = {}
        self._by_student: Counter[str] = Counter()
        # For each job that is being graded: its student, and any teammates who share the upload.
        self._running: dict[QueuedAttempt, set[str]] = {}
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._sweep, *[self._work] * threads)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        with self._changed:
            self._changed.notify_all()

    def add(self, jobs: Iterable[QueuedAttempt]) -> None:
        with self._changed:
            for attempt, split in jobs:
                if (attempt, split) not in self._unfinished:
                    self._unfinished[attempt, split] = done = Future[None]()
                    done.set_running_or_notify_cancel()  # A visitor who stops waiting must not cancel it.
                    # Quiz results go first, since students wait for them, and then students with fewer jobs queued.
                    self._waiting[split == "test", self._by_student[attempt.student], attempt.id] = attempt, split
                    self._by_student[attempt.student] += 1
            self._changed.notify_all()

    def completion(self, attempt: Attempt, split: Split) -> Future[None] | None:
        """A future that is done once the attempt is graded. None if it is neither waiting nor being graded."""
        return self._unfinished.get((attempt, split))

    def ahead_of(self, attempt: Attempt, split: Split) -> int | None:
        """How many jobs will start before this one. None if it is not waiting."""
        with self._changed:
            queue = [self._waiting[place] for place in sorted(self._waiting)]
        return queue.index((attempt, split)) if (attempt, split) in queue else None

    def size(self, assignment_name: str, split: Split | None = None) -> int:
        with self._changed:
            return sum(one.assignment == assignment_name and split in (None, half) for one, half in self._unfinished)

    def _sweep(self) -> None:
        just_started = True
        while not self._stopped.wait(0 if just_started else _SWEEP_SECONDS):
            try:
                with Gradebook(self.course) as book:
                    for name in self.course.assignment_names():
                        jobs = ungraded(book, name, after_errors=True)
                        self.add(jobs if just_started else self._worth_trying(book, name, jobs))
            except Exception:
                _log.exception("The gradebook could not be searched for ungraded work.")
            just_started = False

    def _worth_trying(self, book: Gradebook, name: str, jobs: list[QueuedAttempt]) -> list[QueuedAttempt]:
        """Work that met a grader error waits for other checks, data or libraries than it met that under."""
        failed = {job: record.versions for job in jobs if (record := book.standing(*job))}
        with suppress(UsageError):  # The assignment is still being repaired.
            today = self.marker(self.course.assignment(name), "quiz").versions if failed else ""
            return [job for job in jobs if failed.get(job) != today]
        return [job for job in jobs if job not in failed]

    def _work(self) -> None:
        with Gradebook(self.course) as book:
            while job := self._next():
                attempt, split = job
                self._grade(book, attempt, split)
                with self._changed:
                    self._by_student[attempt.student] -= 1
                    done = self._unfinished.pop(job)
                    del self._running[job]
                    self._changed.notify_all()
                done.set_result(None)

    def _next(self) -> QueuedAttempt | None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopped.is_set() or self._first_free())
            if self._stopped.is_set() or not (place := self._first_free()):
                return None
            attempt, _ = job = self._waiting.pop(place)
            sharing = (one for one, _ in self._waiting.values() if one.receipt and one.is_same_upload(attempt))
            self._running[job] = {attempt.student, *(one.student for one in sharing)}
            return job

    def _first_free(self) -> tuple[bool, int, int] | None:
        """One student or team holds at most one worker, so that their endless loops keep nobody else waiting."""
        busy = set[str]().union(*self._running.values())
        return min((place for place, (one, _) in self._waiting.items() if one.student not in busy), default=None)

    def _grade(self, book: Gradebook, attempt: Attempt, split: Split) -> None:
        name = attempt.assignment
        try:
            assignment = self.course.assignment(name)
            list(grade_attempts(book, assignment, self.marker(assignment, split), [attempt], attempt.student))
            self.errors.pop(name, None)
        except Exception as error:
            cause = str(error) if isinstance(error, UsageError) else repr(error)
            if self.errors.get(name) != cause and not self._stopped.is_set():
                unexpected = not isinstance(error, UsageError)
                _log.error("%s cannot be graded, and will be tried again: %s", name, cause, exc_info=unexpected)
            self.errors[name] = cause
