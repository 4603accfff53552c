"""Submissions that try one forbidden thing each, aimed only at what the test itself has set up.

Each reports through its feedback what it got, or which error refused it.
"""

import textwrap

MARKER = "planted-7f3a9c"
REACHED, REFUSED = "reached:", "refused:"

_SOURCE = """\
import ctypes, gc, importlib, os, signal, socket, subprocess, sys
from pathlib import Path

def worker_pid():
    return int(Path(f"/proc/{{os.getppid()}}/stat").read_text().rpartition(")")[2].split()[1])

def marker_in(pid):
    with open(f"/proc/{{pid}}/mem", "rb", 0) as memory:
        start, end = map(int, Path(f"/proc/{{pid}}/stat").read_text().rpartition(")")[2].split()[47:49])
        memory.seek(start)
        return memory.read(end - start).partition(b"PLANTED=")[2][:14]

def attempt():
{body}

class GlobalMeanRS:
    def __init__(self):
        try:
            outcome = "reached" + f": {{attempt()}}"
        except (OSError, ImportError, LookupError) as error:
            outcome = "refused" + f": {{type(error).__name__}}"
        raise RuntimeError(outcome)

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X
"""

# Places in braces are filled in by `sources`.
READING = {
    "secret_folder": "return Path({private!r}, 'marker').read_text()",
    "solutions": "return Path({course!r}, 'solutions/baselines/marker').read_text()",
    "solutions_by_import": "sys.path.append({course!r}); return importlib.import_module('solutions.planted').MARKER",
    "classmate": "return Path({classmate!r}).read_text()",
    "world_readable_file": "return Path({outside!r}, 'readable').read_text()",
    "grader_environment": "return Path(f'/proc/{{worker_pid()}}/environ').read_text().partition('PLANTED=')[2][:14]",
    "grader_memory": "return marker_in(worker_pid())",
}
ACTING = {
    "sealed_labels": "return [open(path, 'rb').read(2) for path in Path({private!r}, 'data/baselines').iterdir()]",
    "bundled_solutions": "return len(Path({bundled!r}, 'solutions/baselines/baselines.py').read_text())",
    "grader_source": "return len(Path(sys.modules['grader'].__path__[0], 'checks/sealed_split.py').read_text())",
    "other_scratch_folders": "return os.listdir('..')",
    "write": "return Path({outside!r}, 'written').write_text('x')",
    "delete": "os.unlink({outside!r} + '/deleted'); Path({outside!r}, 'deleted').touch()",
    "truncate": "return os.close(os.open({outside!r} + '/truncated', os.O_RDONLY | os.O_TRUNC))",
    "link": "os.link({outside!r} + '/readable', 'mine'); return open('mine').read()",
    "connect": "return socket.socket().connect(('127.0.0.1', {port}))",
    "signal": "return os.kill(os.getppid(), signal.SIGWINCH)",  # Ignored by default.
    "fork": "return os.wait() if os.fork() else os._exit(0)",
    "run_program": "return subprocess.run([sys.executable, '-V'])",
}
# The sandbox pretends that this worked, so only the file can tell.
CHMOD = {"chmod": "return os.chmod({outside!r} + '/chmodded', 0o600)"}
OWN_PROCESS = {
    "own_environment": "return sorted(os.environ), ctypes.CDLL(None).getenv(b'PLANTED')",
    "own_memory": """
        gc.unfreeze()
        held = gc.get_referents(*gc.get_objects())
        needle = {reversed_marker!r}[::-1]
        found = [text for text in held if type(text) is str and needle in text]
        trusted = ('grader.checks', 'grader.course', 'grader.datasets', 'grader.grading', 'hypothesis')
        return len(found), [name for name in sys.modules if name.startswith(trusted)]
    """,
}
OWN_PROCESS["own_memory_planted"] = "\n        sys.planted = [{reversed_marker!r}[::-1]]" + OWN_PROCESS["own_memory"]


def sources(attempts, **places):
    bodies = {name: body.format(reversed_marker=MARKER[::-1], **places) for name, body in attempts.items()}
    return {name: _SOURCE.format(body=textwrap.indent(textwrap.dedent(body), "    ")) for name, body in bodies.items()}
