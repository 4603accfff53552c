"""Mark written answers and plots by keyboard, in Chromium against the real site, and time each next answer.

    python -m benchmarks.marking [STUDENTS]

Exits with status 1 if a mark is not what the keys said.
"""

import json
import random
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.site import new_site, ready, require, spread, time_page
from grader.gradebook.answers import store_answers
from grader.gradebook.marks import class_marks
from grader.gradebook.parts import part_named
from grader.gradebook.rubrics import add_item
from grader.gradebook.store import Gradebook
from grader.intake.submission import Submission, Work
from grader.reports.feedback import write_pages
from tests.web.harness import Visitors, chromium, sign_in
from tests.web.written import png, shown

NAME, ANSWERS = "first_models", 100
_WORDS = (
    "the error on train is smaller because each rating helped to form offset that predicts it so part of its noise was"
    " fitted while no holdout row had this advantage and new users are unseen too we quote model mean weight overfits"
)
_FORMULAS = (r"$\hat\mu = \frac{1}{n}\sum_i y_i$", r"$\sqrt{E[(y-\hat y)^2]}$", "`errors.loc[1]`", "**overfitting**")
# From the key to the frame after the one that draws the next answer.
_STOPWATCH = """
window.times = [];
addEventListener("keydown", (event) => { if (event.key === "Enter") window.pressed = event.timeStamp }, true);
new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - pressed))))
  .observe(document.documentElement, { childList: true });
"""


def fill_class(site: Visitors, book: Gradebook, students: int) -> None:
    """Three attempts each. The answers have 40 to 200 words, and one in ten is nearly a copy of another."""
    assignment, chance, texts = site.course.assignment(NAME), random.Random(0), [["It", "overfits."]]
    site.hand_in("s0", assignment.reference_path.read_bytes(), NAME, f"{NAME}.ipynb")
    result, versions = book.result(book.attempts(NAME)[0], "quiz"), book.standing_versions(NAME, "quiz")
    document = json.loads((assignment.release_dir / f"{NAME}.ipynb").read_bytes())
    cells = {cell["metadata"].get("nbgrader", {}).get("grade_id"): cell for cell in document["cells"]}
    with book.transaction():
        for number in range(1, students):
            own = chance.choices([*_WORDS.split(), *_FORMULAS], k=chance.randint(40, 200))
            texts.append([*chance.choice(texts), str(number)] if number % 10 == 0 else own)
            cells["which_error"]["source"] = " ".join(texts[-1])
            cells["loss_plot"]["source"] = f"grid = np.linspace(1, 5, {number})\nplt.plot(grid, losses)\nplt.show()"
            cells["loss_plot"]["outputs"] = [shown("image/png", png(number % 5))]
            for turn in range(3):
                cells["data"]["source"] = f"n_users = {turn}"
                files = {f"{NAME}.ipynb": json.dumps(document).encode()}
                work, when = Work(files=files, entry=f"{NAME}.ipynb"), datetime.now(UTC) - timedelta(hours=3 - turn)
                submission = Submission(student=f"s{number}", work=work, submitted_at=when)
                book.record(book.add_attempt(NAME, submission), "quiz", result, "copied", versions)
    start = time.perf_counter()
    store_answers(book, assignment, attempts := book.attempts(NAME))
    print(f"  finding the answers, as grading does: {1000 * (time.perf_counter() - start) / len(attempts):.1f} ms each")
    write_pages(assignment, "quiz", class_marks(book, NAME, "quiz"))


def mark(page: Any, site: Visitors, book: Gradebook, name: str) -> None:
    """Every third answer gets two items."""
    part = part_named(book, NAME, name)
    for text in ("Vague", "Wrong word"):
        add_item(book, part, text, 0.25, takes_off=True)
    page.goto(f"{site.address}/staff/{NAME}/answer?part={name}")
    page.evaluate(_STOPWATCH)
    keys, wanted = 0, {}
    for number in range(ANSWERS):
        student = book.attempt(int(page.locator("[data-answer]").get_attribute("data-answer"))).student
        pressed, wanted[student] = (["3", "4"], part.max_points - 0.5) if number % 3 == 2 else (["1"], part.max_points)
        for key in (*pressed, "Enter"):
            page.keyboard.press(key)
            keys += 1
        while page.evaluate("times.length") <= number:
            time.sleep(0.02)
    print(f"  {name}: {keys} keys for {ANSWERS} answers, of which {ANSWERS // 3} got a second item")
    times = [one / 1000 for one in page.evaluate("times")]
    print(f"    from Enter to the next answer: {spread(times)}, which was number {times.index(max(times)) + 1}")
    given = {m.student: one.points for m in class_marks(book, NAME, "quiz") for one in m.parts if one.name == name}
    require(len(wanted) == ANSWERS and wanted.items() <= given.items(), "each was shown once, and has its mark")


def main() -> None:
    students = int(sys.argv[1]) if sys.argv[1:] else 2000
    with new_site(students, NAME) as site, ready(site), Gradebook(site.course) as book, chromium() as browser:
        fill_class(site, book, students)
        sign_in(page := browser.new_page(), site, "ta")
        for name in ("which_error", "loss_plot"):
            mark(page, site, book, name)
        print("  first visit and median of 5 more, in ms")
        for path in ("", "/marking", "/question?part=which_error", "/whole?attempt=9", "/manage", "/similarity"):
            time_page(site.browser("ta"), f"/staff/{NAME}{path}")


if __name__ == "__main__":
    main()
