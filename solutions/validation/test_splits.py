"""Hidden checks of holdout_split, kfold_split and cold_start_counts."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import CannotJudge, Mistake, check, ratings, sides_are_apart

WAYS = ("pair", "user", "item")
SPLITTERS = ("holdout_split", "kfold_split")
few = settings(max_examples=4)
small = ratings(12, 60, min_ids=7).map(lambda case: case.X)
large = ratings(150, 400, min_ids=40, ids=["gaps", "edge"]).map(lambda case: case.X)
seeds = st.integers(0, 10_000)


def units(X, by):
    return np.arange(len(X)) if by == "pair" else X[:, WAYS.index(by) - 1]


def splits_of(subject, result, rows):
    """A holdout is one split and folds are several. Each side must be an array of row numbers."""
    try:
        splits = [result] if subject.name == "holdout_split" else list(result)
        splits = [(np.asarray(fit), np.asarray(valid)) for fit, valid in splits]
    except (TypeError, ValueError):
        raise AssertionError("That is not in the form (fit_idx, valid_idx).") from None
    for side in (side for split in splits for side in split):
        assert side.ndim == 1, "Each side must be a flat array of row numbers."
        assert len(side), "One side is empty."
        assert side.dtype.kind in "iu", f"Row numbers must be integers, not {side.dtype}."
        assert side.min() >= 0 and side.max() < rows, f"Row numbers must lie between 0 and {rows - 1}."
    return splits


def assert_covers(fit, valid, rows):
    """Rows on both sides are left to the check of leakage."""
    assert len(set(fit)) == len(fit) and len(set(valid)) == len(valid), "A row is listed twice on one side."
    missing = np.setdiff1d(np.arange(rows), np.r_[fit, valid])
    assert not len(missing), f"Row {missing[:1].sum()} of {rows} is on neither side."


def settings_for(subject, X, by):
    count = len(np.unique(units(X, by)))
    if subject.name == "holdout_split":
        return [{"valid_fraction": share} for share in (0.15, 0.5, 0.75)]
    return [{"n_splits": n_splits} for n_splits in (2, 3, count if count < 15 else 7)]


@check(
    "holdout_split", points=1.5, hint="Shuffle the distinct units, and hold out round(valid_fraction * their count)."
)
@few
@given(small, large, seeds)
def test_sizes(subject, X_small, X_large, seed):
    """It holds out the right number of rows, users or items"""
    for X in (X_small, X_large):
        for by in WAYS:
            count = len(np.unique(units(X, by)))
            for options in [{}, *settings_for(subject, X, by)]:
                ((fit, valid),) = splits_of(subject, subject(X, by=by, seed=seed, **options), len(X))
                assert_covers(fit, valid, len(X))
                held, wanted = len(np.unique(units(X, by)[valid])), options.get("valid_fraction", 0.2) * count
                noun = "rows" if by == "pair" else f"{by}s"
                assert abs(held - wanted) <= 1 + 1e-9, f"It holds out {held} of {count} {noun}, not about {wanted:g}."


@check("kfold_split", points=1.5, hint="Shuffle the distinct units and deal all of them out, as np.array_split does.")
@few
@given(small, large, seeds)
def test_partition(subject, X_small, X_large, seed):
    """Each row validates exactly once, in folds of even size"""
    for X in (X_small, X_large):
        for by in WAYS:
            for options in [{}, *settings_for(subject, X, by)]:
                folds = splits_of(subject, subject(X, by=by, seed=seed, **options), len(X))
                assert len(folds) == options.get("n_splits", 5), f"That is {len(folds)} folds."
                turns = np.bincount(np.concatenate([valid for _, valid in folds]).astype(int), minlength=len(X))
                row = int(np.argmax(turns != 1))
                assert turns[row] == 1, f"Row {row} of {len(X)} validates {turns[row]} times."
                for fit, valid in folds:
                    assert_covers(fit, valid, len(X))
                counts = [len(np.unique(units(X, by)[valid])) for _, valid in folds]
                noun = "rows" if by == "pair" else f"{by}s"
                assert max(counts) - min(counts) <= 1, f"The folds hold {counts} {noun}."


@check(*SPLITTERS, points=0.5, hint="Draw from np.random.default_rng(seed), made inside the function. 0 is a seed too.")
@settings(max_examples=2)
@given(large)
def test_seeded(subject, X):
    """The split is random, and its seed fixes it"""

    def drawn(global_seed, **options):
        splits = splits_of(subject, subject.with_global_seed(global_seed, X, **options), len(X))
        return frozenset(frozenset(valid.tolist()) for _, valid in splits)

    for by in WAYS:
        by_seed = [drawn(1, by=by, seed=seed) for seed in (0, 1, 2, 42)]
        assert len(set(by_seed)) == len(by_seed), "Two of the seeds 0, 1, 2 and 42 give the same split."
        for seed in (0, 1):
            assert drawn(2, by=by, seed=seed) == by_seed[seed], "An earlier call with this seed gave another split."
    assert drawn(1) == drawn(1, by="pair", seed=0), 'The defaults must be by="pair" and seed=0.'


@check(*SPLITTERS, points=1, category="leakage", hint="Keep each row, user or item on one side.")
@few
@given(small, large, seeds)
def test_sides_apart(subject, X_small, X_large, seed):
    """No row, and no held-out user or item, is on both sides"""
    judged = False
    for X in (X_small, X_large):
        for by in WAYS:
            for options in settings_for(subject, X, by):
                try:
                    splits = splits_of(subject, subject(X, by=by, seed=seed, **options), len(X))
                except AssertionError:
                    continue  # A malformed split, or a crash, is no leak.
                judged = True
                for fit, valid in splits:
                    try:
                        sides_are_apart(fit, valid, units(X, by), by)
                    except Mistake as leak:
                        raise Mistake(f'We split {len(X)} rows with by="{by}". {leak.message}', leak.hint) from None
    if not judged:
        raise CannotJudge("it returns no usable split; see its other checks")


@check(
    "cold_start_counts", points=1, hint="Put each validation row in exactly one group, and always give all four keys."
)
@settings(max_examples=8)
@given(ratings(ids=["dense", "gaps", "edge"]))
def test_counts(agrees, case):
    """It counts warm and cold validation rows"""
    for X_valid in (case.query[-1:], case.X[:2], case.query, np.r_[case.query, case.query[-9:]]):
        agrees(case.X, X_valid)
