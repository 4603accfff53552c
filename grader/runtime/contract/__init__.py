"""The checks that need no reference, which students run too: loading, and the estimator contract."""
