"""Code that others wrote against the standard, run on plait's tensors."""

import numpy as np
import pytest
import scipy.cluster.vq
import scipy.integrate
import scipy.interpolate
import scipy.special
import scipy.stats
import sklearn
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import plait as pl


def scaled_and_restored(scaler):
    return lambda x: scaler().fit(x[:20, :]).inverse_transform(scaler().fit_transform(x))


PROGRAMS = {
    "softmax": lambda x: scipy.special.softmax(x, axis=1),
    "softmax of all": scipy.special.softmax,
    "logsumexp": lambda x: scipy.special.logsumexp(x, axis=0),
    "weighted logsumexp": lambda x: scipy.special.logsumexp(x, b=abs(x), keepdims=True),
    "StandardScaler": lambda x: StandardScaler().fit_transform(x),
    "StandardScaler, back": scaled_and_restored(StandardScaler),
    "StandardScaler, in parts": lambda x: (
        StandardScaler().partial_fit(x[:9, :]).partial_fit(x[9:, :]).transform(x)
    ),
    "MinMaxScaler": lambda x: MinMaxScaler((-1, 2), clip=True).fit(x[:20, :]).transform(x),
    "MinMaxScaler, back": scaled_and_restored(MinMaxScaler),
    "euclidean_distances": euclidean_distances,
    "euclidean_distances of two": lambda x: euclidean_distances(x[:7, :], x[7:, :]),
    "cosine_similarity": cosine_similarity,
    "cosine_similarity of two": lambda x: cosine_similarity(x[:7, :], x[7:, :]),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", PROGRAMS)
def test_it_gives_what_it_does_for_numpy(name, dtype):
    data = np.random.default_rng(0).normal(1, 3, (40, 6)).astype(dtype)
    data[:, 2] = 5  # a scale of zero is replaced through a mask
    wanted = PROGRAMS[name](data)
    x = pl.asarray(data)
    with sklearn.config_context(array_api_dispatch=True):
        found = PROGRAMS[name](x)
    assert isinstance(found, pl.Tensor)
    room = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(np.asarray(found), wanted, rtol=room, atol=room, strict=True)
    np.testing.assert_array_equal(np.asarray(x), data)


def spline(x):
    knots = x.__array_namespace__().arange(x.shape[0], dtype=x.dtype)
    return scipy.interpolate.Akima1DInterpolator(knots, x)(knots[1:] - 0.3)


# Each mixes the default float with its data, or writes through a view.
PROGRAMS_OF_DOUBLES = {
    "Akima1DInterpolator": spline,
    "kmeans2": lambda x: scipy.cluster.vq.kmeans2(x, 3, minit="++", rng=0)[0],
    "quantile": lambda x: scipy.stats.quantile(x, 0.3),
    "differential_entropy": lambda x: scipy.stats.differential_entropy(x, method="ebrahimi"),
    "GaussianMixture": lambda x: (
        GaussianMixture(2, covariance_type="diag", init_params="random", random_state=0).fit(x).covariances_
    ),
}


@pytest.mark.parametrize("name", PROGRAMS_OF_DOUBLES)
def test_it_keeps_the_digits_of_doubles(name):
    data = np.random.default_rng(0).normal(1, 3, (40, 6))
    with sklearn.config_context(array_api_dispatch=True):
        found = PROGRAMS_OF_DOUBLES[name](pl.asarray(data))
    np.testing.assert_allclose(np.asarray(found), PROGRAMS_OF_DOUBLES[name](data), rtol=1e-11, strict=True)


def discriminant(x):
    xp = x.__array_namespace__()
    labels = xp.astype(x[:, 0] + x[:, 1] > 2, xp.int64) + xp.astype(x[:, 2] > 1, xp.int64)
    return LinearDiscriminantAnalysis().fit(x, labels).predict_proba(x)


def mixture(covariance):
    def fit(x):
        model = GaussianMixture(2, covariance_type=covariance, init_params="random", random_state=0)
        return model.fit(x).score_samples(x)

    return fit


def rotations(x):
    return Rotation.from_rotvec(x[:, :3])


PROGRAMS_WITH_LINALG = {
    "PCA": lambda x: PCA(3, svd_solver="full").fit_transform(x),
    "PCA by eigh": lambda x: PCA(3, svd_solver="covariance_eigh", whiten=True).fit(x).score_samples(x),
    "randomized PCA": lambda x: PCA(
        2, svd_solver="randomized", power_iteration_normalizer="QR", random_state=0
    ).fit_transform(x),
    "Ridge": lambda x: Ridge(solver="svd").fit(x[:, 1:], x[:, 0]).predict(x[:, 1:]),
    "LinearDiscriminantAnalysis": discriminant,
    "GaussianMixture, full": mixture("full"),
    "GaussianMixture, tied": mixture("tied"),
    "Rotation.apply": lambda x: (rotations(x) * rotations(x[:, 3:]).inv()).apply(x[:, 2:5]),
    "Rotation.from_matrix": lambda x: Rotation.from_matrix(rotations(x).as_matrix() + 0.01).as_euler("zyx"),
    "Rotation.mean": lambda x: rotations(x).mean().as_matrix(),
    "Rotation.align_vectors": lambda x: Rotation.align_vectors(x[:, :3], x[:, 3:])[0].as_matrix(),
}


@pytest.mark.parametrize("name", PROGRAMS_WITH_LINALG)
def test_it_factors_matrices_as_it_does_for_numpy(name):
    data = np.random.default_rng(0).normal(1, 3, (40, 6))
    with sklearn.config_context(array_api_dispatch=True):
        found = PROGRAMS_WITH_LINALG[name](pl.asarray(data))
    assert isinstance(found, pl.Tensor)
    np.testing.assert_allclose(np.asarray(found), PROGRAMS_WITH_LINALG[name](data), atol=1e-9, strict=True)


# Each has an integrand of the namespace and x, the limits, and options.
INTEGRALS = {
    "singular": (lambda xp, x: 1 / xp.sqrt(x), [0.0], [1.0], {}),
    "infinite and reversed": (lambda xp, x: xp.exp(-x * x), [-np.inf, 0, 2], [np.inf, np.inf, -1], {}),
    "logarithmic": (lambda xp, x: -x * x, [-np.inf, 0, 30], [np.inf, np.inf, 31], {"log": True}),
    "complex": (lambda xp, x: xp.exp(1j * x), [0.0, 1], [2.0, 3], {}),
}


@pytest.mark.parametrize("name", INTEGRALS)
def test_tanhsinh(name):
    integrand, first, last, options = INTEGRALS[name]

    def integrated(xp):
        limits = (xp.asarray(np.array(each)) for each in (first, last))
        return scipy.integrate.tanhsinh(lambda x: integrand(xp, x), *limits, **options)

    found, wanted = integrated(pl), integrated(np)
    assert isinstance(found.integral, pl.Tensor)
    np.testing.assert_allclose(np.asarray(found.integral), wanted.integral, rtol=1e-13, strict=True)
    np.testing.assert_array_equal(np.asarray(found.status), wanted.status)
