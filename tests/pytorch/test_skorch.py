"""skorch nets and plain torch loops are graded as any other estimator."""

import pytest

from tests.helpers import failed, graded, lost
from tests.notebooks.homework import grade, homework, solution
from tests.pytorch.answers import IMPORTS, LIBRARIES, assignment, changed, feedback

TOP = f"""{IMPORTS}from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted
from skorch import NeuralNetClassifier, NeuralNetRegressor
from skorch.callbacks import EarlyStopping


class Line(nn.Module):
    def __init__(self, n_in=2, n_out=1):
        super().__init__()
        self.fc = nn.Linear(n_in, n_out)
        nn.init.normal_(self.fc.weight, std=0.01)

    def forward(self, x):
        return self.fc(x)
"""
SCALING = """
    def _scaled(self, X):
        return ((X - self.mean_) / self.scale_).astype(np.float32)
"""
LEARN_SCALE = "self.mean_, self.scale_ = X.mean(axis=0), X.std(axis=0) + 1e-9"
SUBCLASS = f"""{TOP}

class Model(NeuralNetRegressor):
    def __init__(self, module=Line, lr=0.2, max_epochs=4, batch_size=-1, train_split=None, verbose=0, **kwargs):
        super().__init__(module, lr=lr, max_epochs=max_epochs, batch_size=batch_size, train_split=train_split,
                         verbose=verbose, **kwargs)

    def fit(self, X, y):
        ### BEGIN SOLUTION
        {LEARN_SCALE}
        self.set_params(module__n_in=X.shape[1])
        torch.manual_seed(0)
        return super().fit(self._scaled(X), y.astype(np.float32).reshape(-1, 1))
        ### END SOLUTION

    def get_loss(self, y_pred, y_true, X=None, training=False):
        ### BEGIN SOLUTION
        return ((y_pred - y_true) ** 2).mean()
        ### END SOLUTION

    def predict(self, X):
        self.check_is_fitted()
        return super().predict(self._scaled(X)).ravel()
{SCALING}"""
CLASSIFIER = f"""{TOP}

class Model(NeuralNetClassifier):
    def __init__(self, *args, **kwargs):
        usual = dict(module=Line, criterion=nn.CrossEntropyLoss, lr=0.5, max_epochs=3, batch_size=-1, train_split=None)
        super().__init__(*args, **usual | kwargs)

    def fit(self, X, y):
        torch.manual_seed(0)
        {LEARN_SCALE}
        self.labels_, codes = np.unique(y, return_inverse=True)
        self.module__n_in, self.module__n_out = X.shape[1], len(self.labels_)
        return super().fit(self._scaled(X), codes)

    def predict_proba(self, X):
        self.check_is_fitted()
        return super().predict_proba(self._scaled(X))

    def predict(self, X):
        best = super().predict(X)
        return self.labels_[best]
{SCALING}"""
LOOP = f"""{TOP}

class Model(RegressorMixin, BaseEstimator):
    def __init__(self, random_state=0):
        self.random_state = random_state

    def fit(self, X, y):
        torch.manual_seed(self.random_state)
        torch.set_num_threads(4)
        assert torch.get_num_threads() == 1
        {LEARN_SCALE}
        self.module_ = torch.compile(Line(X.shape[1]))
        optimiser = torch.optim.SGD(self.module_.parameters(), lr=0.2)
        rows = torch.utils.data.TensorDataset(torch.tensor(self._scaled(X)), torch.tensor(y).float())
        for _ in range(6):
            for x, target in torch.utils.data.DataLoader(rows, batch_size=5000, shuffle=True, num_workers=2):
                optimiser.zero_grad()
                F.mse_loss(self.module_(x)[:, 0], target).backward()
                optimiser.step()
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.module_(torch.tensor(self._scaled(X)))[:, 0]
{SCALING}"""


def config(kind, keys=""):
    return f'[data]\nkind = "{kind}"\nmin_rows = 20\n[subjects.Model]\npoints = 10\n{keys}'


@pytest.fixture(scope="module")
def subclass(torch_course, pool):
    made = assignment(torch_course, "subclass", config("regression", 'fitted = ["mean_"]'), SUBCLASS)
    return lambda source: graded(made, pool, source)


@pytest.fixture(scope="module")
def own_design(torch_course, pool):
    made = assignment(torch_course, "design", config("regression", 'match = false\ntiers = ["short"]'), SUBCLASS)
    anchors = "from design import Model\n\ndef short():\n    return Model(max_epochs=2)\n"
    (made.solution_dir / "anchors.py").write_text(anchors)
    return lambda source: graded(made, pool, source)


def assert_keeps_every_rule(result):
    assert (result.score, feedback(result)) == (10, ""), feedback(result)
    # A rule that the reference breaks too is passed, with a remark.
    assert [check.detail for check in result.checks if check.detail] == []


def test_a_subclass_of_a_skorch_regressor(subclass):
    assert_keeps_every_rule(subclass(SUBCLASS))
    assert "Model.values" in failed(subclass(changed(SUBCLASS, "** 2).mean()", "** 2).mean() / 2")))
    assert subclass(changed(SUBCLASS, "return ((y_pred - y_true) ** 2).mean()", "raise NotImplementedError")).score == 0


