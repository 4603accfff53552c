"""Build the downloads and gradebooks of each platform, for a small invented class."""

import csv
import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Student:
    first: str
    last: str
    sid: str
    login: str
    canvas: str
    participant: str

    @property
    def name(self):
        return f"{self.first} {self.last}"

    @property
    def email(self):
        return f"{self.login}@example.edu"


ONA = Student("Ona", "Quill", "0042117", "oquill7", "40117", "771204")
TEO = Student("Teo", "Varrow", "0042980", "t_varrow2", "40152", "771205")
MEI = Student("美", "陈", "0043001", "mchen", "40200", "771206")
ZOE = Student("Zoë", "Brandt", "42117", "zbrandt", "40300", "771207")
CLASS = [ONA, TEO, MEI, ZOE]


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def zipped(files):
    """`files` maps paths to text or bytes, here and below."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write(path: Path, files):
    """A zip if the path ends in .zip, else a folder."""
    if path.suffix == ".zip":
        path.write_bytes(zipped(files))
        return path
    path.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(as_bytes(content))
    return path


def notebook(*sources, output=""):
    outputs = [{"output_type": "stream", "name": "stdout", "text": output}] if output else []
    cells = [
        {"cell_type": "code", "source": source, "metadata": {}, "outputs": outputs, "execution_count": 1}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})


def write_table(path: Path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def plain_roster(path, students=CLASS, groups=None):
    rows = [[s.sid, s.name, s.email, (groups or {}).get(s, "")] for s in students]
    return write_table(path, [["student", "name", "email", "group"], *rows])


# Each `*_entries` gives one attempt's entries. Join several with `|` and pass them to `write`.


def canvas_entries(student, files, *, late=False, group=""):
    name = "".join(c for c in (group or student.last + student.first).lower() if c.isalnum() or c == "_")
    head = f"{name}_{'LATE_' * late}{student.canvas}"
    return {f"{head}_99{student.canvas[-3:]}{n:02}_{file}": content for n, (file, content) in enumerate(files.items())}


def canvas_gradebook(path, students=CLASS, column="Rating baselines (310442)", points="20.00"):
    header = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", column]
    rows = [[f"{s.last}, {s.first}", s.canvas, s.sid, s.login, "Section A", ""] for s in students]
    preview = ["Student, Test", "49999", "", "5f1c0a77", "Section A", ""]
    return write_table(path, [header, ["    Points Possible", "", "", "", "", points], *rows, preview])


def moodle_entries(student, files, *, joint="/", prefix=""):
    """`joint` is "/" with folders, "_/" in older releases, and "_" without folders."""
    prefix = prefix or f"{student.name}_{student.participant}"
    return {f"{prefix}_assignsubmission_file{joint}{file}": content for file, content in files.items()}


def moodle_worksheet(path, students=CLASS, times=None, groups=None):
    """`times` maps students to text such as "Tuesday, 4 March 2031, 9:07 PM"."""
    header = ["Identifier", "Full name", "Email address", "Status", *["Group"] * bool(groups), "Grade", "Maximum Grade"]
    header += ["Grade can be changed", "Last modified (submission)", "Last modified (grade)", "Feedback comments"]
    rows = []
    for s in students:
        time = (times or {}).get(s, "-")
        status = "No submission" if time == "-" else "Submitted for grading"
        group = [groups.get(s, "")] if groups else []
        rows.append(
            [f"Participant {s.participant}", s.name, s.email, status, *group, "", "20.00", "Yes", time, "-", ""]
        )
    return write_table(path, [header, *rows], "utf-8-sig")


def blackboard_entries(student, files, stamp="2031-03-04-21-07-55", *, title="Ratings_1", comment="None."):
    head = f"{title}_{student.login}_attempt_{stamp}"
    listed = "\n".join(f"\tOriginal filename: {file}\n\tFilename: {head}_{file}\n" for file in files)
    receipt = (
        f"Name: {student.name} ({student.login})\nAssignment: {title}\n"
        "Date Submitted: Tuesday, March 4, 2031 9:07:55 PM CST\nCurrent Grade: Needs Grading\n\n"
        "Submission Field:\nThere is no student submission text data for this assignment.\n\n"
        f"Comments:\n{comment}\n\nFiles:\n{listed or 'No files were attached to this submission.'}\n"
    )
    return {f"{head}.txt": receipt} | {f"{head}_{file}": content for file, content in files.items()}


def blackboard_gradebook(path, students=CLASS, column="Rating baselines [Total Pts: 20 Score] |6620417"):
    """Tab-separated UTF-16 if the path ends in .xls."""
    header = ["Last Name", "First Name", "Username", "Student ID", "Last Access", "Availability", column]
    rows = [[s.last, s.first, s.login, s.sid, "2031-03-04 21:08:10", "Yes", "Needs Grading"] for s in students]
    encoding, delimiter = ("utf-16", "\t") if path.suffix == ".xls" else ("utf-8-sig", ",")
    return write_table(path, [header, *rows], encoding, delimiter=delimiter, quoting=csv.QUOTE_ALL)


def gradescope_export(submissions):
    """All the entries of an export, from (students, files, time) for each submission."""
    entries, lines = {}, []
    for number, (students, files, time) in enumerate(submissions, 88001234):
        lines += [f"submission_{number}:", "  :submitters:"]
        for s in students:
            lines += [f"  - :name: {s.name}", f"    :sid: {s.sid}", f"    :email: {s.email}"]
        lines += [f"  :created_at: {time}", "  :score: 0.0", "  :results:", "    tests: []", "  :history: []"]
        entries |= {f"submission_{number}/{file}": content for file, content in files.items()}
    entries["submission_metadata.yml"] = "\n".join(lines) + "\n"
    return {f"assignment_5550123_export/{name}": content for name, content in entries.items()}


def nbgrader_entries(student_id, files, timestamp="2031-03-05 02:07:55.120000 UTC", assignment="baselines"):
    files = files | {"submission_secret.txt": "ab" * 64} | ({"timestamp.txt": timestamp} if timestamp else {})
    return {f"submitted/{student_id}/{assignment}/{file}": content for file, content in files.items()}
