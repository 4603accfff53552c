"""Check each request's sign-in, role, origin and size, and add security headers to each response."""

import asyncio
import hmac
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Literal
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from grader.errors import StudentRefused, UsageError
from grader.gradebook.access import Role, session_user, token_user
from grader.gradebook.store import Gradebook
from grader.web.forms import RefusedForm, in_site_words
from grader.web.request_context import MAX_UPLOAD_BYTES, Caller, RequestContext, ResponseOrWait, json_reply

# Enough for the fields of any form, and for the wrapping around a file.
_MAX_FORM_BYTES = 64_000
# How long a request waits for grading. This is below the idle time-outs of common proxies.
_MAX_WAIT_SECONDS = 25
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'self';"
    " connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_log = logging.getLogger(__name__)

Page = Callable[[RequestContext], ResponseOrWait]
Audience = Role | Literal["anyone", "signed in"]


def route(
    method: str, path: str, audience: Audience, page: Page, *, takes_file: bool = False, form_page: Page | None = None
) -> Route:
    """`form_page` shows the form that is sent here. A browser gets it again, filled in, if the form is refused."""

    async def endpoint(request: Request) -> Response:
        caller, began = Caller(request.app.state.site, request), time.monotonic()
        try:
            # Check the caller before reading the body, so that a stranger cannot make the server hold a file.
            caller = await run_in_threadpool(_identify, caller)
            _admit(caller, audience)
            held_up = timedelta(seconds=time.monotonic() - began)
            form = await _read_form(request, takes_file) if method == "POST" else FormData()
            # An upload is timed by its last byte, so that it cannot be held open past the deadline.
            # The time that we spent on signing in is not counted against it.
            arrived = datetime.now(UTC) - held_up
            try:
                if method == "POST" and audience != "anyone" and caller.bearer is None:
                    _check_form_key(caller, form)
                response = await _answer(caller, form, arrived, page, form_page)
            finally:
                await form.close()
        except ClientDisconnect:
            response = Response(status_code=400)
        except (HTTPException, UsageError, OSError, sqlite3.Error) as error:
            return refusal(caller, error)
        response.headers.update(_HEADERS)
        return response

    return Route(path, endpoint, methods=[method])


def _identify(caller: Caller) -> Caller:
    with Gradebook(caller.site.course) as book:
        user = session_user(book, caller.session) if caller.bearer is None else token_user(book, caller.bearer)
    return Caller(caller.site, caller.request, user)


def _admit(caller: Caller, audience: Audience) -> None:
    if caller.request.method == "POST" and _is_cross_site(caller.request):
        raise HTTPException(403, "That form came from another site, so nothing was changed.")
    if audience == "anyone":
        return
    if caller.user is None:
        raise HTTPException(401, "The token is not valid. Check it, or ask the course staff for a new one.")
    if audience not in ("signed in", caller.user.role):
        raise HTTPException(403, f"This is for {'the course staff' if audience == 'staff' else 'students'} only.")


def _is_cross_site(request: Request) -> bool:
    if source := request.headers.get("sec-fetch-site"):
        return source not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _check_form_key(caller: Caller, form: FormData) -> None:
    if not hmac.compare_digest(str(form.get("form_key")).encode(errors="replace"), caller.form_key.encode()):
        raise HTTPException(403, "That form is out of date, so nothing was changed. Reload its page and try again.")


async def _read_form(request: Request, takes_file: bool) -> FormData:
    room = _MAX_FORM_BYTES + MAX_UPLOAD_BYTES * takes_file
    remedy = "Leave out data files, and clear a notebook's largest outputs."
    message = f"The file is over the limit of {MAX_UPLOAD_BYTES // 10**6} MB, so it was not taken. {remedy}"
    # Closing the connection keeps the server from reading the rest only to discard it.
    too_large = HTTPException(413, message if takes_file else "The form is too long.", {"connection": "close"})
    if int(request.headers.get("content-length", 0)) > room:
        raise too_large

    async def receive() -> Message:
        nonlocal room
        part = await request.receive()
        room -= len(part.get("body", b""))
        if room < 0:
            raise too_large
        return part

    try:
        return await Request(request.scope, receive).form(max_files=1, max_fields=200)
    except (HTTPException, ValueError) as error:
        if error is too_large:
            raise
        raise HTTPException(400, "The form could not be read. Send one file; put several into a zip.") from None


async def _answer(caller: Caller, form: FormData, arrived: datetime, page: Page, form_page: Page | None) -> Response:
    def run(may_wait: bool) -> ResponseOrWait:
        with Gradebook(caller.site.course) as book:
            book.actor = caller.user.id if caller.user else ""
            context = RequestContext(**vars(caller), book=book, form=form, arrived=arrived, may_wait=may_wait)
            try:
                return page(context)
            except (HTTPException, UsageError) as error:
                if not form_page or caller.bearer is not None:
                    raise
                status, message = _explain(caller, error)
                refused = RefusedForm(caller.request.url.path.rpartition("/")[2], message, form)
            again = form_page(replace(context, refused=refused, may_wait=False))
            assert isinstance(again, Response)
            again.status_code = status
            return again

    answer = await run_in_threadpool(run, "wait" in caller.request.query_params)
    while isinstance(answer, Future):
        # Waiting here holds no thread, so a whole class can watch its work being graded.
        await asyncio.wait([asyncio.wrap_future(answer)], timeout=_MAX_WAIT_SECONDS)
        answer = await run_in_threadpool(run, False)
    return answer


def refusal(caller: Caller, error: Exception) -> Response:
    status, message = _explain(caller, error)
    if caller.bearer is not None:
        response = json_reply({"error": message}, status)
    elif status == 401:
        unsent = "You are not signed in, so nothing was sent. Sign in and try again."
        problem, asked_for = unsent if caller.request.method == "POST" else "", caller.request.scope
        address = quote(asked_for["path"]) + f"?{asked_for['query_string'].decode('latin-1')}".removesuffix("?")
        response = caller.page("sign_in.html", status, problem=problem, next_address=address)
    else:
        came_from = caller.request.headers.get("referer", "")
        back = came_from if came_from.startswith(str(caller.request.base_url)) else "/"
        response = caller.page("refusal.html", status, message=message, back=back)
    response.headers.update({**_HEADERS, **(getattr(error, "headers", None) or {})})
    return response


def _explain(caller: Caller, error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, StudentRefused):
        return error.status, str(error)
    if caller.is_staff:
        return 400 if isinstance(error, UsageError) else 503, in_site_words(str(error))
    # Students get a general message, because the error may quote the course's private files.
    _log.error("A request failed: %s", error)
    return 503, "The site has a fault, so nothing was changed. Try again soon, and tell the course staff if it lasts."
