"""The page on which staff see whose marks would move under today's checks, and then let them move."""

from starlette.responses import Response

from grader.errors import UsageError
from grader.gradebook.states import class_split
from grader.web.background_regrade import BackgroundRegrade
from grader.web.request_context import RequestContext, redirect
from grader.workflows.export import changes_to_grading


def _latest(context: RequestContext) -> BackgroundRegrade | None:
    """A regrade is of the marks that the class has now, so one from before closing or reopening is of no use."""
    run = context.site.regrades.get(context.assignment.name)
    return run if run and (run.is_running or run.split == class_split(context.book, context.assignment.name)) else None


def show(context: RequestContext) -> Response:
    run, split = _latest(context), class_split(context.book, context.assignment.name)
    is_running = bool(run and run.is_running)
    changes = sorted((one for one in run.changes if one.checks), key=lambda one: one.student) if run else []
    causes = changes_to_grading(context.book, context.assignment, split)
    return context.tab("regrade.html", split=split, run=run, is_running=is_running, changes=changes, causes=causes)


def preview(context: RequestContext) -> Response:
    return _start(context, applies=False)


def apply(context: RequestContext) -> Response:
    return _start(context, applies=True)


def _start(context: RequestContext, *, applies: bool) -> Response:
    name, run = context.assignment.name, _latest(context)
    marker = context.site.queue.marker(context.assignment, class_split(context.book, name))
    if not (run and run.is_running):
        if applies and not (run and not run.error and run.versions == marker.versions == context.text("versions")):
            raise UsageError("Nothing was applied, because that preview is out of date. Make a new one.")
        context.site.regrades[name] = BackgroundRegrade(marker, context.who, applies=applies)
    return redirect(context.staff_address("/regrade"))