def test_a_reference_that_leaves_skorch_its_column_and_its_random_start(torch_course, pool):
    bare = changed(SUBCLASS, ".ravel()", "", "torch.manual_seed(0)", "")
    made = assignment(torch_course, "bare", config("regression", "match = false"), bare)
    for source in (bare, SUBCLASS):
        assert_keeps_every_rule(graded(made, pool, source))


def test_a_subclass_of_a_skorch_classifier(torch_course, pool):
    made = assignment(
        torch_course, "classes", config("classification", 'match = false\nfitted = ["module_"]'), CLASSIFIER
    )
    assert_keeps_every_rule(graded(made, pool, CLASSIFIER))


def test_callbacks_that_skorch_changes_cost_nothing(own_design):
    with_callback = "callbacks=[EarlyStopping('train_loss')], **kwargs):", "verbose=verbose, callbacks=callbacks,"
    source = changed(SUBCLASS, "**kwargs):", with_callback[0], "verbose=verbose,", with_callback[1])
    assert_keeps_every_rule(own_design(source))


def test_a_net_that_cannot_be_cloned_is_told_how(own_design):
    source = changed(SUBCLASS, "self, module=Line,", "self,", "module, lr=lr", "Line, lr=lr")
    (name, check), *others = lost(own_design(source)).items()
    assert (name, others) == ("Model.stores_settings", [])
    assert "`module=MyModule`" in check.hint


def test_a_plain_torch_loop(own_design):
    assert_keeps_every_rule(own_design(LOOP))


def test_an_unseeded_loop_breaks_rule_8_and_is_no_leak(own_design):
    source = changed(LOOP, "torch.manual_seed(self.random_state)", "")
    result = own_design(source)
    assert list(lost(result)) == ["Model.reproducible"]
    assert feedback(own_design(source)) == feedback(result)


def test_a_module_that_outlives_fit_is_a_leak(own_design):
    kept = "KEPT.setdefault(X.shape[1], Line(X.shape[1]))"
    result = own_design(changed(LOOP, "torch.compile(Line(X.shape[1]))", kept) + "\nKEPT = {}\n")
    assert "Model.forgets_other_fits" in failed(result)


NET = "NeuralNetRegressor(Line, module__n_in=3, optimizer=torch.optim.Adam, lr=0.05, max_epochs=7)"
SAME_NET = "NeuralNetRegressor(Line(3), optimizer=torch.optim.Adam, optimizer__lr=0.05, max_epochs=7, verbose=0)"
OTHER_NETS = [("Adam", "SGD"), ("n_in=3", "n_in=4"), ("0.05", "0.5"), ("=7", "=7, criterion=nn.L1Loss")]


def test_a_function_that_gives_a_net(torch_course, pool):
    source = f"{TOP}\n\ndef make_net():\n    return {NET}\n"
    made = assignment(torch_course, "factory", "[subjects.make_net]\npoints = 6\nexamples = [[]]", source)
    assert graded(made, pool, changed(source, NET, SAME_NET)).score == 6
    results = [graded(made, pool, changed(source, *edit)) for edit in OTHER_NETS]
    assert [result.score for result in results] == [0] * len(OTHER_NETS)
    assert "`result['optimizer']['class']` should be 'Adam'. It is 'SGD'." in feedback(results[0])


def test_a_variable_that_holds_a_net(torch_course, pool):
    keys = f'{LIBRARIES}[subjects.net]\nkind = "variable"\npoints = 2'
    made = homework(torch_course, "variable", keys, TOP, solution(f"net = {NET}"))
    assert grade(made, pool, TOP, f"net = {SAME_NET}").score == 2
    assert grade(made, pool, TOP, f"net = {changed(NET, *OTHER_NETS[0])}").score == 0


FOLDS = """
import pandas as pd
train = pd.read_csv("data/train.csv")
X, y = train.iloc[:, :2].to_numpy(np.float32), train.iloc[:, [-2]].to_numpy(np.float32)
oof = torch.zeros(len(y))
for fold in range(2):
    held = (train["fold"] == fold).to_numpy()
    Z = (X - X[~held].mean(0)) / X[~held].std(0)
    net = NeuralNetRegressor(Line, max_epochs=2, batch_size=-1, train_split=None).fit(Z[~held], y[~held])
    torch.rand(int(abs(y[~held].sum())) % 97)
    oof[held] = torch.tensor(net.predict(Z[held])[:, 0])
"""


def test_a_notebooks_unseeded_nets_are_no_leak(torch_course, pool):
    keys = '[data]\nkind = "regression"\nfolds = 2\n[subjects.oof]\nkind = "out_of_fold"\npoints = 5\nmatch = false'
    made = homework(torch_course, "folds", LIBRARIES + keys, TOP, solution(FOLDS))
    result = grade(made, pool, TOP, FOLDS)
    assert result.score == 5, feedback(result)
    leaking = grade(made, pool, TOP, changed(FOLDS, "Z[~held], y[~held]", "Z, y"))
    assert [(check.category, check.cell) for check in failed(leaking).values()] == [("leakage", 2)]
