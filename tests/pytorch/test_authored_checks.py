"""Hidden checks and test cells use a student's torch objects as they would real ones."""

import textwrap

import pytest

from tests.helpers import failed, graded, lost
from tests.notebooks.homework import grade, graded_test, homework, solution
from tests.pytorch.answers import LIBRARIES, assignment, changed, feedback, module
from tests.pytorch.authored import CHECKS, DEFINITIONS, IMPORTS, SETUP

# A hidden check has one subject, so this one hands out the others.
GETTER = "\n\ndef get(name):\n    return globals()[name]\n"
NAMES = "Net, make_optimiser, step, make_net = map(subject, ['Net', 'make_optimiser', 'step', 'make_net'])\n"


def hidden(subject, bodies, top=""):
    checks = (
        f'@check("{subject}", points=1, hint="Look again.")\ndef test_{name}(subject, agrees, request):\n'
        + textwrap.indent(body.strip(), "    ")
        for name, body in bodies.items()
    )
    return "\n\n".join([f"{IMPORTS}from grader import check\n{top}", *checks])


@pytest.fixture(scope="module")
def with_hidden_checks(torch_course, pool):
    checks = hidden("get", {name: NAMES + SETUP + body for name, (body, _) in CHECKS.items()})
    made = assignment(torch_course, "hidden", "[subjects.get]\n", IMPORTS + DEFINITIONS + GETTER, hidden=checks)
    return lambda definitions: graded(made, pool, IMPORTS + definitions + GETTER)


@pytest.fixture(scope="module")
def with_test_cells(torch_course, pool):
    cells = [graded_test(name, SETUP + body) for name, (body, _) in CHECKS.items()]
    made = homework(torch_course, "cells", LIBRARIES, IMPORTS, solution(DEFINITIONS), *cells)
    return lambda definitions: grade(made, pool, IMPORTS, definitions, *cells)


@pytest.mark.parametrize("way", ["with_hidden_checks", "with_test_cells"])
def test_right_work_passes_and_each_check_catches_its_fault(way, request):
    mark = request.getfixturevalue(way)
    result = mark(DEFINITIONS)
    assert (result.score, feedback(result)) == (len(CHECKS), ""), feedback(result)
    for edit in dict.fromkeys(edit for _, edit in CHECKS.values()):
        caught = {part for name in failed(mark(changed(DEFINITIONS, *edit))) for part in name.split(".")}
        assert caught >= {name for name, (_, own) in CHECKS.items() if own == edit}


def test_functions_that_take_or_give_torch_objects_are_subjects_too(torch_course, pool):
    ours = "ours = nn.Linear(3, 1)\n"
    bodies = {
        "make_optimiser": "assert isinstance(subject(ours.parameters()), torch.optim.SGD)",
        "step": "subject(ours, torch.optim.SGD(ours.parameters(), 1), torch.ones(2, 3), torch.ones(2, 1))\n"
        "assert ours.bias.grad is not None",
        "make_net": "assert subject().optimizer is torch.optim.SGD",
    }
    checks = "\n\n".join(hidden(name, {name: ours + body}) for name, body in bodies.items())
    config = "".join(f"[subjects.{name}]\n" for name in bodies)
    made = assignment(torch_course, "functions", config, IMPORTS + DEFINITIONS, hidden=checks)
    result = graded(made, pool, IMPORTS + DEFINITIONS)
    assert (result.score, feedback(result)) == (3, "")
    assert graded(made, pool, IMPORTS + changed(DEFINITIONS, "SGD", "Adam", "loss.backward()", "pass")).score == 0


def test_a_module_subject_has_its_slips_mended_in_hidden_checks(torch_course, pool):
    reference = module("size=3", "self.fc = nn.Linear(size, 1)", "x", "return self.fc(x)[:, 0]")
    body = "model = subject(size=2)\nassert isinstance(model, nn.Module) and model(torch.ones(4, 2)).shape == (4,)"
    config = "[subjects.Net]\npoints = 9\nexamples = [[[[1.0, 2, 3]]]]"
    made = assignment(torch_course, "mended", config, reference, hidden=hidden("Net", {"flat": body}))
    assert list(lost(graded(made, pool, changed(reference, "size", "n", "[:, 0]", "")))) == [
        "Net.arguments",
        "Net.output_shape",
    ]


@pytest.fixture(scope="module")
def doubling(torch_course, pool):
    bodies = {
        "input": "x = torch.randn(4)\nassert torch.equal(subject(x), 2 * x)",
        "agrees": "agrees(torch.randn(4))\nagrees(torch.randn(2, 2).to(torch.bfloat16))",
        "shown": "request.getfixturevalue('noise')\nx = torch.randn(3)\nassert subject(x).shape == (3,), str(x)",
        "slice": "assert subject(SECRETS[:2]).tolist() == [0, 2]",
        "kept": "subject(WEIGHT)",
        "unchanged": "assert WEIGHT.item() == 1 and subject(torch.ones(1)).item() == 2",
    }
    top = "SECRETS = torch.arange(100.0)\nWEIGHT = nn.Parameter(torch.ones(1))\nimport pytest\n"
    top += "@pytest.fixture(scope='session')\ndef noise():\n    return torch.randn(5)\n"
    source = "import torch\n\ndef double(x):\n    {}\n"
    config = '[subjects.double]\npoints = 6\nexamples = [[{ python = "torch.tensor([1.5, -2.0])" }]]'
    made = assignment(
        torch_course, "double", config, source.format("return 2 * x"), hidden=hidden("double", bodies, top)
    )
    return lambda line, split="quiz": graded(made, pool, source.format(line), split)


def test_a_slice_travels_without_the_rest_of_its_tensor(doubling):
    result = doubling("assert x.untyped_storage().nbytes() <= 16; return x + x")
    assert result.score == 12, feedback(result)


def test_changing_an_argument_moves_neither_the_expected_value_nor_a_later_check(doubling):
    assert "double.input" in failed(doubling("x.data.zero_(); return x"))
    assert "double.unchanged" not in lost(doubling("result = 2 * x; x.data.zero_(); return result"))


def test_a_typed_in_tensor_fails(doubling):
    assert "double.values" in failed(doubling("return torch.tensor([3.0, -4.0])"))


def test_a_checks_random_tensors_are_the_same_for_the_first_student_and_the_next(doubling):
    results = (doubling(f"return x[:{count}]", "test") for count in (1, 2))
    first, second = (failed(result)["double.shown"].message for result in results)
    assert first.split("\n")[-1] == second.split("\n")[-1]
    assert first.split("\n")[-1].startswith("tensor([")
