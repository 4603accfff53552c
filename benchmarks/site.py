"""Time the submission site on loopback, with real grading in the sandbox.

    python -m benchmarks.site [idle] [rush] [kill] [pages]

Exits with status 1 if an upload is lost, counted twice, marked wrongly or timed from anything but its arrival.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from grader.gradebook.lateness import set_due
from grader.gradebook.marks import attempt_marks, class_marks
from grader.gradebook.states import set_state
from grader.gradebook.store import Gradebook
from grader.gradebook.uploads import ungraded
from grader.intake.submission import Work
from grader.reports.feedback import feedback_page
from grader.workflows.setup import init_course
from tests.helpers import publish, upload_work
from tests.web.harness import Visitors, enrol, serving, until

UPLOADS, SECONDS = 300, 60


@contextmanager
def new_site(students: int, *assignments: str) -> Iterator[Visitors]:
    with tempfile.TemporaryDirectory() as folder:
        course = init_course(Path(folder, "course"))
        for name in assignments:
            publish(course.assignment(name))
        site = Visitors(course, enrol(course, [f"s{number}" for number in range(students)]))
        with site.clients:
            yield site


@contextmanager
def ready(site: Visitors) -> Iterator[Any]:
    with serving(site.course) as server:
        site.address = server.address
        print(f"  {server.stderr.readline().strip()}")
        yield server


def solution(site: Visitors, number: int, name: str = "baselines") -> str:
    """Correct, and distinct, so that no result can be reused."""
    return f"{site.course.assignment(name).reference_path.read_text()}\nNUMBER = {number}\n"


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def spread(times: list[float]) -> str:
    median, high = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"median {median * 1000:,.0f} ms, 95% {high * 1000:,.0f} ms, slowest {max(times) * 1000:,.0f} ms"


def require(holds: bool, claim: str) -> None:
    print(f"  {'yes' if holds else 'NO'}: {claim}")
    if not holds:
        sys.exit(1)


def idle() -> None:
    def to_feedback(number: int) -> None:
        path = site.hand_in(f"s{number}", solution(site, number), "baselines")
        pages.append(browsers[number].get(path).text)

    pages: list[str] = []
    with new_site(10, "baselines") as site, ready(site):
        browsers = [site.browser(f"s{number}") for number in range(10)]
        times = [seconds(partial(to_feedback, number)) for number in range(10)]
    print(f"  upload to feedback page: {spread(times)}; the first took {times[0] * 1000:,.0f} ms")
    require(all("Every check passed" in page for page in pages), "each page shows full marks")


def rush(kill: bool = False) -> None:
    """Uploads start on a fixed schedule, whatever the server does, and each student then waits for their mark."""

    def send(number: int) -> tuple[dict[str, Any], float, float, int]:
        due, client, retries = start + number * SECONDS / UPLOADS, site.terminal(f"s{number}"), 0
        time.sleep(max(0, due - time.time()))
        while True:
            try:
                reply = client.post("/assignments/baselines/upload", files={"file": ("baselines.py", sources[number])})
                break
            except httpx.TransportError:
                retries += 1
                time.sleep(0.5)
        receipt, acknowledged = reply.raise_for_status().json(), time.time()
        while True:
            try:
                if client.get(f"{receipt['feedback']}?wait").json()["score"] is not None:
                    return receipt | {"acknowledged": acknowledged}, acknowledged - due, time.time() - due, retries
            except httpx.TransportError:
                time.sleep(0.5)
            if time.time() > due + 900:
                raise TimeoutError(f"upload {number} was never graded")

    with new_site(UPLOADS, "baselines") as site, ExitStack() as servers, Gradebook(site.course) as book:
        sources = [solution(site, number) for number in range(UPLOADS)]
        server = servers.enter_context(ready(site))
        start = time.time() + 2
        deadline = start + 0.8 * SECONDS
        set_due(book, "baselines", datetime.fromtimestamp(deadline, UTC))
        with ThreadPoolExecutor(UPLOADS) as threads:
            sent = threads.map(send, range(UPLOADS))
            if kill:
                time.sleep(start + SECONDS / 2 - time.time())
                until(lambda: ungraded(book, "baselines", after_errors=True))
                server.kill()
                server.wait()
                left = len(ungraded(book, "baselines", after_errors=True))
                print(f"  killed with {len(book.attempts('baselines'))} uploads stored, {left} of them ungraded")
                servers.enter_context(serving(site.course, port=httpx.URL(site.address).port))
            receipts, waits, feedbacks, retries = zip(*sent, strict=True)
        print(f"  acknowledged: {spread(list(waits))}; {sum(map(bool, retries))} had to retry")
        print(f"  graded: {spread(list(feedbacks))}; the last {time.time() - start:.0f} s after the first upload")
        attempts = book.attempts("baselines")
        marks = {mark.student: mark for mark in attempt_marks(book, "baselines", "quiz", attempts)}
        require(len(attempts) == len(marks) == UPLOADS, f"{UPLOADS} attempts, one for each student")
        require(all(len(book.history(attempt, "quiz")) == 1 for attempt in attempts), "one result for each")
        require(all(mark.score == mark.max_score for mark in marks.values()), "full marks for each")
        arrivals = {one["student"]: datetime.fromisoformat(one["received_at"]).timestamp() for one in receipts}
        require(
            all(arrivals[one["student"]] <= one["acknowledged"] for one in receipts)
            and all(mark.lateness.is_late == (arrivals[who] > deadline) for who, mark in marks.items()),
            f"late only if it arrived late ({sum(mark.lateness.is_late for mark in marks.values())} did)",
        )


def fill_class(site: Visitors, book: Gradebook, students: int, name: str) -> None:
    """Three attempts for everyone, with copies of the real results of right, flawed and unloadable work."""
    right = solution(site, 0, name)
    unloadable = f"class {next(iter(site.course.assignment(name).config.subjects))}("
    for source in (right, right.replace("return self\n", "pass\n"), unloadable):
        site.hand_in("s0", source, name)
    results = [book.result(attempt, "quiz") for attempt in book.attempts(name)]
    versions = book.standing_versions(name, "quiz")
    with book.transaction():
        for number in range(1, students):
            for turn in range(3):
                work = Work(files={f"{name}.py": f"{right}# {number} {turn}".encode()}, entry=f"{name}.py")
                when = datetime.now(UTC) - timedelta(hours=3 - turn)
                attempt, _ = upload_work(book, name, f"s{number}", work, when)
                for split in ("quiz", "test"):
                    book.record(attempt, split, results[(number + turn) % 3], "copied", versions)


def pages() -> None:
    for students in (30, 2000):
        with new_site(students, "baselines", "your_rs") as site, ready(site), Gradebook(site.course) as book:
            for name in ("baselines", "your_rs"):
                fill_class(site, book, students, name)
            student, staff = site.browser("s2"), site.browser("ta")
            attempt, board = book.counting("baselines", "s2")["s2"].id, "/assignments/your_rs/leaderboard"
            tabs = ("", "/student?id=s2", "/report", "/manage", "/export/csv", "/export/json", "/export/feedback")
            print(f"  {students} students: first visit and median of 5 more, in ms")
            for path in ("/", "/assignments/baselines", f"/attempts/{attempt}", board):
                time_page(student, path)
            for path in ("/staff", *(f"/staff/baselines{tab}" for tab in tabs)):
                time_page(staff, path)
            set_state(book, "your_rs", "final")
            time_page(student, f"{board}?split=test")
            assignment, marks = site.course.assignment("baselines"), class_marks(book, "baselines", "quiz")
            times = [seconds(partial(feedback_page, assignment, "quiz", mark)) for mark in marks]
            print(f"    {'a feedback file':<48}{times[0] * 1000:7.0f}{statistics.median(times) * 1000:7.1f}")


def time_page(client: httpx.Client, path: str) -> None:
    first, *rest = (seconds(lambda: client.get(path).raise_for_status()) for _ in range(6))
    size = len(client.get(path).content)
    print(f"    {path:<48}{first * 1000:7.0f}{statistics.median(rest) * 1000:7.0f}{size / 1000:9,.0f} kB")


def main() -> None:
    parts: dict[str, Callable[[], None]] = {"idle": idle, "rush": rush, "kill": partial(rush, True), "pages": pages}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        print(f"{name}: {len(os.sched_getaffinity(0))} cores, load average {os.getloadavg()[0]:.1f} at the start")
        parts[name]()
        print(f"  load average {os.getloadavg()[0]:.1f} at the end")


if __name__ == "__main__":
    main()
