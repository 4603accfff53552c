"""Torch stays optional, is prepared once in the fork server, and its replies are not trusted."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from grader.runtime.rpc.codec import Decoder, Encoder
from grader.runtime.rpc.proxy import Process
from grader.runtime.rpc.tensor_links import TensorLinks
from tests.helpers import graded
from tests.pytorch.answers import assignment, feedback

WITHOUT_TORCH = """
import importlib, pkgutil, sys
from pathlib import Path
import grader
from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work
from grader.workflows.setup import init_course
from tests.helpers import written

for found in pkgutil.walk_packages(grader.__path__, "grader."):
    if not found.name.endswith("__main__"):
        importlib.import_module(found.name)
source = "import sys\\ndef has_torch(x):\\n    return x + ('torch' in sys.modules)"
made = written(init_course(Path(sys.argv[1])), "plain", "[subjects.has_torch]\\npoints = 6\\nexamples = [[2]]", source)
work = Work(files={"plain.py": source.encode()}, entry="plain.py")
result = worker.grade(describe_job(made, "quiz", confine=True), work)
print(result.score, sorted({"torch", "skorch"} & set(sys.modules)))
"""
IMPORTS_NOTHING = """
import sys
import torch

def trains(x):
    before = set(sys.modules)
    model = torch.nn.Sequential(torch.nn.Embedding(100_000, 64), torch.nn.Linear(64, 1))
    optimiser = torch.optim.AdamW(model.parameters())
    for rows in torch.utils.data.DataLoader(torch.arange(4)):
        model(rows).backward(torch.ones(1, 1))
        optimiser.step()
    torch.save(model.state_dict(), "weights.pt")
    model.load_state_dict(torch.load("weights.pt"))
    assert len(new := set(sys.modules) - before) < 10, new
    return 2 * x
"""


def test_an_assignment_without_torch_imports_it_on_neither_side(tmp_path, pytestconfig):
    command = [sys.executable, "-c", WITHOUT_TORCH, tmp_path]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.stdout == "6.0 []\n", done.stderr


def test_training_under_the_default_limits_imports_nothing_heavy(torch_course, pool):
    config = "[subjects.trains]\npoints = 6\nexamples = [[2]]"
    result = graded(assignment(torch_course, "lazy", config, "def trains(x):\n    return 2 * x"), pool, IMPORTS_NOTHING)
    assert result.score == 6, feedback(result)


class Silent(Process):
    def exchange(self, request):
        raise AssertionError("decoding sends no request")


def decoded(description):
    encoder = Encoder(id)
    tree = ["torch", encoder.encode(description)]
    with closing(TensorLinks(0)) as links:
        return Decoder(encoder.buffers, None, links.to(Silent()).rebuild).decode(tree)


def state(dtype="float32", values=None, grad=None, requires_grad=False):
    return (dtype, False, np.ones(2, np.float32) if values is None else values), grad, requires_grad, False


def test_an_honest_reply_is_rebuilt():
    import torch

    assert decoded(("new", 0, state())).tolist() == [1, 1]
    assert decoded(("class", "torch.optim.sgd", "SGD")) is torch.optim.SGD


@pytest.mark.parametrize(
    "description",
    [
        ("class", "subprocess", "Popen"),
        ("class", "torch.serialization", "_open_file"),
        ("class", "torch.serialization", "load"),
        ("dtype", "load"),
        ("known", 5),
        ("new", -1, state()),
        ("new", 0, state("load")),
        ("new", 0, state(values=[1.0])),
        ("new", 0, state("float64", np.ones(2, bool))),
        ("new", 0, state("int64", np.ones(2, int), requires_grad=True)),
        ("new", 0, state(grad=("float32", False, np.ones(3, np.float32)))),
        ("result", 0, state(), ["no tensor"]),
    ],
)
def test_a_malformed_reply_is_refused(description):
    import torch  # noqa: F401  A check that has links has loaded it.

    with pytest.raises(ValueError):
        decoded(description)
