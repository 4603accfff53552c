"""The files with which another machine grades one assignment, and gives the same marks."""

from dataclasses import replace

import msgspec

from grader.course.files import Files, assignment_files
from grader.course.folder import COURSE_FORMAT, Assignment
from grader.datasets import store


def exported_course(assignment: Assignment) -> Files:
    """The folder of an `ExportedCourse`. It has neither the course's secret, nor the gradebook, nor the data's ids."""
    course, files = assignment.course, assignment_files(assignment)
    files["course.toml"] = f"format = {COURSE_FORMAT}\n".encode()
    files[".private/secret"] = course.assignment_secret(assignment.name)
    if assignment.config.data:
        from grader.datasets.archive import pack

        dataset = replace(store.load(assignment), original_ids={}, source="exported")
        pointer = store.read_pointer(assignment)
        assert pointer
        data = {path: path.read_bytes() for path in assignment.data_dir.glob("thresholds-*.json")}
        data[store.pointer_path(assignment)] = msgspec.json.encode(msgspec.structs.replace(pointer, source="exported"))
        data[store.archive_path(assignment, dataset.digest)] = pack(dataset)
        files |= {path.relative_to(course.root).as_posix(): content for path, content in data.items()}
    return files
