import numpy as np
import pandas as pd

from grader import check


@check("MeanEncoder", points=1, hint="Pair X with y by position, and give missing text `prior_`.")
def test_untidy_frame(subject):
    """It copes with a shuffled index and missing text"""
    X = pd.DataFrame({"town": ["Ayr", "Ely", None, "Ayr"]}, index=[3, 0, 1, 2])
    codes = np.ravel(subject(smoothing=0.0).fit(X, np.array([1.0, 10, 6, 3])).transform(X))
    assert np.allclose(codes, [2, 10, 5, 2]), f"Ayr, Ely, None, Ayr with y = 1, 10, 6, 3 were encoded as {codes}."
