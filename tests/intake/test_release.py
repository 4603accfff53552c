"""The whole release, as students hand it back."""

import zipfile

from grader.intake.entry import Wanted
from tests.helpers import publish, read_upload
from tests.intake.downloads import notebook, zipped


def test_the_finished_file_is_found_in_a_real_release(course):
    assignment = course.assignment("baselines")
    wanted, finished = Wanted.of(assignment), assignment.reference_path.read_text("utf-8")
    with zipfile.ZipFile(publish(assignment)) as archive:
        release = {name: archive.read(name) for name in archive.namelist()}
    (module,) = (name for name in release if name.endswith("baselines.py"))
    for changes, entry in [
        ({}, "baselines.py"),
        ({module: finished}, "baselines.py"),
        ({module.replace(".py", ".ipynb"): notebook(finished)}, "baselines.ipynb"),
        ({module.replace("baselines.py", "mine.py"): finished}, "mine.py"),
    ]:
        work = read_upload("work.zip", zipped(release | changes), wanted)
        assert (work.problem, work.entry) == ("", entry)
        assert not any(name.startswith(("selfcheck/", "data/train.csv")) for name in work.files)
