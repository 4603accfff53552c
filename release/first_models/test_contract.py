"""Each definition loads, and each class keeps the estimator contract, as in the hidden checks."""


def test_contract(student, name, rule):
    rule(student(name))
