"""Preview or apply a regrade in a thread of its own, since a class takes longer than a request may."""

import logging
import threading

from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.workflows import regrading
from grader.workflows.marking import Marker

_log = logging.getLogger(__name__)


class BackgroundRegrade:
    """It starts at once. Pages read its attributes while it runs."""

    def __init__(self, marker: Marker, actor: str, *, applies: bool) -> None:
        self.split, self.versions, self.applies = marker.split, marker.versions, applies
        self.changes: list[regrading.MarkChange] = []
        self.total = 0
        self.error = ""
        # An error can come before or after the new marks take effect.
        self.took_effect = False
        self._thread = threading.Thread(target=self._run, args=(marker, actor), daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def _run(self, marker: Marker, actor: str) -> None:
        try:
            with Gradebook(marker.assignment.course) as book:
                book.actor, attempts = actor, regrading.graded_attempts(book, marker)
                self.total = len(attempts)
                for change in regrading.preview(book, marker, attempts):
                    self.changes.append(change)
                if self.applies:
                    marker.may_regrade, before = True, book.standing_records(marker.assignment.name, self.split)
                    try:
                        regrading.apply(book, marker, attempts)
                    finally:
                        after = book.standing_records(marker.assignment.name, self.split)
                        self.took_effect = any(before.get(one.id) != after.get(one.id) for one in attempts)
        except Exception as error:
            self.error = str(error) if isinstance(error, UsageError) else repr(error)
            if not isinstance(error, UsageError):
                _log.exception("A regrade of %s failed.", marker.assignment.name)
