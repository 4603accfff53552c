"""Exchange a personal token for a browser session, and end one."""

from starlette.responses import Response

from grader.gradebook.access import SESSION_LIFE, end_session, open_session
from grader.web.request_context import RequestContext, redirect


def sign_in(context: RequestContext) -> Response:
    session = open_session(context.book, context.text("token"))
    if session is None:
        problem = "That token is not valid. Check it, or ask the course staff for a new one."
        return context.page("sign_in.html", 401, problem=problem)
    response = redirect("/")
    response.set_cookie(
        context.site.cookie,
        session,
        # Unless asked, the session ends with the browser: the computer may be a shared one.
        max_age=int(SESSION_LIFE.total_seconds()) if context.text("stay") else None,
        httponly=True,
        secure=context.request.url.scheme == "https",
        samesite="lax",
    )
    return response


def sign_out(context: RequestContext) -> Response:
    end_session(context.book, context.session)
    response = redirect("/")
    response.delete_cookie(context.site.cookie)
    return response
