"""Complete an instructor's handout with the rules, points and limits that the checks really apply."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from grader.course.config import EARNING_CATEGORIES, MAX_FILE_MB, MAX_SCRATCH_MB, MAX_THREADS
from grader.errors import UsageError
from grader.grading.suite import Suite


def complete_handout(suite: Suite, points: Mapping[str, Mapping[str, float]]) -> str:
    """`points` is by subject, then by category."""
    assignment = suite.assignment
    path, config = assignment.public_dir / "handout.md", assignment.config
    try:
        handout = path.read_text("utf-8-sig").rstrip()
    except (FileNotFoundError, UnicodeDecodeError):
        raise UsageError(f"{path} is missing, or is not UTF-8. Describe the assignment there.") from None
    estimators = [spec for spec in suite.specs.values() if spec.methods]
    template: jinja2.Template = jinja2.Template(
        Path(__file__).with_name("templates").joinpath("handout.md.j2").read_text("utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(
        handout=handout,
        name=assignment.name,
        estimators=estimators,
        kinds=" or ".join(dict.fromkeys(spec.estimator_type for spec in estimators)),
        method=next(iter(estimators[0].methods)) if estimators else "",
        categories=[name for name in EARNING_CATEGORIES if any(row.get(name) for row in points.values())],
        points=points,
        total=sum(sum(row.values()) for row in points.values()),
        paragraphs=[text for task in suite.tasks.values() if (text := task.handout())],
        metric=config.data and suite.sealed_split(suite.split).metric.label,
        has_data=bool(config.data),
        ratings=bool(config.data and suite.data_kind.id_columns),
        explores="explore.py" in config.release,
        limits=config.limits,
        libraries=config.libraries,
        forbidden=config.forbidden,
        threads=MAX_THREADS,
        scratch_mb=MAX_SCRATCH_MB,
        file_mb=MAX_FILE_MB,
    )
