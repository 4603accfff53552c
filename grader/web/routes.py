"""The site's addresses, and who may use each."""

from collections.abc import Mapping
from urllib.parse import quote

from starlette.responses import FileResponse, Response
from starlette.routing import Route

from grader.web import (
    answer_page,
    manage_page,
    marking_pages,
    regrade_page,
    request_pages,
    sign_in,
    staff_actions,
    staff_pages,
    student_pages,
)
from grader.web.middleware import Audience, Page, route
from grader.web.request_context import TEMPLATES, RequestContext, redirect

_TAKE_A_FILE = (student_pages.upload, manage_page.fill_in)


def _page(path: str, audience: Audience, page: Page, forms: Mapping[str, Page] = {}) -> list[Route]:
    """A page, and its forms by their addresses. A visit to a form's address, as after a reload, leads to the page."""

    def back_to_page(context: RequestContext) -> Response:
        parts = {key: quote(value) for key, value in context.request.path_params.items()}
        return redirect(path.format_map(parts) + f"?{context.request.url.query}".removesuffix("?"))

    routes = [route("GET", path, audience, page)]
    for address, action in forms.items():
        routes.append(route("POST", address, audience, action, takes_file=action in _TAKE_A_FILE, form_page=page))
        routes.append(route("GET", address, audience, back_to_page))
    return routes


def _staff_page(path: str, page: Page, **forms: Page) -> list[Route]:
    addresses = {f"/staff/{{name}}/{name.replace('_', '-')}": action for name, action in forms.items()}
    return _page(f"/staff/{{name}}{path}", "staff", page, addresses)


def _script(name: str) -> Route:
    return route("GET", f"/{name}", "anyone", lambda _: FileResponse(TEMPLATES / name, media_type="text/javascript"))


ROUTES = [
    *map(_script, ("site.js", "marking.js")),
    *_page("/", "anyone", student_pages.home, {"/sign-in": sign_in.sign_in}),
    route("POST", "/sign-out", "signed in", sign_in.sign_out),
    route("GET", "/sign-out", "anyone", lambda _: redirect("/")),
    *_page("/assignments/{name}/release", "signed in", student_pages.release),
    *_page("/assignments/{name}/leaderboard", "signed in", student_pages.leaderboard),
    *_page(
        "/assignments/{name}",
        "student",
        student_pages.assignment_page,
        {"/assignments/{name}/upload": student_pages.upload},
    ),
    *_page(
        "/assignments/{name}/requests",
        "student",
        request_pages.own_requests,
        {"/assignments/{name}/ask": request_pages.ask},
    ),
    *_page(
        "/attempts/{number}", "student", student_pages.attempt_page, {"/attempts/{number}/choose": student_pages.choose}
    ),
    *_page("/attempts/{number}/answers", "student", student_pages.answers_page),
    *_page("/staff", "staff", staff_pages.home),
    *_staff_page("", staff_pages.class_page, retry=staff_actions.retry),
    *_staff_page(
        "/student",
        staff_pages.student_page,
        override=staff_actions.override,
        extension=staff_actions.extension,
        choose=staff_actions.choose,
    ),
    *_staff_page("/work", staff_pages.work_zip),
    *_staff_page("/report", staff_pages.report),
    *_staff_page("/similarity", staff_pages.similarity),
    *_staff_page("/marking", marking_pages.overview, publish=marking_pages.publish),
    *_staff_page("/question", marking_pages.question, rubric_item=marking_pages.change_item),
    *_staff_page("/whole", marking_pages.whole_work),
    *_staff_page("/file", marking_pages.file),
    *_staff_page("/answer", answer_page.show, mark=answer_page.save),
    *_staff_page("/requests", request_pages.all_requests),
    *_staff_page("/request", request_pages.one_request, reply=request_pages.reply),
    *_staff_page("/regrade", regrade_page.show, preview=regrade_page.preview, apply=regrade_page.apply),
    *_staff_page(
        "/manage",
        manage_page.show,
        settings=manage_page.settings,
        extend=manage_page.extend,
        fill_in=manage_page.fill_in,
        close=manage_page.close,
        state=manage_page.change_state,
    ),
    *_staff_page("/export/{kind}", manage_page.export),
]
