"""A small mixed class for `grader demo`, made from the bundled variants."""

from pathlib import Path

from grader.course.files import write_files
from grader.course.folder import Assignment
from grader.course.starter import reference_source, starter_source
from grader.course.variants import read_variants, variant_source

_SAMPLE_CLASS = {
    "s01": "with_pandas",
    "s02": "pandas_no_return",
    "s03": "pandas_no_fallback",
    "s04": "pandas_swapped_weights",
    "s05": "pandas_shared_table",
    "s06": "pandas_syntax_error",
}


def write_sample_class(assignment: Assignment, folder: Path) -> None:
    variants = read_variants(assignment).variants
    sources = {student: variant_source(assignment, name, variants[name]) for student, name in _SAMPLE_CLASS.items()}
    sources |= {"s07": starter_source(assignment), "s08": reference_source(assignment)}
    write_files(folder, {f"{student}/{assignment.module_file}": text.encode() for student, text in sources.items()})
