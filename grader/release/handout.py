"""Complete an instructor's handout with the rules, points and limits that the checks really apply."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from grader.course.config import EARNING_CATEGORIES, MAX_FILE_MB, MAX_SCRATCH_MB, MAX_THREADS
from grader.course.folder import Assignment
from grader.errors import UsageError
from grader.runtime.cases import show_call
from grader.runtime.subject import Spec


def complete_handout(assignment: Assignment, specs: list[Spec], points: Mapping[str, Mapping[str, float]]) -> str:
    """`points` is by subject, then by category."""
    path, config = assignment.public_dir / "handout.md", assignment.config
    try:
        handout = path.read_text("utf-8-sig").rstrip()
    except (FileNotFoundError, UnicodeDecodeError):
        raise UsageError(f"{path} is missing, or is not UTF-8. Describe the assignment there.") from None
    estimators = [spec for spec in specs if spec.methods]
    template: jinja2.Template = jinja2.Template(
        Path(__file__).with_name("templates").joinpath("handout.md.j2").read_text("utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(
        handout=handout,
        name=assignment.name,
        estimators=estimators,
        kinds=" or ".join(dict.fromkeys(spec.kind for spec in estimators)),
        method=estimators[0].methods[0] if estimators else "",
        categories=[name for name in EARNING_CATEGORIES if any(row.get(name) for row in points.values())],
        points=points,
        total=sum(sum(row.values()) for row in points.values()),
        show_call=show_call,
        metric=config.data and config.data.metric_label,
        has_data=bool(config.data),
        ratings=bool(config.data and config.data.kind == "ratings"),
        explores="explore.py" in config.release,
        limits=config.limits,
        libraries=config.libraries,
        forbidden=config.forbidden,
        threads=MAX_THREADS,
        scratch_mb=MAX_SCRATCH_MB,
        file_mb=MAX_FILE_MB,
    )
