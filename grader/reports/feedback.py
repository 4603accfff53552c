"""One self-contained page of feedback for a student."""

import hashlib
import re

from grader.course.folder import Assignment, Split
from grader.gradebook.marks import Mark

# Lower case only, because many file systems ignore case; and none of the names that Windows reserves.
_SAFE_AS_IT_IS = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z0-9][a-z0-9_.@-]{0,79}")


def page_name(student: str) -> str:
    """A file name that is safe on every system, and differs for different ids."""
    if _SAFE_AS_IT_IS.fullmatch(student):
        return f"{student}.html"
    readable = "_".join(re.findall(r"[A-Za-z0-9]+", student))[:40] or "student"
    return f"{readable}~{hashlib.sha256(student.encode(errors='surrogatepass')).hexdigest()[:16]}.html"


def feedback_page(assignment: Assignment, split: Split, mark: Mark) -> str:
    """Render the page. The gradebook that the mark came from must still be open."""
    from grader.reports.pages import environment  # A run that has no page to write need not load Jinja.

    return environment().get_template("feedback.html").render(assignment=assignment, split=split, mark=mark)
