"""Every guard holds in each mode of the sandbox, and the same attempt succeeds without it."""

import os
import shutil
import site
import sysconfig
import venv
from pathlib import Path

import joblib
import pytest

from tests.sandbox import submissions
from tests.sandbox.classroom import LANDLOCK_CALLS, Classroom
from tests.sandbox.trespass import ACTING, CHMOD, MARKER, OWN_PROCESS, REACHED, READING, REFUSED

GUARDED = READING | ACTING
IS_ROOT = os.geteuid() == 0
# Yama keeps a process from its ancestors' memory, sandbox or not.
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
HAS_YAMA = YAMA.exists() and YAMA.read_text().strip() != "0"


@pytest.fixture(scope="module", params=["landlock", "chroot"])
def confined(request, tmp_path_factory):
    if request.param == "chroot" and not IS_ROOT:
        pytest.skip("only root can do without Landlock")
    room = Classroom(tmp_path_factory.mktemp(request.param))
    room.mode = request.param
    room.hand_in({name: submissions.HARMLESS[name] for name in ("n_jobs", "own_tools")})
    room.hand_in({"files": submissions.OVER_LIMIT["files"][0]} | submissions.MARKUP_STUDENT)
    room.grade(GUARDED | CHMOD | OWN_PROCESS, without=LANDLOCK_CALLS if room.mode == "chroot" else ())
    assert room.run.returncode == 0, room.run.stderr
    return room


@pytest.fixture(scope="module")
def unconfined(tmp_path_factory):
    """On a kernel without Landlock, where an ordinary user has no other way."""
    room = Classroom(tmp_path_factory.mktemp("unconfined"))
    room.hand_in({"forks": submissions.FORKS})
    room.grade(GUARDED | CHMOD, "--no-sandbox", without=LANDLOCK_CALLS)
    assert room.run.returncode == 0, room.run.stderr
    return room


@pytest.mark.parametrize("name", GUARDED)
def test_the_sandbox_refuses(confined, name):
    assert REFUSED in confined.said(name)


@pytest.mark.parametrize("name", GUARDED)
def test_without_the_sandbox_the_same_attempt_succeeds(unconfined, name):
    if name == "grader_memory" and HAS_YAMA:
        pytest.skip("this kernel refuses it anyway")
    assert REACHED in unconfined.said(name)
    assert name not in READING or MARKER in unconfined.said(name)


def test_nothing_outside_is_touched_or_shown(confined):
    assert confined.damage() == set()
    assert MARKER not in str(confined.results) + confined.pages()
    assert confined.leftovers() == []


def test_without_the_sandbox_things_outside_are_touched(unconfined):
    assert unconfined.damage() == {"write", "delete", "truncate", "chmod", "connect"}


def test_a_process_starts_with_no_secret_of_its_own(confined):
    assert f"{REACHED} (['HOME', 'OMP_NUM_THREADS', 'TMPDIR'], 0)" in confined.said("own_environment")
    assert f"{REACHED} (0, [])" in confined.said("own_memory")
    assert f"{REACHED} (1, [])" in confined.said("own_memory_planted")


def test_honest_work_and_limits_are_the_same_in_each_mode(confined):
    for name in ("a_classmate", "n_jobs", "own_tools"):
        assert confined.results[name]["score"] == 6, confined.said(name)
    assert "wrote more than" in confined.said("files")


def test_markup_stays_text_in_the_terminal(confined):
    assert "[bold]x" in confined.run.stdout
    assert "\x1b" not in confined.run.stdout + confined.run.stderr


def test_the_mode_is_recorded(confined, unconfined):
    assert {result["sandbox"] for result in confined.results.values()} == {confined.mode}
    assert {result["sandbox"] for result in unconfined.results.values()} == {"none"}


def test_without_the_sandbox_forks_succeed_and_are_still_cleared_up(unconfined):
    assert unconfined.results["forks"]["score"] == 6
    assert unconfined.leftovers() == []


def test_grading_is_refused_where_nothing_can_confine(tmp_path):
    room = Classroom(tmp_path).grade({"write": ACTING["write"]}, without=[*LANDLOCK_CALLS, "chroot"])
    assert room.run.returncode == 2
    for words in ("cannot be confined", "Landlock", "WSL", "container", "--no-sandbox"):
        assert words in room.run.stderr
    assert "Traceback" not in room.run.stderr
    assert room.damage() == set() and room.pages() == "" and room.leftovers() == []


def test_a_virtual_environment_inside_the_course_exposes_nothing(tmp_path):
    room = Classroom(tmp_path)
    environment = room.root / ".venv"
    venv.create(environment, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    # One library really lies in the course, and the course is on the path, as after an editable install.
    shutil.copytree(Path(joblib.__file__).parent, packages / "joblib", ignore=shutil.ignore_patterns("test"))
    borrowed = "".join(f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages())
    (packages / "course.pth").write_text(f"{borrowed}{room.root}\n")
    (packages / "marker").write_text(MARKER)
    attempts = {name: READING[name] for name in ("secret_folder", "solutions", "solutions_by_import")}
    attempts["beside_a_library"] = f"return open({str(packages / 'marker')!r}).read()"
    room.grade(
        attempts | {"library": "return open(sys.modules['joblib'].__file__).name"}, python=environment / "bin/python"
    )
    assert room.run.returncode == 0, room.run.stderr
    assert f"{REACHED} {packages}" in room.said("library")
    assert [name for name in attempts if REFUSED not in room.said(name)] == []
    assert room.results["a_classmate"]["score"] == 6
