"""The site's routes, and who may use each of them."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from grader.web import signing_in, staff_actions, staff_pages, student_pages
from grader.web.middleware import refusal, route
from grader.web.request_context import NO_SUCH_PAGE, TEMPLATES, Caller, Site


def build_app(site: Site) -> Starlette:
    def refuse(request: Request, error: Exception) -> Response:
        return refusal(Caller(site, request), error)

    def no_such_page(request: Request, _: Exception) -> Response:
        return refuse(request, HTTPException(404, NO_SUCH_PAGE))

    routes = [
        route("GET", "/", "anyone", student_pages.home),
        route("GET", "/site.js", "anyone", lambda _: FileResponse(TEMPLATES / "site.js", media_type="text/javascript")),
        route("POST", "/sign-in", "anyone", signing_in.sign_in),
        route("POST", "/sign-out", "signed in", signing_in.sign_out),
        route("GET", "/assignments/{name}", "student", student_pages.assignment_page),
        route("GET", "/assignments/{name}/release", "signed in", student_pages.release),
        route("GET", "/assignments/{name}/leaderboard", "signed in", student_pages.leaderboard),
        route("POST", "/assignments/{name}/upload", "student", student_pages.upload, takes_file=True),
        route("GET", "/attempts/{number}", "student", student_pages.attempt_page),
        route("POST", "/attempts/{number}/choose", "student", student_pages.choose),
        route("GET", "/staff", "staff", staff_pages.home),
        route("GET", "/staff/{name}", "staff", staff_pages.class_page),
        route("GET", "/staff/{name}/student", "staff", staff_pages.student_page),
        route("GET", "/staff/{name}/work", "staff", staff_pages.work_zip),
        route("GET", "/staff/{name}/report", "staff", staff_pages.report),
        route("GET", "/staff/{name}/manage", "staff", staff_pages.manage),
        route("GET", "/staff/{name}/export/{kind}", "staff", staff_actions.export),
        route("POST", "/staff/{name}/fill-in", "staff", staff_actions.fill_in, takes_file=True),
        route("POST", "/staff/{name}/override", "staff", staff_actions.override),
        route("POST", "/staff/{name}/extension", "staff", staff_actions.extension),
        route("POST", "/staff/{name}/settings", "staff", staff_actions.settings),
        route("POST", "/staff/{name}/close", "staff", staff_actions.close),
        route("POST", "/staff/{name}/retry", "staff", staff_actions.retry),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: refuse, 404: no_such_page})
    app.state.site = site
    return app
