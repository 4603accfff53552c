"""For the other tools: what the grader's `check` marker and fixtures do, at the least possible cost."""

import inspect
from pathlib import Path

import numpy as np
from hypothesis import settings

settings.register_profile("benchmark", derandomize=True)
settings.load_profile("benchmark")

# By id, such as "UserMeanRS.refit".
CHECKS = {}


def check(*subjects, **_):
    def register(test):
        CHECKS.update({f"{name}.{test.__name__.removeprefix('test_')}": test for name in subjects})
        return test

    return register


class Subject:
    def __init__(self, name, definition):
        self.name, self._definition = name, definition

    def __call__(self):
        return self._definition()


class Sealed:
    def __init__(self):
        self._arrays = np.load(Path(__file__).with_name("ratings.npz"))
        self.X, self.y, self.target = (self._arrays[name] for name in ("X", "y", "target"))

    def reaches(self, subject, model, target):
        errors = model.predict(self._arrays["query"]) - self._arrays["labels"]
        assert np.sqrt(np.mean(errors**2)) <= target * 1.002


def run(check_id, namespace):
    import checks  # noqa: F401

    name, test = check_id.partition(".")[0], CHECKS[check_id]
    fixtures = {"subject": Subject(name, namespace[name])}
    if "sealed" in inspect.signature(test).parameters:
        sealed = Sealed()
        fixtures |= {"sealed": sealed, "target": sealed.target}
    test(**fixtures)
