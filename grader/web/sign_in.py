"""Sign in with a token, and out again."""

import re

from starlette.responses import Response

from grader.gradebook.access import SESSION_LIFE, end_session, open_session
from grader.web.request_context import RequestContext, redirect

# A browser reads a second slash or a backslash as the start of another site's name.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")


def sign_in(context: RequestContext) -> Response:
    address = context.text("next") if _OWN_ADDRESS.fullmatch(context.text("next")) else "/"
    session = open_session(context.book, context.text("token"))
    if session is None:
        problem = "That token is not valid. Check it, or ask the course staff for a new one."
        return context.page("sign_in.html", 401, problem=problem, next_address=address)
    response = redirect(address)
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
    with context.site.claims.lock:
        context.site.claims.release(context.form_key)
    response = redirect("/")
    response.delete_cookie(context.site.cookie)
    return response
