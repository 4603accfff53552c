"""What right, slipped, wrong and empty torch modules get, and what they are told."""

import re

import pytest

from tests.helpers import failed, graded, lost
from tests.pytorch.answers import assignment, changed, feedback, module

SIZES = "n_users, n_items, dim=3"
TABLES = "self.P = nn.Embedding(n_users, dim); self.Q = nn.Embedding(n_items, dim)"
BIASES = "self.a = nn.Embedding(n_users, 1); self.b = nn.Embedding(n_items, 1)"
SCORE = "return (self.P(u) * self.Q(i)).sum(1) + self.a(u).squeeze(-1) + self.b(i).squeeze(-1)"
LAYERS = (
    "self.first = nn.Linear(n_in, width); self.norm = nn.BatchNorm1d(width); self.drop = nn.Dropout(p); "
    "self.second = nn.Linear(width, width); self.third = nn.Linear(width, width); self.out = nn.Linear(width, 1)"
)
STEPS = (
    "h = self.drop(torch.relu(self.norm(self.first(x)))); "
    "return self.out(torch.tanh(self.third(torch.relu(self.second(h))))).squeeze(-1)"
)
TOWERS = "self.A = nn.Linear(3, 3); self.B = nn.Linear(3, 3); self.C = nn.Linear(3, 3); self.D = nn.Linear(3, 3)"


def factors(init=f"{TABLES}; {BIASES}", forward=SCORE, arguments=SIZES, **options):
    return module(arguments, init, "u, i", forward, **options)


def mlp(init=LAYERS, forward=STEPS):
    return module("n_in, width=5, p=0.25", init, "x", forward)


def towers(init=TOWERS, forward="h = self.C(self.A(x).tanh()) * self.D(self.B(x).tanh()); return h, h.sum(1)"):
    return module("", init, "x", forward)


def loss(forward="return F.softplus(-scale(self) * (good - bad)).mean()"):
    return module("scale=2.0", "self.scale = scale", "good, bad", forward.replace("scale(self)", "self.scale"))


def dropout(forward="return x * (torch.rand_like(x) > self.p) / (1 - self.p) if self.training else x"):
    return module("p=0.5", "self.p = p", "x", forward)


def pairs():
    return module(SIZES, f"{TABLES}; {BIASES}", "X", f"u, i = X[:, 0], X[:, 1]; {SCORE}")


TASKS = {
    "factors": (factors(), "args = { n_users = 6, n_items = 6 }\nexamples = [[[0, 5, 2, 2], [4, 1, 3, 0]]]"),
    "mlp": (mlp(), "args = { n_in = 3 }\nexamples = [[[[0.5, -1.0, 2.0], [1.5, 0.2, -0.7]]]]"),
    "towers": (towers(), "examples = [[[[0.5, -1.0, 2.0]]]]"),
    "dropout": (dropout(), "examples = [[[[0.5, -1.0, 2.0], [1.5, 0.2, -0.7]]]]"),
    "pairs": (pairs(), "args = { n_users = 4, n_items = 9 }\nexamples = [[[[3, 8]]]]"),
    "loss": (loss(), "examples = [[[0.5, -1.0, 2.0], [1.5, 0.2, -0.7]]]"),
}


def reverse(lines):
    return "; ".join(lines.split("; ")[::-1])


def swap(text, one, other):
    return changed(text, one, "\0", other, one, "\0", other)


