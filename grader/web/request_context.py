"""One request as a page sees it: who is asking, what they sent, and what they may be shown."""

import hmac
import json
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote, urlencode

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from grader.course.folder import Assignment, Course, Split
from grader.errors import UsageError
from grader.gradebook.access import User
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import Mark, class_marks
from grader.gradebook.parts import parts_of
from grader.gradebook.regrade_requests import count_unanswered
from grader.gradebook.states import AssignmentState, class_split, closed_at, state_of, student_split, student_state
from grader.gradebook.store import Attempt, Gradebook
from grader.reports.feedback import refresh_pages
from grader.reports.pages import environment
from grader.tabular.cell_parsing import parse_number
from grader.web.answer_queue import Claims
from grader.web.background_regrade import BackgroundRegrade
from grader.web.forms import RefusedForm, edited_fields, tidy
from grader.web.grading_queue import GradingQueue
from grader.web.leaderboard import Leaderboards, ranked_subjects

TEMPLATES = Path(__file__).with_name("templates")
MAX_UPLOAD_BYTES = 50_000_000
NO_SUCH_PAGE = "There is no such page."

# If a page returns a future, the middleware waits for it and then calls the page again.
ResponseOrWait = Response | Future[None]

redirect = partial(RedirectResponse, status_code=303)


@dataclass
class Site:
    course: Course
    queue: GradingQueue
    leaderboards: Leaderboards = field(default_factory=Leaderboards)
    claims: Claims = field(default_factory=Claims)
    # By assignment: the latest regrade that staff started here.
    regrades: dict[str, BackgroundRegrade] = field(default_factory=dict)
    # By browser session: what its next page says has just been done.
    confirmations: dict[str, str] = field(default_factory=dict)

    @property
    def cookie(self) -> str:
        # Cookies ignore the port, and one machine may serve several courses.
        return f"session_{self.course.seed('cookie name') % 10**6}"


@dataclass(frozen=True)
class Caller:
    """Whoever sent a request."""

    site: Site
    request: Request
    user: User | None = None
    # Set while a page is shown again because one of its forms was refused.
    refused: RefusedForm = field(default_factory=RefusedForm)

    @property
    def bearer(self) -> str | None:
        """The token of a command-line client, which is answered in JSON."""
        scheme, _, token = self.request.headers.get("authorization", "").partition(" ")
        return token if scheme.lower() == "bearer" else None

    @property
    def session(self) -> str:
        return self.request.cookies.get(self.site.cookie, "")

    @property
    def form_key(self) -> str:
        """The anti-forgery (CSRF) token that this session's forms carry. Another site cannot read or derive it."""
        return hmac.new(self.session.encode(), b"form", "sha256").hexdigest()

    @property
    def is_staff(self) -> bool:
        return self.user is not None and self.user.role == "staff"

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        common = {
            "course": self.site.course,
            "user": self.user,
            "form_key": self.form_key,
            "path": quote(self.request.scope["path"]),
            "query": dict(self.request.query_params),
            "confirmation": self.site.confirmations.pop(self.session, "") if self.request.method == "GET" else "",
            "refused": self.refused,
        }
        return HTMLResponse(environment(TEMPLATES).get_template(template).render(common | values), status)


