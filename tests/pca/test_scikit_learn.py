import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA as ReferencePCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from pcacompress import PCA, DataError, OptionError, encode
from tests.pictures import photo

DATA, LABELS = load_iris(return_X_y=True)


@pytest.mark.filterwarnings("ignore:Estimator PCA does not inherit")
@pytest.mark.parametrize("pca", [PCA(), PCA(2, whiten=True), PCA(1, solver="krylov")], ids=repr)
def test_the_estimator_checks(pca):
    results = check_estimator(pca, on_skip=None)
    assert len(results) > 40
    others = {result["check_name"] for result in results if result["status"] != "passed"}
    assert others <= {"check_array_api_input"}


def test_a_grid_search_over_a_pipeline():
    steps = make_pipeline(StandardScaler(), PCA(), LogisticRegression())
    grid = {"pca__n_components": [1, 3, 0.5], "pca__whiten": [False, True]}
    search = GridSearchCV(steps, grid, cv=3, error_score="raise").fit(DATA, LABELS)
    assert search.best_params_["pca__n_components"] == 3
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("count", [2, 4])
def test_whitening_and_likelihood_agree_with_scikit_learn(count):
    ours, theirs = PCA(count, whiten=True), ReferencePCA(count, whiten=True)
    scores, expected = ours.fit_transform(DATA, LABELS), theirs.fit_transform(DATA)
    assert_allclose(abs(scores), abs(expected), atol=1e-9)
    assert_allclose(ours.transform(DATA), scores, atol=1e-9)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(expected))
    assert_allclose(ours.score_samples(DATA), ReferencePCA(count).fit(DATA).score_samples(DATA))


def test_whitening_leaves_an_empty_component_near_zero():
    scores = PCA(3, whiten=True).fit_transform(DATA[:, [0, 1, 1]])
    assert_allclose(scores.std(axis=0, ddof=1), [1, 1, 0], atol=0.01)
    assert not PCA(1, whiten=True).fit_transform(np.ones((4, 2))).any()


def test_parameters_are_kept_as_given():
    assert repr(clone(PCA(0.9, whiten=True))) == "PCA(n_components=0.9, whiten=True)"
    with pytest.raises(OptionError, match="no parameter 'k'"):
        PCA().set_params(k=3)


def test_data_frames():
    frame = pd.DataFrame(DATA, index=range(5, 155), columns=list("abcd"))
    steps = clone(make_pipeline(StandardScaler(), PCA(2)).set_output(transform="pandas"))
    scores = steps.fit_transform(frame)
    assert (list(scores.columns), scores.index[0]) == (["pca0", "pca1"], 5)
    with pytest.raises(DataError, match="the order"):
        PCA(2).fit(frame).transform(frame[list("dcba")])


def test_the_global_output_setting_reaches_pca_but_not_the_codecs():
    grey = photo()[..., 0]
    plain = encode(grey, 5)
    with sklearn.config_context(transform_output="pandas"):
        assert isinstance(PCA(2).fit_transform(DATA), pd.DataFrame)
        assert encode(grey, 5) == plain


def test_it_does_not_import_scikit_learn():
    code = "import sys, pcacompress; pcacompress.PCA(1).fit_transform([[1], [2]]); "
    subprocess.run([sys.executable, "-c", code + "assert 'sklearn' not in sys.modules"], check=True)
