"""Test code as an author would write it, for hidden checks and for a notebook's test cells alike."""

IMPORTS = "import copy\nimport skorch\nimport torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
DEFINITIONS = """
class Net(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Dropout(0.5))
        self.fc = nn.Linear(width, 1)

    def forward(self, x):
        return self.fc(self.body(x)).squeeze(-1)


def make_optimiser(weights):
    return torch.optim.SGD(weights, lr=0.1)


def step(model, optimiser, x, y):
    optimiser.zero_grad()
    loss = F.mse_loss(model(x), y)
    loss.backward()
    optimiser.step()
    return loss


def make_net():
    return skorch.NeuralNetRegressor(Net, optimizer=torch.optim.SGD, lr=0.05, max_epochs=2, verbose=0)
"""
SETUP = "model, x, y = Net().eval(), torch.randn(20, 3), torch.randn(20)\n"

# Each has its code, and an edit of the definitions that it must catch.
CHECKS = {
    "call": (
        """
out = model(x)
assert isinstance(out, torch.Tensor) and out.shape == (20,) and out.dtype == torch.float32 and out.requires_grad
assert torch.allclose(out, F.linear(model.body[0](x).relu(), model.fc.weight, model.fc.bias)[:, 0], atol=1e-6)
torch.testing.assert_close(model.forward(x), out)
with torch.no_grad():
    assert not model(x).requires_grad
""",
        ("nn.ReLU()", "nn.Tanh()"),
    ),
    "parameters": (
        """
assert sum(p.numel() for p in model.parameters() if p.requires_grad) == 21
assert [name for name, _ in model.named_parameters()][-1] == "fc.bias"
assert model.fc.weight.shape == (1, 4) and isinstance(next(model.parameters()), nn.Parameter)
assert model.fc.weight is model.fc.weight
""",
        ("width=4", "width=5"),
    ),
    "layers": (
        """
assert isinstance(model, nn.Module) and isinstance(model.fc, nn.Linear) and not isinstance(model.fc, nn.ReLU)
assert len(model.body) == 3 and isinstance(model.body[-2], nn.ReLU) and model.body[2].p == 0.5
assert [type(layer).__name__ for layer in model.body[:2]] == ["Linear", "ReLU"]
assert sum(isinstance(layer, nn.Linear) for layer in model.modules()) == 2
assert len(list(nn.Sequential(model, nn.Tanh()).parameters())) == 4
""",
        ("nn.ReLU()", "nn.Tanh()"),
    ),
    "state": (
        """
other = Net().eval()
other.load_state_dict({name: torch.full_like(one, 0.5) for name, one in model.state_dict().items()})
assert torch.allclose(other(torch.ones(1, 3)), torch.tensor([4.5]))
assert not other.load_state_dict(model.state_dict()).missing_keys
assert torch.equal(other(x), model(x)) and torch.equal(copy.deepcopy(model)(x), model(x))
""",
        ("width=4", "width=5"),
    ),
    "setting_weights": (
        """
model.body[0].weight.data.fill_(1)
nn.init.zeros_(model.body[0].bias)
with torch.no_grad():
    model.fc.weight.copy_(torch.ones(1, 4))
model.fc.bias = nn.Parameter(torch.tensor([2.0]))
assert model(torch.ones(1, 3)).item() == 14
model.state_dict()["fc.bias"].fill_(3)
assert model(torch.ones(1, 3)).item() == 15
""",
        ("nn.ReLU()", "nn.Tanh()"),
    ),
    "modes": (
        """
assert not model.training and torch.equal(model(x), model(x))
model.train()
assert not torch.equal(model.body[2](x), model.body[2](x))
""",
        ("Dropout(0.5)", "Dropout(0.0)"),
    ),
    "backward": (
        """
assert model.fc.weight.grad is None
x.requires_grad_()
F.mse_loss(model(2 * x), y).backward()
ours = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 1))
ours.load_state_dict(dict(zip(ours.state_dict(), model.state_dict().values())))
twin = x.detach().requires_grad_()
F.mse_loss(ours(2 * twin)[:, 0], y).backward()
assert all(torch.allclose(p.grad, q.grad, atol=1e-6) for p, q in zip(model.parameters(), ours.parameters()))
assert torch.allclose(x.grad, twin.grad, atol=1e-6)
model.zero_grad()
assert model.fc.weight.grad is None
""",
        ("self.body(x))", "self.body(x).detach())"),
    ),
    "in_place": (
        """
leaf = torch.ones(2, 3, requires_grad=True)
model.body[1](leaf * 2).sum().backward()
model.body[1].inplace = True
model.body[1](leaf * 2).sum().backward()
assert torch.equal(leaf.grad, torch.full((2, 3), 4.0))
""",
        ("nn.ReLU()", "nn.Tanh()"),
    ),
    "optimiser": (
        """
opt = make_optimiser(model.parameters())
assert isinstance(opt, torch.optim.SGD) and not isinstance(opt, torch.optim.Adam) and opt.param_groups[0]["lr"] == 0.1
before = model.fc.bias.item()
model(x).sum().backward()
opt.step()
assert abs(model.fc.bias.item() - (before - 2)) < 1e-5
""",
        ("optim.SGD(weights", "optim.Adam(weights"),
    ),
    "our_optimiser": (
        """
opt, before = torch.optim.SGD(model.parameters(), lr=0.05), F.mse_loss(model(x), y).item()
for _ in range(5):
    opt.zero_grad()
    F.mse_loss(model(x), y).backward()
    opt.step()
assert F.mse_loss(model(x), y) < before
""",
        (".squeeze(-1)", ".squeeze(-1).detach()"),
    ),
    "our_model": (
        """
ours = nn.Sequential(nn.Linear(3, 1), nn.Flatten(0))
before = F.mse_loss(ours(x), y).item()
loss = step(ours, make_optimiser(ours.parameters()), x, y)
assert abs(loss.item() - before) < 1e-5 and F.mse_loss(ours(x), y) < before
""",
        ("    optimiser.step()\n", ""),
    ),
    "seeds": (
        """
torch.manual_seed(7)
theirs, after = Net(), torch.rand(3)
torch.manual_seed(7)
first, last = nn.Linear(3, 4), nn.Linear(4, 1)
assert torch.equal(theirs.fc.weight, last.weight) and torch.equal(after, torch.rand(3))
""",
        ("        super().__init__()\n", "        super().__init__()\n        torch.rand(1)\n"),
    ),
    "net": (
        """
net = make_net()
assert isinstance(net, skorch.NeuralNetRegressor) and net.lr == 0.05 and net.criterion is nn.MSELoss
assert net.optimizer is torch.optim.SGD and net.optimizer == torch.optim.SGD and net.optimizer != torch.optim.Adam
assert net.fit(x.numpy(), y.numpy()).predict(x.numpy()).shape == (20,)
assert len(net.history[:, "train_loss"]) == 2 and isinstance(net.module_.fc, nn.Linear)
assert issubclass(net.module, nn.Module) and net.module.__name__ == "Net" and isinstance(net.module(), nn.Module)
assert net.optimizer_.param_groups[0]["lr"] == 0.05
""",
        ("optimizer=torch.optim.SGD", "optimizer=torch.optim.Adam"),
    ),
}