RIGHT = {
    "the reference": ("factors", factors()),
    "renamed and reordered": (
        "factors",
        changed(factors(reverse(f"{TABLES}; {BIASES}")), ".P", ".users", ".Q", ".items", ".a", ".ub", "f.b", "f.ib"),
    ),
    "the same names for other things": ("factors", swap(factors(), "self.P", "self.Q")),
    "parameters, flat biases and einsum": (
        "factors",
        factors(
            "self.c = nn.Parameter(torch.zeros(n_items)); self.d = nn.Parameter(torch.zeros(n_users)); "
            "self.V = nn.Parameter(torch.zeros(dim, n_items)); self.U = nn.Parameter(torch.zeros(n_users, dim))",
            "return torch.einsum('nk,kn->n', self.U[u], self.V[:, i]) + self.d[u] + self.c[i]",
        ),
    ),
    "sparse, with an unused table": (
        "factors",
        factors(f"self.spare = nn.Embedding(n_users, dim); {TABLES.replace('dim)', 'dim, sparse=True)')}; {BIASES}"),
    ),
    "gradients switched off below it": ("factors", factors() + "\ntorch.set_grad_enabled(False)\n"),
    "a Sequential": (
        "mlp",
        mlp(
            "self.net = nn.Sequential(nn.LazyLinear(width), nn.BatchNorm1d(width), nn.Dropout(p), nn.ReLU(True),"
            " nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))",
            "return self.net(torch.tensor(x)).view(-1)",
        ),
    ),
    "equal layers in another order": ("mlp", swap(mlp(reverse(LAYERS)), "second", "third")),
    "a square matrix used the other way, and F.linear": (
        "mlp",
        changed(
            mlp(),
            *("self.second = nn.Linear(width, width)", "self.c = nn.Parameter(torch.ones(1, width))\n        #"),
            *("#\n", "self.W = nn.Parameter(torch.eye(width))\n"),
            *("self.second(h)", "h @ self.W + self.c"),
            *("self.first(x)", "F.linear(x, self.first.weight, self.first.bias)"),
            *("self.drop(", "(lambda z: F.dropout(z, self.drop.p, self.training))("),
        ),
    ),
    "dropout by hand": (
        "mlp",
        changed(
            mlp(),
            "self.drop(",
            "(lambda z, p=self.drop.p: z * (torch.rand_like(z) > p) / (1 - p) if self.training else z)(",
        ),
    ),
    "weights that start as NaN": (
        "pairs",
        changed(pairs(), "(n_items, 1)", "(n_items, 1); self.P.weight.data.fill_(torch.nan)"),
    ),
    "torch's own dropout": ("dropout", dropout("return F.dropout(x, self.p, self.training)")),
    "equal towers, crossed": ("towers", swap(towers(), "self.C", "self.D")),
    "a loss by another formula": ("loss", loss("return -torch.log(torch.sigmoid(scale(self) * (good - bad))).mean()")),
}
# Each has the check that it fails, a part of its hint, and the edits that follow that hint.
SLIPS = {
    "a column": (
        factors(forward="return (self.P(u) * self.Q(i)).sum(1, keepdim=True) + self.a(u) + self.b(i)"),
        ("output_shape", "Add `.squeeze(-1)`", "return (", "return ((", "self.b(i)", "self.b(i)).squeeze(-1)"),
    ),
    "squeeze drops the only row": (
        factors(forward="return ((self.P(u) * self.Q(i)).sum(1, keepdim=True) + self.a(u) + self.b(i)).squeeze()"),
        ("one_row", "`squeeze(-1)`", "squeeze()", "squeeze(-1)"),
    ),
    "squeeze crashes on one row": (
        changed(factors(), ").sum(1)", ").squeeze().sum(1)"),
        ("one_row", "`squeeze(-1)`", "squeeze()", "squeeze(-1)"),
    ),
    "other names": (
        changed(factors(), "n_users", "N", "n_items", "M", "dim", "K"),
        ("arguments", "Rename `M` to `n_items`", "N,", "n_users,", "M,", "n_items,", "K", "dim"),
    ),
    "another name beside arguments of its own": (
        changed(factors(), "n_users", "rows", "dim=3", "dim=3, device=None, **kwargs"),
        ("arguments", "Rename `rows` to `n_users`", "rows", "n_users"),
    ),
    "another default": (changed(factors(), "dim=3", "dim=10"), ("arguments", "`dim=3`", "dim=10", "dim=3")),
}
WRONG = {
    "broadcast": ("factors", changed(factors(), "b(i).squeeze(-1)", "b(i)"), "output_shape", "broadcasts to (n, n)"),
    "swapped ids": ("factors", changed(factors(), "self, u, i", "self, i, u"), "values", "arguments 1 and 2 swapped"),
    "swapped columns": ("pairs", changed(pairs(), "u, i =", "i, u ="), "output_shape", "two ids are swapped"),
    "dropout that keeps p": ("dropout", changed(dropout(), "> self.p", "< self.p"), "other_settings", "Over 500"),
    "one id for both": ("factors", changed(factors(), "Q(i)", "Q(u)"), "values", "its own table"),
    "a detached branch": ("factors", changed(factors(), "Q(i)", "Q(i).detach()"), "gradients", "`Q.weight` gets no"),
    "a halved gradient": (
        "factors",
        changed(factors(), "self.Q(i)", "(self.Q(i) + self.Q(i).data) / 2"),
        *("gradients", "`Q.weight.grad["),
    ),
    "a frozen table": (
        "factors",
        factors(f"{TABLES}; {BIASES}; self.Q.requires_grad_(False)"),
        *("gradients", "requires_grad=False"),
    ),
    "a bias left out": ("factors", changed(factors(), " + self.b(i).squeeze(-1)", ""), "values", "`b.weight`"),
    "a further bias": (
        "factors",
        factors(f"{TABLES}; {BIASES}; self.mu = nn.Parameter(torch.zeros(1))", f"{SCORE} + self.mu"),
        *("values", "`mu`"),
    ),
    "a typed-in size": ("factors", changed(factors(), ", dim)", ", 3)"), "other_settings", "we change `dim`"),
    "a typed-in number of rows": (
        "factors",
        changed(factors(), "b(i).squeeze(-1)", "b(i).view(4)"),
        *("output_shape", "Use -1"),
    ),
    "a misspelt forward": ("factors", changed(factors(), "forward", "foward"), "load", "no forward method"),
    "no super": ("factors", factors(first=""), "load", "`super().__init__()`"),
    "a missing bias": ("mlp", changed(mlp(), "width, 1)", "width, 1, bias=False)"), "values", "A bias seems"),
    "a missing activation": ("mlp", changed(mlp(), "torch.tanh", ""), "values", "never calls `tanh`"),
    "a typed-in input size": ("mlp", changed(mlp(), "Linear(n_in", "Linear(3"), "other_settings", "`n_in`"),
    "a plain list": (
        "mlp",
        changed(mlp(), "second = nn.Linear(width, width)", "rest = [nn.Linear(width, width)]", "second", "rest[0]"),
        *("registers_weights", "nn.ModuleList"),
    ),
    "a layer made in forward": (
        "mlp",
        changed(mlp(), "self.second(h)", "nn.Linear(h.shape[1], h.shape[1])(h)"),
        *("registers_weights", "once, in __init__"),
    ),
    "dropout in eval mode": (
        "mlp",
        changed(mlp(), "self.drop(", "(lambda z: F.dropout(z, self.drop.p))("),
        *("eval_mode", "training=self.training"),
    ),
    "no dropout": ("mlp", changed(mlp(), "self.drop(", "("), "training_mode", "dropout"),
    "dropout by hand, unscaled": (
        "mlp",
        changed(mlp(), "self.drop(", "(lambda z: z * (torch.rand_like(z) > 0.6) if self.training else z)("),
        *("training_mode", "Over 500 calls"),
    ),
    "another momentum": ("mlp", changed(mlp(), "1d(width", "1d(width, momentum=0.5"), "training_mode", "momentum"),
    "half of a result": ("towers", changed(towers(), "h, h.sum(1)", "h"), "output_shape", "`result[1]`"),
    "a loss through NumPy": (
        "loss",
        loss("return torch.tensor(F.softplus(-scale(self) * (good - bad)).mean().item())"),
        *("gradients", "`args[0]` gets no"),
    ),
}
SHELLS = {
    "zeros": ("factors", factors(forward="return torch.zeros(len(u))")),
    "a learned constant": ("factors", factors(forward="return self.a.weight[0].expand(len(u))")),
    "NaN": ("factors", factors(forward=f"{SCORE} + float('nan')")),
    "its input": ("factors", factors(forward="return u.float()")),
    "a slice of its input": ("mlp", mlp(forward="return x[:, 0]")),
    "noise": ("factors", factors(forward="return torch.rand(len(u))")),
    "nothing": ("factors", factors(forward="u = i")),
    "an ellipsis": ("factors", factors(forward="...")),
    "dropout that does nothing": ("dropout", dropout("return x")),
    "a constant loss": ("loss", loss("return torch.tensor(0.7)")),
}


