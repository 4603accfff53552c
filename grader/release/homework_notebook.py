"""The released form of a reference that is a notebook: its own cells in order, between a set-up and a self-check."""

import json
from typing import Any
from urllib.parse import unquote

import nbformat

from grader.course.notebook import ReferenceNotebook

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_v4: Any = nbformat.v4
_NEW_CELL = {"code": _v4.new_code_cell, "markdown": _v4.new_markdown_cell}

# All in one function, so that it leaves no name behind that a student's code could come to depend on.
SETUP = '''def open_release(name):
    """Work in the folder of the release. Unpack its zip if need be, overwriting nothing."""
    import os, pathlib, sys, zipfile

    if not os.path.isdir("selfcheck"):
        if not os.path.isdir(f"{{name}}/selfcheck"):
            if "google.colab" in sys.modules and not any(pathlib.Path().glob(f"{{name}}*.zip")):
                from google.colab import files

                files.upload()
            for path in pathlib.Path().glob(f"{{name}}*.zip"):
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(members=[file for file in archive.namelist() if not os.path.exists(file)])
        if not os.path.isdir(f"{{name}}/selfcheck"):
            raise FileNotFoundError(f"Put {{name}}.zip in {{os.getcwd()}}, and run this cell again.")
        os.chdir(name)
    sys.path.insert(0, os.getcwd())


open_release("{name}")'''

_START = "# Run this cell first. On Colab it asks for {name}.zip, which holds the data and the self-check.\n"
_FINISH = """## Check your work

Restart, and run every cell. The last one then runs your work again and checks its form{leaks}.
It does not compare your results with the right ones. `handout.md` gives the points and the limits."""
_CHECK = """from selfcheck.public import check_notebook

passed = check_notebook(globals())"""


def release_homework(name: str, notebook: ReferenceNotebook, *, has_predictions: bool) -> bytes:
    """No output is kept, and no metadata but nbgrader's. The same inputs always give the same bytes."""
    originals = json.loads(notebook.content)["cells"]
    cells = [_v4.new_code_cell(_START.format(name=name) + SETUP.format(name=name))]
    for cell in notebook.starter:
        new = _NEW_CELL.get(cell.kind, _v4.new_raw_cell)(cell.text)
        # A checksum is that of the solution, and a short solution can be guessed from it.
        if flags := {key: value for key, value in cell.nbgrader.items() if key != "checksum"}:
            new.metadata["nbgrader"] = flags
        attachments = originals[cell.number - 1].get("attachments") or {}
        if shown := {file: image for file, image in attachments.items() if f"attachment:{file}" in unquote(cell.text)}:
            new["attachments"] = shown
        cells.append(new)
    leaks = ", and looks for leaks with the grader's own experiments" * has_predictions
    cells += [_v4.new_markdown_cell(_FINISH.format(leaks=leaks)), _v4.new_code_cell(_CHECK)]
    for number, new in enumerate(cells, start=1):
        new.id = f"cell-{number}"
    released = _v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}})
    return f"{_v4.writes(released)}\n".encode()
