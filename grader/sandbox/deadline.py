"""Share out the wall time that a platform allows for grading one submission."""

import time


class Deadline:
    """Loading, and then each subject in its turn, may take half of the time that is left, so some always remains.

    `cut` lists the turns that were stopped, with "" for loading.
    """

    def __init__(self, seconds: float, *, has_one_subject: bool = False) -> None:
        self.cut: list[str] = []
        self._end, self._has_one_subject = time.monotonic() + seconds, has_one_subject
        self._subject: str | None = None
        self._turn_end = self._end

    def give_turn(self, subject: str) -> None:
        if subject != self._subject:
            self._subject = subject
            self._allow()

    def _allow(self) -> None:
        takes_all = self._has_one_subject and self._subject
        self._turn_end = self._end if takes_all else (time.monotonic() + self._end) / 2

    def cuts_now(self) -> bool:
        """Whether to stop the running process. A load or a whole run then starts again, without the slow statement."""
        if time.monotonic() < self._turn_end:
            return False
        self.cut.append(self._subject or "")
        self._allow()
        return True
