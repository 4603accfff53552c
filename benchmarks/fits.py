"""Time the grading of a costly model, right and faulty, beside one fit of it on all the training rows.

python -m benchmarks.fits
"""

import tempfile
from pathlib import Path

from benchmarks.measuring import begin, bundled, median_seconds, show
from benchmarks.workload import factor_model
from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work

EDITS = {
    "right": ("", ""),
    "unseeded": ("default_rng(self.random_state)", "default_rng()"),
    "keeps its first mean": ("= y.mean(),", '= getattr(self, "mean_", y.mean()),'),
    "returns nothing from fit": ("        return self\n", ""),
}


def main() -> None:
    begin()
    with tempfile.TemporaryDirectory() as folder:
        job = describe_job(bundled(Path(folder, "course"), "your_rs"), "quiz", confine=True)
        X, y = worker.grader_for(job).suite.training_rows
        fitting, rows = median_seconds(lambda: factor_model.YourRS().fit(X, y)), []
        for name, (old, new) in EDITS.items():
            source = Path(factor_model.__file__).read_text()
            assert old in source
            work = Work(files={"your_rs.py": source.replace(old, new, 1).encode()}, entry="your_rs.py")
            grading = median_seconds(lambda work=work: worker.grade(job, work))
            failed = [check.id for check in worker.grade(job, work).checks if check.outcome == "failed"]
            rows.append([name, grading, fitting, grading / fitting, ", ".join(failed)])
        worker.shut_down()
    show(["submission", "grading, s", f"one fit on {len(y):,} rows, s", "ratio", "fails"], rows)


if __name__ == "__main__":
    main()