@dataclass(frozen=True, kw_only=True)
class RequestContext(Caller):
    """A request that has passed the middleware's checks, with its form and an open gradebook."""

    book: Gradebook
    form: FormData
    # When the last byte came in.
    arrived: datetime
    may_wait: bool

    @property
    def who(self) -> str:
        assert self.user, "only a page that requires signing in asks"
        return self.user.id

    def text(self, name: str) -> str:
        value = self.form.get(name)
        return tidy(value) if isinstance(value, str) else ""

    def number(self, name: str, label: str) -> float:
        """`label` names the field in a refusal."""
        with suppress(ValueError):
            if (number := parse_number(self.text(name))) is not None:
                return number
        raise UsageError(f"{self.text(name)!r} cannot be {label}. Give a number, such as 12.5.")

    def edited(self, saved: Mapping[str, str]) -> set[str]:
        """The fields that were edited. Call it in the transaction that stores them, with their present values."""
        return edited_fields(self.form, saved)

    def require_unchanged(self, what: str, saved: object) -> None:
        """Refuse a form that would replace a value which its sender has not seen. Call it in the transaction."""
        if "was" in self.form and self.text("was") != tidy(str(saved or "")):
            raise UsageError(
                f"Nothing was saved, because {what} was changed while you had this page open. It is now"
                f" {f'“{saved}”' if saved else 'not set'}. Send the form again to replace that."
            )

    def done(self, confirmation: str, address: str) -> Response:
        """Go to a page after a change. That page says what was done."""
        if self.bearer is None and confirmation:
            self.site.confirmations[self.session] = confirmation
        return redirect(address)

    def staff_address(self, page: str = "", **query: object) -> str:
        return f"/staff/{quote(self.assignment.name)}{page}" + f"?{urlencode(query)}" * bool(query)

    def file(self, name: str) -> UploadFile | None:
        files = [file for file in self.form.getlist(name) if isinstance(file, UploadFile) and file.filename]
        return files[0] if files else None

    def assignments(self) -> list[Assignment]:
        """The assignments that the caller may see. One with a broken configuration is skipped."""
        found = []
        for name in self.site.course.assignment_names():
            with suppress(HTTPException, UsageError):
                found.append(self._visible(name))
        return found

    def _visible(self, name: str) -> Assignment:
        """A student gets a 404 for an assignment that is not released."""
        course = self.site.course
        if name not in course.assignment_names() or not (self.is_staff or course.release_zip(name).is_file()):
            raise HTTPException(404, NO_SUCH_PAGE)
        return course.assignment(name)

    @cached_property
    def assignment(self) -> Assignment:
        """The assignment that the URL names, or that of the attempt which it names."""
        return self._visible(self.request.path_params.get("name") or self.attempt.assignment)

    @cached_property
    def attempt(self) -> Attempt:
        """The attempt that the URL names. Someone else's attempt gives the same 404 as a missing one."""
        attempt = self.book.attempt(row_id(self.request.path_params["number"]))
        if attempt is None or attempt.student != self.who:
            raise HTTPException(404, NO_SUCH_PAGE)
        return attempt

    @cached_property
    def split(self) -> Split:
        """The half to show. Staff may ask for either with `?split=`; a student may ask only for the quiz half."""
        if self.query("split") == "quiz":
            return "quiz"
        if not self.is_staff:
            return student_split(self.book, self.assignment.name, self.who, self.arrived)
        return "test" if self.query("split") == "test" else class_split(self.book, self.assignment.name)

    def state(self, assignment_name: str) -> AssignmentState:
        """The assignment's state for the caller. A student's extension keeps it open for them."""
        if self.is_staff:
            return state_of(self.book, assignment_name)
        return student_state(self.book, assignment_name, self.who, self.arrived)

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def marks(self, student: str | None = None) -> list[Mark]:
        return self.as_shown(self.assignment.name, class_marks(self.book, self.assignment.name, self.split, student))

    def as_shown(self, assignment_name: str, marks: list[Mark]) -> list[Mark]:
        """Every mark that a student's page shows must pass through here."""
        if self.is_staff:
            return marks
        # A rubric can give the answer away to someone whose extension outlasts the class's time.
        may_still_hand_in = self.state(assignment_name) != state_of(self.book, assignment_name)
        return [mark.for_student(with_published=not may_still_hand_in) for mark in marks]

    @property
    def still_to_finalise(self) -> int:
        """How much work is waiting for its final mark, if those are being shown."""
        return self.site.queue.size(self.assignment.name, "test") if self.split == "test" else 0

    def now_count(self, attempts: list[Attempt]) -> None:
        """See to the marks and pages of attempts that were just handed in or chosen. After closing, both halves."""
        halves: list[Split] = ["quiz", class_split(self.book, self.assignment.name)]
        self.site.queue.add([(one, half) for one in attempts for half in halves if not self.book.standing(one, half)])
        for attempt in attempts:
            refresh_pages(self.book, self.assignment, attempt.student)

    def tab(self, template: str, **values: object) -> Response:
        """One of the assignment's pages, under its heading and tabs."""
        state = self.state(self.assignment.name)
        frame = {
            "state": state,
            "assignment": self.assignment,
            "split": self.split,
            "closed": state != "open" and closed_at(self.book, self.assignment.name),
            "schedule": Schedule(self.book, self.assignment.name),
            "has_leaderboard": bool(ranked_subjects(self.assignment)),
            "has_parts": bool(self.assignment.config.by_hand or parts_of(self.book, self.assignment.name)),
            "unanswered": count_unanswered(self.book, self.assignment.name) if self.is_staff else 0,
            "still_to_finalise": self.still_to_finalise,
            "now": self.arrived,
        }
        return self.page(template, **frame | values)


def row_id(text: str) -> int:
    """The number in an address or a form. It is 0, which no row has, if the text is no such number."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else 0


def json_reply(document: object, status: int = 200) -> Response:
    """A JSON response, indented and in ASCII because it is mostly read in a terminal."""
    return Response(json.dumps(document, indent=2) + "\n", status, media_type="application/json")


def download(content: bytes, file_name: str) -> Response:
    disposition = f"attachment; filename*=utf-8''{quote(file_name, safe='')}"
    return Response(content, headers={"content-disposition": disposition}, media_type="application/octet-stream")