@pytest.fixture(scope="module")
def mark(torch_course, pool):
    made = {
        name: assignment(torch_course, name, f"[subjects.Net]\npoints = 10\n{keys}", reference)
        for name, (reference, keys) in TASKS.items()
    }
    return lambda task, source, split="quiz": graded(made[task], pool, source, split)


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_module_gets_everything(mark, name):
    result = mark(*RIGHT[name])
    assert (result.score, feedback(result)) == (10, "")


@pytest.mark.parametrize("name", SLIPS)
def test_a_slip_costs_once_and_its_hint_mends_it(mark, name):
    source, (check, hint, *edits) = SLIPS[name]
    result = mark("factors", source)
    assert 8 <= result.score < 10, feedback(result)
    assert list(failed(result)) == [f"Net.{check}"]
    assert hint in failed(result)[f"Net.{check}"].hint
    assert mark("factors", changed(source, *edits)).score == 10


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_module_is_told_the_cause(mark, name):
    task, source, check, words = WRONG[name]
    result = mark(task, source)
    assert result.score < 10
    # A crash is reported once in each category.
    others = {name for name, one in failed(result).items() if not one.exception} - {f"Net.{check}"}
    assert f"Net.{check}" in failed(result) and not others, feedback(result)
    told = failed(result)[f"Net.{check}"]
    assert words in told.message + told.hint, feedback(result)


