import numpy as np
import pytest
from scipy.optimize import minimize

from kinmask.coseg.ranker import FORMAT, Ranker, fit_ranker
from kinmask.errors import KinmaskError

NAMES = ("a", "b", "c", "d")


def queries(seed, noise=0.5):
    rng = np.random.default_rng(seed)
    features = [rng.normal(size=(rng.integers(1, 8), 4)) * [1, 10, 0.1, 1] for _ in range(15)]
    overlaps = [
        np.round(rows @ [1, -0.1, 5, 0] + noise * rng.normal(size=len(rows)), 1)
        for rows in features
    ]
    return features, overlaps


@pytest.mark.parametrize("c", [0.01, 1, 100])
@pytest.mark.parametrize("seed", range(4))
def test_newton_reaches_the_minimum_of_a_generic_optimiser(seed, c):
    features, overlaps = queries(seed, noise=seed / 2)
    ranker = fit_ranker(NAMES, features, overlaps, c)
    differences = np.array(
        [
            (rows[j] - rows[k]) / ranker.spread
            for rows, overlap in zip(features, overlaps, strict=True)
            for j in range(len(rows))
            for k in range(len(rows))
            if overlap[j] > overlap[k]
        ]
    )

    def objective(weights):
        return weights @ weights / 2 + c * (np.maximum(0, 1 - differences @ weights) ** 2).sum()

    reference = minimize(objective, np.zeros(4), method="BFGS")
    assert objective(ranker.weights) <= reference.fun * (1 + 1e-9)
    assert ranker.weights == pytest.approx(reference.x, abs=1e-3)


def test_a_constant_feature_gets_no_weight():
    features, overlaps = queries(0)
    for rows in features:
        rows[:, 3] = 0.1
    assert fit_ranker(NAMES, features, overlaps, 1).weights[3] == 0


def test_shares_of_a_prefix_are_the_first_shares():
    features, overlaps = queries(0)
    ranker = fit_ranker(NAMES, features, overlaps, 1)
    assert (ranker.shares(features[0][:, :2]) == ranker.shares(features[0])[:, :2]).all()


@pytest.mark.parametrize(
    ("rows", "overlap", "message"),
    [
        (np.eye(4), np.ones(4), "different overlaps"),
        (np.eye(3), np.arange(3), "features must be"),
        (np.full((2, 4), np.nan), np.arange(2), "finite"),
    ],
)
def test_unusable_training_data_is_refused(rows, overlap, message):
    with pytest.raises(ValueError, match=message):
        fit_ranker(NAMES, [rows], [overlap], 1)


def test_a_saved_ranker_loads_only_for_its_own_features(tmp_path):
    ranker = fit_ranker(NAMES, *queries(0), 1)
    ranker.save(tmp_path / "ranker.npz")
    assert Ranker.load(tmp_path / "ranker.npz", NAMES).digest == ranker.digest
    assert fit_ranker(NAMES, *queries(1), 1).digest != ranker.digest
    with pytest.raises(KinmaskError, match="another preset"):
        Ranker.load(tmp_path / "ranker.npz", NAMES[::-1])


def test_a_damaged_ranker_is_named(tmp_path):
    FORMAT.save(tmp_path / "ranker.npz", {"weights": np.ones(2)}, names=NAMES)
    with pytest.raises(KinmaskError, match=r"ranker\.npz: .*damaged"):
        Ranker.load(tmp_path / "ranker.npz", NAMES)
