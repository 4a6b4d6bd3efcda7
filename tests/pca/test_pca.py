import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA as ReferencePCA

from pcacompress import PCA, DataError, NotFittedError, OptionError
from tests.pictures import sample

each_solver = pytest.mark.parametrize("solver", ["auto", "covariance", "gram", "svd", "krylov"])


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def with_spectrum(values):
    left, right = (np.linalg.qr(normal(size, len(values))).Q for size in (400, 300))
    return left * values @ right.T


@each_solver
def test_published_example(solver):
    data = [[3, 1, 4], [4, 1, 1], [1, 2, 0], [1, 4, 2], [1, 3, 2]]
    components = [[0.70734192, -0.61231721, 0.35317848], [0.19273774, -0.31363722, -0.92977624]]
    scores = [
        [2.21911523, 1.86692171, -1.22059974, -1.73887721, -1.12656000],
        [-1.47640531, 1.50566115, 1.54358693, -0.94323999, -0.62960277],
    ]
    pca = PCA(2, solver=solver).fit(data)
    assert_allclose(pca.components_, components, rtol=0, atol=1e-7)
    assert_allclose(pca.transform(data).T, scores, rtol=0, atol=1e-7)


@each_solver
@pytest.mark.parametrize(
    "data",
    [normal(300, 90) + 5, normal(70, 400), normal(200, 6) @ normal(6, 120)],
    ids=["tall", "wide", "rank-deficient"],
)
def test_agrees_with_scikit_learn_up_to_sign(solver, data):
    ours, theirs = PCA(6, solver=solver), ReferencePCA(6, svd_solver="full")
    scores, expected = ours.fit_transform(data), theirs.fit_transform(data)
    signs = np.sign(np.sum(ours.components_ * theirs.components_, axis=1))
    assert_allclose(ours.components_ * signs[:, None], theirs.components_, atol=1e-9)
    assert_allclose(scores * signs, expected, atol=1e-8)
    for name in "mean_", "singular_values_", "explained_variance_", "explained_variance_ratio_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    fresh = normal(4, data.shape[1])
    assert_allclose(
        ours.inverse_transform(ours.transform(fresh)),
        theirs.inverse_transform(theirs.transform(fresh)),
        atol=1e-8,
    )


@each_solver
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "data",
    [np.full((40, 30), 7), np.zeros((20, 50)), normal(60, 2) @ normal(2, 45), np.eye(30)],
    ids=["constant", "zero", "rank 2", "identity"],
)
def test_degenerate_data_gives_finite_orthonormal_components(solver, dtype, data):
    pca = PCA(12, solver=solver).fit(data.astype(dtype))
    assert pca.components_.dtype == dtype
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(12), atol=200 * np.finfo(dtype).eps)
    assert np.isfinite(pca.explained_variance_ratio_).all()


@each_solver
@pytest.mark.parametrize("share", [0.3, 0.9, 0.99, 0.9999])
def test_variance_picks_the_smallest_count_that_reaches_it(solver, share):
    data = sample("camera.png")[::2, ::2]
    reached = ReferencePCA(svd_solver="full").fit(data).explained_variance_ratio_.cumsum()
    assert PCA(variance=share, solver=solver).fit(data).n_components_ == (reached < share).sum() + 1


def test_a_share_met_exactly_is_enough():
    data = np.diag(np.sqrt([5.0, 3, 2]))
    counts = [PCA(variance=v, center=False).fit(data).n_components_ for v in (0.5, 0.8, 0.81, 1)]
    assert counts == [1, 2, 3, 3]


def test_the_default_and_a_fraction_are_shares():
    data = normal(50, 20)
    assert PCA().fit(data).n_components_ == PCA(variance=0.95).fit(data).n_components_
    assert PCA(0.5).fit(data).n_components_ == PCA(variance=0.5).fit(data).n_components_


@each_solver
def test_without_centring_it_is_a_truncated_svd(solver):
    data = normal(40, 30) + 3
    pca = PCA(4, center=False, solver=solver).fit(data)
    assert not pca.mean_.any()
    assert_allclose(pca.singular_values_, np.linalg.svd(data, compute_uv=False)[:4])


def test_krylov_finds_every_copy_of_a_repeated_singular_value():
    data = with_spectrum([10] * 60 + [1] * 100)
    assert_allclose(PCA(50, center=False, solver="krylov").fit(data).singular_values_, 10)


def test_krylov_repeats_itself_and_keeps_to_its_tolerance():
    values = 1 / np.arange(1, 301)
    data = with_spectrum(values)
    first, second = (PCA(20, center=False, solver="krylov", tolerance=1e-3) for _ in range(2))
    error = np.sum((first.inverse_transform(first.fit_transform(data)) - data) ** 2)
    assert error <= 1.002 * np.sum(values[20:] ** 2)
    assert_array_equal(first.components_, second.fit(data).components_)


@each_solver
def test_tied_scores_get_the_same_sign_from_every_solver(solver):
    assert PCA(1, solver=solver).fit_transform(normal(2, 9))[0, 0] > 0


@each_solver
@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_float32_of_any_magnitude(solver, unit):
    data = normal(60, 40)
    scaled = PCA(3, solver=solver).fit((data * unit).astype(np.float32))
    assert_allclose(scaled.singular_values_ / unit, PCA(3).fit(data).singular_values_, rtol=1e-5)


@pytest.mark.parametrize(
    ("shape", "solver"), [((90, 30), "covariance"), ((30, 90), "gram"), ((400, 400), "krylov")]
)
def test_auto_picks_by_shape_and_leaves_the_data_alone(shape, solver):
    data = normal(*shape)
    assert PCA(2).fit(data).solver_ == solver
    assert_array_equal(data, normal(*shape))


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 0},
        {"n_components": 2.5},
        {"n_components": 6},
        {"variance": 95},
        {"n_components": 2, "variance": 0.5},
        {"solver": "eig"},
        {"tolerance": -1},
        {"dtype": int},
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError):
        PCA(**options).fit(normal(5, 9))


@pytest.mark.parametrize(
    "data", [[1, 2], [[1, 2], [3]], [[]], [["a"]], [[1j]], [[np.nan, 1]], [[1, np.inf], [0, 0]]]
)
def test_bad_data(data):
    with pytest.raises(DataError):
        PCA(1).fit(data)


def test_transform_needs_a_fit_of_the_same_width():
    with pytest.raises(NotFittedError):
        PCA(1).transform(normal(3, 3))
    with pytest.raises(DataError, match="expecting 3 features"):
        PCA(1).fit(normal(3, 3)).transform(normal(3, 4))