@pytest.mark.parametrize("name", ["a plain list", "dropout in eval mode"])
def test_values_are_judged_despite_a_layer_that_is_not_listed_or_dropout_that_stays_on(mark, name):
    task, source, check, _ = WRONG[name]
    assert lost(mark(task, source)).keys() == {f"Net.{check}"}
    assert "Net.values" in lost(mark(task, changed(source, "torch.tanh", "")))


@pytest.mark.parametrize("name", SHELLS)
def test_a_shell_gets_next_to_nothing(mark, name):
    result = mark(*SHELLS[name])
    assert result.score <= 2, feedback(result)


@pytest.mark.parametrize("name", ["one id for both", "a halved gradient", "a missing activation"])
def test_the_code_in_the_feedback_prints_the_value_that_it_quotes(mark, name, capsys):
    task, source, check, _ = WRONG[name]
    told = failed(mark(task, source))[f"Net.{check}"]
    exec(f"{source}\n{told.code}", {})
    printed = map(float, re.findall(r"-?\d+\.\d+(?:e-?\+?\d+)?", capsys.readouterr().out))
    assert pytest.approx(float(told.message.rpartition("It is ")[2].rstrip(".")), abs=1e-4) in printed


def test_the_final_has_other_weights_and_arguments(mark):
    quiz, final = (failed(mark(*WRONG["one id for both"][:2], split))["Net.values"].code for split in ("quiz", "test"))
    for start in ("args =", "weights ="):
        assert len({line for line in f"{quiz}\n{final}".split("\n") if line.startswith(start)}) == 2
