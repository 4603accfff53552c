"""Long work says how far it has got, and only on the command line."""

import itertools
import threading
from types import SimpleNamespace

from grader import progress


def test_only_the_outermost_work_is_shown_and_only_once_asked_for(monkeypatch, capsys):
    (screen := threading.Lock()).acquire()
    monkeypatch.setattr(progress, "_screen", screen)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=itertools.count(step=6).__next__))

    def work():
        return [list(progress.tracked("ab", 2, "Inner")) for _ in progress.tracked(range(4), 4, "Outer")]

    assert work() == [["a", "b"]] * 4 and capsys.readouterr().err == ""
    progress.show()
    assert work() == [["a", "b"]] * 4 and capsys.readouterr().err == "Outer: 2 of 4 done.\n"
